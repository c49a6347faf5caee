"""Runs a batch, or estimates its cost."""

import time
from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.graph.policy import get_allowed_directories
from redraft.interfaces.batch.batch import Batch
from redraft.interfaces.batch.columns import map_columns
from redraft.interfaces.batch.estimation import Estimate, estimate_batch, get_remote_roles
from redraft.interfaces.batch.export import export_dataset
from redraft.interfaces.batch.input_row import InputRow
from redraft.interfaces.batch.ledger import Ledger
from redraft.interfaces.batch.manifest import load_manifest
from redraft.interfaces.batch.model_ids import ModelIdentifier
from redraft.interfaces.batch.options import load_options
from redraft.interfaces.batch.output_directory import (
    check_output_directory,
    claim_output_directory,
    select_default_directory,
)
from redraft.interfaces.batch.own_prompts import add_own_prompt
from redraft.interfaces.batch.owned_files import FileConflictError, OwnedFiles
from redraft.interfaces.batch.progress import ProgressTracker
from redraft.interfaces.batch.ray_executor import identify_remote_models
from redraft.interfaces.batch.readers import MessageCallback, read_input_rows
from redraft.interfaces.batch.reports import write_reports
from redraft.interfaces.batch.results import RESULTS_FILE, SUMMARY_FILE
from redraft.interfaces.batch.scheduler import Scheduler
from redraft.schema import FrozenModel

REPORT_INTERVAL = 60.0  # Seconds.
MAX_REPORT_TIME_FRACTION = 0.03  # Of a batch's wall time, spent on intermediate reports.
MAX_LISTED_HEADERS = 20


class BatchSummary(FrozenModel):
    """The five status fields count the rows of results.jsonl."""

    out: Path
    met: int = 0
    unmet: int = 0
    uncertain: int = 0
    error: int = 0
    pending: int = 0
    failed: int = 0  # Rows with an `error`, whatever their status.
    reused: int = 0  # Rows finished by an earlier invocation.
    paid_calls: int = 0  # Summed over all invocations.
    stopped: str | None = None  # The reason for an early stop.

    @property
    def all_met(self) -> bool:
        return self.met > 0 and not (self.unmet or self.uncertain or self.error or self.pending)


def run_batch(
    source: str | PathLike[str],
    *,
    progress: MessageCallback = lambda message: None,
    **overrides: Any,
) -> BatchSummary:
    """Run the unfinished rows of `source`, a file or a directory.

    `overrides` holds fields of `BatchOptions` and `Settings`. Once jobs are running, the reason for
    an early stop, including Ctrl-C, is returned in `stopped` and not raised.
    """
    batch, identifier = _load_batch(Path(source), overrides, progress)
    output_directory = batch.settings.out
    progress_tracker = ProgressTracker(len(batch.input_rows), progress)
    with claim_output_directory(batch, identifier.digest_cache) as owned_files:
        report_writer = _ReportWriter(batch, owned_files, time.monotonic() + REPORT_INTERVAL)
        scheduler = Scheduler(batch, progress_tracker, report_writer.write_reports_if_due)
        status_counts: dict[str, Any] = {}
        try:
            scheduler.run_jobs()
            progress("Writing the results")
            status_counts |= report_writer.write_reports()
            if batch.options.export and not scheduler.stop_message:
                export_dataset(owned_files)
        except (OSError, FileConflictError) as error:
            cause = str(error)
            if isinstance(error, OSError):
                cause = f"Cannot write in {output_directory}: {error.strerror or error}."
            scheduler.stop_message = f"{scheduler.stop_message or ''} {cause}".strip()
        paid_call_count = Ledger(output_directory).paid_call_count
    return BatchSummary(
        out=output_directory,
        **status_counts,
        reused=progress_tracker.reused_count,
        paid_calls=paid_call_count,
        stopped=scheduler.stop_message,
    )


def dry_run(
    source: str | PathLike[str],
    *,
    progress: MessageCallback = lambda message: None,
    **overrides: Any,
) -> Estimate:
    """Validate the rows and estimate what `run_batch` would do with the same arguments."""
    batch, _ = _load_batch(Path(source), overrides, progress)
    return estimate_batch(batch)


def _load_batch(
    source: Path, overrides: dict[str, Any], on_message: MessageCallback
) -> tuple[Batch, ModelIdentifier]:
    source = source.expanduser()
    options, settings = load_options(source, overrides)
    if source.resolve() in (settings.out / name for name in ("", RESULTS_FILE, SUMMARY_FILE)):
        raise InputError(f"The results would overwrite source={source}. Choose another `out`.")
    input_rows = read_input_rows(source, settings.out, on_message)
    if unused_headers := _find_unused_headers(input_rows):
        listing = ", ".join(unused_headers[:MAX_LISTED_HEADERS])
        on_message(f"These columns are not recognized, and are only copied to `extra`: {listing}")

    manifest = load_manifest(settings.out)
    identifier = ModelIdentifier(dict(manifest.weight_digests) if manifest else {})
    if options.ray_address:
        model_ids = identify_remote_models(identifier, settings, options)
    else:
        model_ids = identifier.identify_models(settings)
    # Relative paths in rows are resolved against a symlink's directory, not its target's.
    source = source.resolve() if source.is_dir() else source.parent.resolve() / source.name
    batch = Batch(source, input_rows, options, settings, model_ids)
    if get_remote_roles(settings):
        other_directories = get_allowed_directories(options.allow_folders)
        batch.allowed_directories = (batch.base_directory, *other_directories)
    if source.is_dir() and options.prompt is None:
        batch.input_rows = [add_own_prompt(batch, input_row) for input_row in input_rows]
    if overrides.get("out") is None:
        batch = select_default_directory(batch)
    check_output_directory(batch)
    return batch, identifier


def _find_unused_headers(input_rows: list[InputRow]) -> list[str]:
    unused_headers: set[str] = set()
    for headers in {tuple(input_row.cells) for input_row in input_rows}:
        unused_headers |= set(headers) - set(map_columns(headers).values())
    return sorted(unused_headers - {""})


@dataclass
class _ReportWriter:
    batch: Batch
    owned_files: OwnedFiles
    next_write_time: float  # In seconds of `time.monotonic`.

    def write_reports(self) -> Counter[str]:
        start_time = time.monotonic()
        counts = write_reports(self.batch, self.owned_files)
        self.next_write_time = start_time + max(
            REPORT_INTERVAL, (time.monotonic() - start_time) / MAX_REPORT_TIME_FRACTION
        )
        return counts

    def write_reports_if_due(self) -> None:
        if time.monotonic() >= self.next_write_time:
            self.write_reports()
