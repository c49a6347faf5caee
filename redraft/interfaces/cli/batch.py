"""The `batch` command."""

import json
import signal
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from redraft.interfaces.cli.options import Json, add_setting_options
from redraft.interfaces.console import (
    EXIT_ERROR,
    EXIT_NOT_MET,
    print_message,
    print_metrics,
    print_progress,
    print_table,
)

if TYPE_CHECKING:
    from redraft.interfaces.batch.api import BatchSummary
    from redraft.interfaces.batch.estimation import Estimate


def _create_option(help_text: str, *names: str) -> Any:
    return typer.Option(*names, help=help_text, metavar="", rich_help_panel="Batch")


@add_setting_options
def batch(
    source: Annotated[
        Path, typer.Argument(help="A .txt, .csv, .tsv or .jsonl file, or a directory of images.")
    ],
    task: Annotated[
        str | None, _create_option("For rows without a task: generate, fix, edit or check.")
    ] = None,
    prompt: Annotated[
        str | None, _create_option("For all images of a directory, or rows without a prompt.")
    ] = None,
    samples: Annotated[int, _create_option("Images per row.")] = 1,
    budget: Annotated[
        int | None, _create_option("Maximum paid calls over all invocations.")
    ] = None,
    rate: Annotated[float | None, _create_option("Maximum paid calls per minute.")] = None,
    retry: Annotated[bool, _create_option("Run failed rows again.", "--retry")] = False,
    keep: Annotated[str, _create_option("Which images of a run to keep: all or final.")] = "all",
    export: Annotated[bool, _create_option("Copy met images to OUT/dataset.", "--export")] = False,
    dry_run: Annotated[
        bool, _create_option("Validate the rows and estimate the calls.", "--dry-run")
    ] = False,
    engine: Annotated[str, _create_option("local or ray.")] = "local",
    workers: Annotated[int | None, _create_option("Concurrent rows, or Ray workers.")] = None,
    ray_address: Annotated[str | None, _create_option("A running Ray cluster, or auto.")] = None,
    allow_folder: Annotated[
        list[Path] | None,
        _create_option("Another directory whose images may be uploaded. Repeatable."),
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Run many rows into the directory --out. Repeat the command to resume."""
    from redraft.interfaces.batch import api

    settings |= {
        "task": task,
        "prompt": prompt,
        "samples": samples,
        "budget": budget,
        "rate": rate,
        "retry": retry,
        "keep": keep,
        "export": export,
        "engine": engine,
        "workers": workers,
        "ray_address": ray_address,
        "allow_folders": allow_folder or None,
    }
    if dry_run:
        estimate = api.dry_run(source, progress=print_progress, **settings)
        raise typer.Exit(_print_estimate(estimate, as_json))
    with _kill_on_second_interrupt():
        summary = api.run_batch(source, progress=print_progress, **settings)
    raise typer.Exit(_print_summary(summary, as_json))


@contextmanager
def _kill_on_second_interrupt() -> Generator[None]:
    """Restore SIGINT's default action after one Ctrl-C: Python would wait for worker threads."""

    def handle_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        raise KeyboardInterrupt

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def _print_estimate(estimate: Estimate, as_json: bool) -> int:
    """Print `estimate`, and return the exit code."""
    metrics = {name: value for name, value in vars(estimate).items() if isinstance(value, int)}
    result_rows = [*estimate.first_rows, *estimate.bad_rows]
    if as_json:
        rows = [row.model_dump(mode="json", exclude_defaults=True) for row in result_rows]
        print(json.dumps(metrics | {"bad": len(estimate.bad_rows), "rows": rows}))
    else:
        headers = ["Line", "Task", "Image", "Seed", "Prompt"]
        first_rows = estimate.first_rows
        print_table(
            headers,
            [[row.line, row.task, row.source or "", row.seed, row.prompt] for row in first_rows],
        )
        for row in estimate.bad_rows:
            print_message(f"Line {row.line}: {row.error}", "red")
        print_message("")
        print_metrics(metrics | {"bad": len(estimate.bad_rows)}, as_json)
    return EXIT_NOT_MET if estimate.bad_rows else 0


def _print_summary(summary: BatchSummary, as_json: bool) -> int:
    """Print `summary`, and return the exit code."""
    count_fields = {"met", "unmet", "uncertain", "error", "pending", "reused", "paid_calls"}
    counts = summary.model_dump(include=count_fields, exclude_defaults=True)
    if as_json:
        print(summary.model_dump_json())
    elif counts.keys() - {"reused", "paid_calls"}:  # Otherwise no report could be written.
        print_message(
            ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items())
        )
        print_message(f"Results, summary and gallery: {summary.out}")
    if summary.failed:
        print_message(
            f"{summary.failed} failed. Correct those rows, or add --retry.", "yellow", stderr=True
        )
    if summary.stopped:
        advice = "Finished work is kept. Run the same command again to resume."
        print_message(f"Stopped. {summary.stopped}\n{advice}", "red", stderr=True)
    return EXIT_ERROR if summary.stopped else 0 if summary.all_met else EXIT_NOT_MET
