"""Writes results.jsonl, the CSV summary and the gallery from the run directories."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from redraft.errors import InputError
from redraft.interfaces.batch.batch import Batch
from redraft.interfaces.batch.owned_files import OwnedFiles
from redraft.interfaces.batch.results import (
    RESULTS_FILE,
    RUNS_DIRECTORY,
    SUMMARY_FILE,
    JobResult,
    ResultRow,
    create_error_result,
    load_job_result,
    read_results,
)
from redraft.interfaces.gallery import GalleryItem, render_gallery
from redraft.runs.result import REPORT_FILE
from redraft.runs.storage import open_run

COPIED_COLUMNS = ("line", "id", "sample", "task", "prompt", "source", "seed", "status", "image")
DERIVED_COLUMNS = ("faults", "edits", "error", "paid_calls", "seconds", "score")
FORMULA_PREFIXES = ("=", "+", "-", "@")
PENDING = JobResult(status="pending")


def write_reports(batch: Batch, owned_files: OwnedFiles) -> Counter[str]:
    """Write the reports. Return the row count per status, and of rows with an error as "failed"."""
    output_directory, counts = batch.settings.out, Counter[str]()
    with (
        owned_files.replace_file(output_directory / RESULTS_FILE) as results_file,
        # Excel needs the byte-order mark to read UTF-8.
        owned_files.replace_file(
            output_directory / SUMMARY_FILE, "w", encoding="utf-8-sig", newline=""
        ) as summary_file,
    ):
        writer = csv.writer(summary_file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow([*COPIED_COLUMNS, *DERIVED_COLUMNS])
        for stored_row in _collect_result_rows(batch):
            result_row = _add_missing_score(output_directory, stored_row)
            results_file.write(result_row.model_dump_json(exclude={"limits"}).encode() + b"\n")
            writer.writerow(map(_escape_formula, _get_summary_cells(result_row)))
            counts[result_row.status] += 1
            counts["failed"] += bool(result_row.error)
    _write_gallery(owned_files)
    return counts


def _collect_result_rows(batch: Batch) -> Iterator[ResultRow]:
    # Only jobs that may have started have their images hashed: very many may be pending.
    names = [path.name for path in (batch.settings.out / RUNS_DIRECTORY).iterdir()]
    prefixes = {name.rsplit("-", depth)[0] for name in names for depth in range(3)}
    reported_directories = set()
    for job in batch.create_jobs():
        job_result = None
        try:
            is_runnable = not job.error_message and all(path.is_file() for path in job.files)
            if is_runnable and prefixes.isdisjoint([job.key, *job.format_1_stems]):
                batch.check_files_allowed(job)
            else:
                job_result = load_job_result(batch.find_run_directory(job))
        except InputError as error:
            job_result = create_error_result(error)
        reported_directories.add(job_result and job_result.run_dir)
        yield ResultRow.from_result(job.row, job_result or PENDING)
    if batch.source.is_dir():  # An image that was moved away has no job, but keeps its result.
        for name, result_row in batch.previous_results.items():
            is_moved = result_row.source and not (batch.source / result_row.source).exists()
            is_unreported = is_moved and result_row.run_dir not in reported_directories
            if is_unreported and load_job_result(batch.settings.out / RUNS_DIRECTORY / name):
                yield result_row


def _add_missing_score(output_directory: Path, result_row: ResultRow) -> ResultRow:
    """Read the score of a format-1 row from its run."""
    if result_row.score is None and result_row.run_dir:
        with suppress(InputError):
            return result_row.replace_fields(
                score=open_run(output_directory / result_row.run_dir).score
            )
    return result_row


def _get_summary_cells(result_row: ResultRow) -> list[object]:
    cost = (
        [result_row.cost.paid_calls, round(result_row.cost.seconds, 2)]
        if result_row.cost
        else [None, None]
    )
    joined_lists = ["; ".join(result_row.faults), "; ".join(result_row.edits)]
    return [
        *(getattr(result_row, name) for name in COPIED_COLUMNS),
        *joined_lists,
        result_row.error,
        *cost,
        result_row.score,
    ]


def _escape_formula(cell: object) -> object:
    """Prefix an apostrophe to a `cell` that a spreadsheet would evaluate as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_PREFIXES) else cell
    )


def _create_gallery_item(output_directory: Path, row: ResultRow) -> GalleryItem:
    report = f"{row.run_dir}/{REPORT_FILE}"
    seed = f"seed {row.seed}" if row.task == "generate" else None
    return GalleryItem(
        row.status,
        " · ".join(filter(None, [f"line {row.line}", row.id, row.source, row.task, seed])),
        row.prompt,
        row.score,
        row.run_dir,
        # A pruned run has no report.
        link_target=row.image and (report if (output_directory / report).exists() else row.image),
        faults=row.faults,
        edits=row.edits,
        error=row.error,
    )


def _write_gallery(owned_files: OwnedFiles) -> None:
    output_directory = owned_files.output_directory
    items = (_create_gallery_item(output_directory, row) for row in read_results(output_directory))
    stale_pages = set(output_directory.glob("gallery-*.html"))
    for name, page in render_gallery(output_directory.name, items):
        with owned_files.replace_file(output_directory / name) as file:
            file.write(page)
        stale_pages.discard(output_directory / name)
    for path in stale_pages:
        owned_files.delete_file(path)
