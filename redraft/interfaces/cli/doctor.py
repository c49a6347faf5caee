"""The `doctor` command."""

import json
import sys
from typing import Annotated, Any

import typer

from redraft.interfaces.diagnostics import describe_hardware, run_diagnostics
from redraft.settings import load_settings


def doctor(
    paid: Annotated[bool, typer.Option("--paid", help="Test paid backends too.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Download and test nothing.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")] = False,
    **settings: Any,
) -> None:
    """Report the device, and what each role downloads or calls, and test it once."""
    from redraft.interfaces.console import EXIT_ERROR, print_progress, print_table

    loaded_settings = load_settings(**settings)
    print(describe_hardware(loaded_settings), file=sys.stderr if as_json else sys.stdout)
    results = run_diagnostics(loaded_settings, paid, dry_run, print_progress)
    if as_json:
        print(json.dumps([result.model_dump() for result in results]))
    else:
        rows: list[list[object]] = [
            [result.role, result.model, result.source, result.status, result.detail]
            for result in results
        ]
        print_table(["Role", "Model", "Source", "Status", "Detail"], rows)
    if any(result.status == "failed" for result in results):
        raise typer.Exit(EXIT_ERROR)
