"""The command line. Commands import their dependencies lazily, so that --help is fast."""

import atexit
import gc
import sys
import warnings
from io import TextIOWrapper
from typing import Any

import typer
from typer.core import TyperGroup

from redraft.errors import RedraftError
from redraft.interfaces.cli import batch, bench, rank, run, serve
from redraft.interfaces.cli.doctor import doctor
from redraft.interfaces.cli.options import add_setting_options
from redraft.interfaces.console import EXIT_ERROR, print_error, print_message

GC_THRESHOLD = 50_000  # Net allocations between collections.


class CommandGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interruption:
            # Typer exits with 130 and prints nothing, but the exception's notes say how to resume.
            print_message(
                " ".join(["Interrupted.", *getattr(interruption, "__notes__", [])]), stderr=True
            )
            raise


app = typer.Typer(
    cls=CommandGroup,
    help="Verify an image against its prompt, and repair the mismatches.",
    epilog="Exit status: 0 when met, 1 when unmet or uncertain, 2 on an error.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (run.generate, run.fix, run.edit, run.check, run.parse):
    app.command()(command)
app.command()(rank.rank)
app.command()(batch.batch)
app.command()(run.resume)
app.command()(serve.mcp)
app.command()(serve.web)
app.command("doctor")(add_setting_options(doctor))
app.add_typer(bench.app, name="bench")


def _skip_final_collection() -> None:
    # triton's bindings print a long leak report if its objects are not collected.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Importing torch creates a million long-lived objects, which each full collection would scan.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(_skip_final_collection)
    # An image that triggers Pillow's warning also exceeds redraft's limit, with a clearer error.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (RedraftError, OSError) as error:
        print_error(str(error))
        sys.exit(EXIT_ERROR)
