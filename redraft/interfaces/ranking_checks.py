"""Checks the inputs of a ranking, and records each outcome."""

import os
from collections.abc import Iterable, Iterator, Sized
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PIL.Image import Image

from redraft.errors import InputError, RedraftError, StoppedError
from redraft.files import write_atomically
from redraft.imaging.embedded_prompts import PathResolver
from redraft.interfaces.approval import Approver
from redraft.interfaces.batch.results import (
    RESULTS_FILE,
    ResultRow,
    RowRequest,
    create_error_result,
    summarize_result,
)
from redraft.interfaces.concurrency import map_concurrently
from redraft.interfaces.gallery import write_preview
from redraft.interfaces.recovery import convert_recoverable_errors
from redraft.interfaces.runner import start_run
from redraft.runs.report import render_report
from redraft.runs.result import Result
from redraft.runs.storage import REQUEST_FILE, save_result
from redraft.settings import Settings
from redraft.tools.meter import ProgressCallback, ProgressEvent, observe_progress

REPORT_IMAGE_SIDE = 512  # At full size, a report can be several times larger than its image.
MAX_CONSECUTIVE_FAILURES = 3  # Of a model or the system. A bad file does not count.


class RankingInput(NamedTuple):
    image: Path | Image | bytes
    resolve_path: PathResolver = Path  # Guards the image and its sidecar files.
    default_prompt: str | None = None  # Precedes the one in the image.


class RankingFailure(NamedTuple):
    """An input that was not ranked."""

    input_index: int
    source: Path | None
    error: RedraftError


def format_input_label(outcome: Result | RankingFailure) -> str:
    return str(outcome.source or f"images[{outcome.input_index}]")


def check_inputs(
    inputs: Iterable[RankingInput],
    prompt: str | None,
    settings: Settings,
    approver: Approver | None,
    on_message: ProgressCallback,
    worker_count: int,
) -> tuple[list[Result], list[RankingFailure]]:
    """Check up to `worker_count` inputs at once. Outcomes are recorded in input order."""
    send_once = cache(on_message)
    system_errors: list[RedraftError] = []  # Since the last result.

    def forward_setup_event(event: ProgressEvent) -> None:
        if event.kind in ("config", "download", "load"):
            send_once(event.message)

    def check_input(entry: tuple[int, RankingInput]) -> Result | RankingFailure:
        index, item = entry
        source = item.image if isinstance(item.image, Path) else None
        try:
            if len(recent_errors := system_errors[:]) >= MAX_CONSECUTIVE_FAILURES:
                raise InputError(f"Skipped after repeated failures: {recent_errors[-1]}")
            with observe_progress(forward_setup_event):
                result = _check_image(item, prompt, settings, approver)
        except StoppedError:
            raise
        except RedraftError as error:
            if not isinstance(error, InputError):
                system_errors.append(error)
            # A traceback or a chained exception would keep the decoded image in memory.
            error.__traceback__ = error.__cause__ = error.__context__ = None
            return RankingFailure(index, source, error)
        system_errors.clear()
        return result.replace_fields(source=source, input_index=index)

    def is_borrowed(entry: tuple[int, RankingInput]) -> bool:
        """An iterator may close or overwrite the Image that it yielded when it advances."""
        return isinstance(inputs, Iterator) and isinstance(entry[1].image, Image)

    results: list[Result] = []
    failures: list[RankingFailure] = []
    total = f"/{len(inputs)}" if isinstance(inputs, Sized) else ""
    outcomes = map_concurrently(check_input, enumerate(inputs), worker_count, is_borrowed)
    with closing(outcomes):
        for number, outcome in enumerate(outcomes, start=1):
            if isinstance(outcome, Result):
                results.append(outcome)
                summary = f"{outcome.status}, score {outcome.score:.2f}"
            else:
                failures.append(outcome)
                summary = f"not ranked. {outcome.error}"
            _append_row(settings.out.parent, outcome)
            on_message(f"[{number}{total}] {format_input_label(outcome)}: {summary}")
    return results, failures


def _append_row(directory: Path, outcome: Result | RankingFailure) -> None:
    """Append `outcome` in a batch's row format. `source` is relative to `directory`."""
    source = outcome.source and os.path.relpath(outcome.source.absolute(), directory)
    request = RowRequest(
        line=(outcome.input_index or 0) + 1,
        task="check",
        prompt=outcome.prompt if isinstance(outcome, Result) else "",
        source=source.encode(errors="replace").decode() if source else None,
    )
    job_result = (
        summarize_result(outcome)
        if isinstance(outcome, Result)
        else create_error_result(outcome.error)
    )
    row = ResultRow.from_result(request, job_result).model_dump_json(exclude={"limits"})
    with (directory / RESULTS_FILE).open("ab") as file:
        file.write(f"{row}\n".encode())


def _check_image(
    item: RankingInput, prompt: str | None, settings: Settings, approver: Approver | None
) -> Result:
    """Run `check`, and keep only one copy of the image, its thumbnail and its report."""
    image = item.resolve_path(item.image) if isinstance(item.image, Path) else item.image
    prompt = prompt or item.default_prompt
    result = start_run(
        "check", prompt, settings, image, approver=approver, resolve_path=item.resolve_path
    )
    with convert_recoverable_errors(result.run_dir):
        write_preview(result)
        write_atomically(result.report, render_report(result, REPORT_IMAGE_SIDE))
        save_result(pruned_result := result.prune_candidates())
        for name in filter(None, [result.first.image, result.first.overlay, REQUEST_FILE]):
            (result.run_dir / name).unlink()
    return pruned_result
