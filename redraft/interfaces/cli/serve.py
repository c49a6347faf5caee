"""The `mcp` and `web` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from redraft.interfaces.cli.options import add_setting_options

DEFAULT_PORT = 8740
DEFAULT_IDLE_TIMEOUT = 1800

AllowedDirectories = Annotated[
    list[Path] | None, typer.Option(help="A directory whose images may be read. Repeatable.")
]
IdleTimeout = Annotated[
    float, typer.Option(min=0, help="Idle seconds until the models are unloaded. 0 keeps them.")
]


@add_setting_options
def mcp(
    allow_folder: AllowedDirectories = None,
    idle_timeout: IdleTimeout = DEFAULT_IDLE_TIMEOUT,
    **settings: Any,
) -> None:
    """Serve generate, fix, edit, check, rank and list_objects to an MCP client, over stdio."""
    from redraft.graph.policy import load_policy
    from redraft.interfaces.agents.mcp_server import build_server
    from redraft.tools.idle_unloading import unload_when_idle

    with unload_when_idle(idle_timeout):
        build_server(load_policy(allow_folder or None, **settings)).run()


@add_setting_options
def web(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1. 0 selects a free one.")
    ] = DEFAULT_PORT,
    allow_folder: AllowedDirectories = None,
    idle_timeout: IdleTimeout = DEFAULT_IDLE_TIMEOUT,
    **settings: Any,
) -> None:
    """Serve a local web page to generate, edit and rank images."""
    from redraft.graph.policy import load_policy
    from redraft.interfaces.web.app import create_app, create_server, open_listener
    from redraft.tools.idle_unloading import unload_when_idle

    with open_listener(port) as listener, unload_when_idle(idle_timeout):
        app = create_app(load_policy(allow_folder or None, **settings))
        host, bound_port = listener.getsockname()
        print(f"Open http://{host}:{bound_port} in a browser. Ctrl-C stops redraft.", flush=True)
        create_server(app).run([listener])
