"""Times the same repair through each interface."""

import asyncio
import json
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

import httpx
from mcp import Client

import redraft
from redraft.bench.datasets.sample_images import SIZES, create_sample_image
from redraft.bench.speed.cold_start import build_command, run_command
from redraft.bench.timing import Table
from redraft.errors import InputError
from redraft.graph.builder import graph
from redraft.graph.policy import AccessPolicy, load_policy
from redraft.interfaces.agents.mcp_server import build_server
from redraft.interfaces.web.app import create_app, create_server, open_listener
from redraft.runs.result import Result
from redraft.settings import Settings

PROMPT = "two apples"  # Each sample image has one apple.


def time_interfaces(settings: Settings) -> Table:
    """Time one `fix` for each size, after an untimed one. Only the CLI starts a process."""
    overrides = settings.model_dump(exclude_unset=True)
    # The sample images are in `out`, which a caller of the tool or a server cannot read.
    policy = load_policy(settings.out, **overrides)
    tool = redraft.as_tool(allow_folders=settings.out, **overrides)
    mcp_server = build_server(policy)

    def build_arguments(image: Path) -> dict[str, Any]:
        return {"image": str(image), "prompt": PROMPT, "task": "fix"}

    def call_tool(image: Path) -> Result:
        call = {"type": "tool_call", "id": "1", "name": tool.name, "args": build_arguments(image)}
        result: Result = tool.invoke(call).artifact
        return result

    def call_cli(image: Path) -> Result:
        output = run_command(build_command(settings, "fix", image, PROMPT, "--json"))
        return redraft.open_run(json.loads(output)["run_dir"])

    async def call_mcp(image: Path) -> Result:
        async with Client(mcp_server) as client:
            reply = await client.call_tool("fix", {"image": str(image), "prompt": PROMPT})
        return redraft.open_run(Path(reply.structured_content["image"]).parent)

    with _serve_page(policy) as client:
        interfaces: dict[str, Callable[[Path], Result]] = {
            "Python": lambda image: redraft.fix(image, PROMPT, **overrides),
            "CLI": call_cli,
            "graph": lambda image: graph.invoke(build_arguments(image), context=settings)["result"],
            "tool": call_tool,
            "MCP": lambda image: asyncio.run(call_mcp(image)),
            "web page": lambda image: _call_page(client, image),
        }
        interfaces["Python"](create_sample_image(settings.out, "small"))
        return {
            name: {size: _time_call(interface, settings.out, size) for size in SIZES}
            for name, interface in interfaces.items()
        }


def _time_call(interface: Callable[[Path], Result], directory: Path, size: str) -> float | str:
    image, start_time = create_sample_image(directory, size), time.monotonic()
    result = interface(image)
    return round(time.monotonic() - start_time, 1) if result.rounds else "declined"


@contextmanager
def _serve_page(policy: AccessPolicy) -> Generator[httpx.Client]:
    server = create_server(create_app(policy))
    with open_listener(0) as listener:
        url = "http://{}:{}".format(*listener.getsockname())
        (thread := Thread(target=server.run, args=[[listener]], daemon=True)).start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=None) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def _call_page(client: httpx.Client, image: Path) -> Result:
    """Send the page's requests: upload `image`, follow the job, and fetch the result's preview."""
    upload = client.post("/api/uploads", params={"name": image.name}, content=image.read_bytes())
    request = {"task": "fix", "prompt": PROMPT, "image": upload.raise_for_status().json()["path"]}
    job = client.post("/api/runs", json=request).raise_for_status().json()
    state = json.loads(client.get(f"/api/jobs/{job['id']}").text.rpartition("\ndata: ")[2])
    if state["status"] != "done":
        raise InputError(f"The web page's job failed: {state['error']}")
    result = redraft.open_run(state["run_directory"])
    client.get("/api/preview", params={"path": str(result.image)}).raise_for_status()
    return result
