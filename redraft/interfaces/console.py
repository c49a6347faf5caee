"""Terminal output. Results go to stdout; progress and errors go to stderr."""

import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, NoReturn

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from redraft.runs.result import Result
    from redraft.scene.spec import Spec

EXIT_NOT_MET, EXIT_ERROR = 1, 2
STATUS_STYLES = {"met": "green", "unmet": "red", "uncertain": "yellow"}


def sanitize_text(text: object, style: str = "") -> Text:
    """Return untrusted `text` with markup disabled and control characters replaced by spaces."""
    return Text("".join(c if c.isprintable() or c == "\n" else " " for c in str(text)), style)


def print_message(text: object, style: str = "", stderr: bool = False) -> None:
    Console(stderr=stderr, soft_wrap=True).print(sanitize_text(text, style))


def print_progress(message: str) -> None:
    print_message(message, "dim", stderr=True)


def print_error(message: str) -> None:
    if "--json" in sys.argv:
        print(json.dumps({"status": "error", "error": message}))
    print_message(f"Error: {message}", "red", stderr=True)


def print_table(headers: list[str], rows: list[list[object]]) -> None:
    table = Table(*headers, box=None, pad_edge=False, header_style="bold")
    for column in table.columns:
        column.overflow = "fold"  # The default would cut off the end of a long path.
    for row in rows:
        table.add_row(*(sanitize_text(cell, STATUS_STYLES.get(str(cell), "")) for cell in row))
    Console().print(table)


def print_metrics(metrics: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print(json.dumps(metrics))
    else:
        rows = [
            [name, round(value, 3) if isinstance(value, float) else value]
            for name, value in metrics.items()
        ]
        print_table(["Metric", "Value"], rows)


def print_tables(tables: Mapping[str, Mapping[str, Mapping[str, object]]], as_json: bool) -> None:
    """Print `tables`, which is keyed by title, then row, then column."""
    if as_json:
        print(json.dumps(tables))
        return
    for title, rows in tables.items():
        if columns := list(next(iter(rows.values()), [])):
            print_message(f"\n{title}", "bold")
            print_table(["", *columns], [[name, *row.values()] for name, row in rows.items()])


def print_spec(spec: Spec) -> None:
    from redraft.scene.descriptions import describe_relation, describe_requirement

    rows: list[list[object]] = [
        ["detector", describe_requirement(requirement)] for requirement in spec.objects
    ]
    rows += [["geometry", describe_relation(relation, spec)] for relation in spec.relations]
    rows += [
        ["judge (not understood)" if claim in spec.unread else "judge", claim]
        for claim in spec.open
    ]
    print_table(
        ["Checked by", "Requirement"], rows + [["not checked", tag] for tag in spec.unchecked]
    )


def print_result_and_exit(result: Result, as_json: bool) -> NoReturn:
    """Print `result`, and exit with the code for its status."""
    if as_json:
        print(result.model_dump_json())
    else:
        print_result(result)
    has_fatal_error = result.halt and result.halt.lasting
    raise typer.Exit(
        EXIT_ERROR if has_fatal_error else 0 if result.status == "met" else EXIT_NOT_MET
    )


def print_result(result: Result) -> None:
    rows: list[list[object]] = [
        [finding.status, finding.requirement, finding.evidence] for finding in result.findings
    ]
    rows += [["not checked", tag, ""] for tag in result.spec.unchecked]
    print_table(["Status", "Requirement", "Evidence"], rows)
    if not result.findings:
        print_message("Nothing was checked.")
    for note in result.notes:
        print_message(note, "yellow")
    actions = ", ".join(candidate.action for candidate in result.repairs) or "none"
    summary = f"{result.stop_reason}; repairs: {actions}; {result.cost.seconds:.1f} s"
    print_message(f"\n{result.status} ({summary})", STATUS_STYLES[result.status])
    print_message(f"Score: {result.score:.2f}\nImage: {result.image}\nReport: {result.report}")
