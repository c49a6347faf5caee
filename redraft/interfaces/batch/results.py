"""The result of one job, which is one row of results.jsonl."""

from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Literal

from redraft.runs.result import Result, StopReason, Task
from redraft.scene.findings import Status
from redraft.schema import FrozenModel
from redraft.settings import Settings
from redraft.tools.meter import Cost

RESULTS_FILE = "results.jsonl"
SUMMARY_FILE = "summary.csv"
JOB_RESULT_FILE = "outcome.json"
ERROR_FILE = "error.txt"
RUNS_DIRECTORY = "runs"


class DetectedBox(FrozenModel):
    noun: str
    box: tuple[float, float, float, float]  # xyxy, in pixels.


class Limits(FrozenModel):
    deadline: float | None
    max_paid_calls: int

    def is_raised_by(self, settings: Settings) -> bool:
        has_later_deadline = (settings.deadline or inf) > (self.deadline or inf)
        return has_later_deadline or settings.max_paid_calls > self.max_paid_calls


class JobResult(FrozenModel):
    """The output of a job. Paths are relative to the batch's output directory."""

    status: Status | Literal["error", "pending"]
    score: float | None = None  # None without an image, and in a format-1 JOB_RESULT_FILE.
    error: str | None = None  # A run stopped by a model error may also have an `image`.
    image: str | None = None
    changed: str | None = None
    run_dir: str | None = None
    stop_reason: StopReason | None = None
    faults: list[str] = []  # The requirements that are not met.
    edits: list[str] = []
    objects: list[DetectedBox] = []
    cost: Cost | None = None
    models: dict[str, str] | None = None  # By role. None in format 1, and for a row that never ran.
    limits: Limits | None = None  # Set if they stopped the run.


class RowRequest(FrozenModel):
    """The input of a job."""

    line: int
    id: str | None = None
    sample: int = 0
    task: Task | None = None
    prompt: str = ""
    source: str | None = None  # The input image's path, as written in the row.
    seed: int | None = None
    extra: dict[str, str] = {}  # The unrecognized columns.


class ResultRow(JobResult, RowRequest):
    """Request and result are stored separately, because a row's line number may change."""

    @classmethod
    def from_result(cls, row: RowRequest, job_result: JobResult) -> ResultRow:
        return cls.model_construct(**dict(row), **dict(job_result))


def create_error_result(error: object) -> JobResult:
    return JobResult(status="error", error=str(error))


def summarize_result(result: Result) -> JobResult:
    run_directory = f"{RUNS_DIRECTORY}/{result.run_dir.name}"
    selected_candidate = candidate = result.candidates[result.chosen]
    edits: list[str] = []
    while candidate.source is not None:
        edits[:0] = map(str, candidate.operations)
        candidate = result.candidates[candidate.source]
    objects = selected_candidate.layout.likely if selected_candidate.layout else []
    return JobResult(
        status=result.status,
        score=result.score,
        error=result.halt.message if result.halt and result.halt.reason == "error" else None,
        image=f"{run_directory}/{result.image.name}",
        changed=f"{run_directory}/{result.changed.name}" if result.changed else None,
        run_dir=run_directory,
        stop_reason=result.stop_reason,
        faults=result.faults,
        edits=edits,
        objects=[
            DetectedBox(noun=scene_object.noun, box=scene_object.box.xyxy)
            for scene_object in objects
        ],
        cost=result.cost,
    )


def read_results(output_directory: Path) -> Iterator[ResultRow]:
    with (output_directory / RESULTS_FILE).open("rb") as file:
        yield from map(ResultRow.model_validate_json, file)


def read_previous_results(output_directory: Path) -> list[ResultRow]:
    """Return the rows of results.jsonl, or [] if it is missing or has another schema."""
    try:
        return list(read_results(output_directory))
    except OSError, ValueError:
        return []


def load_job_result(run_directory: Path) -> JobResult | None:
    """Return the stored result, or None if the job is unfinished or its image was deleted."""
    try:
        job_result = JobResult.model_validate_json((run_directory / JOB_RESULT_FILE).read_bytes())
    except FileNotFoundError, ValueError:
        return None
    if job_result.image and not (run_directory / Path(job_result.image).name).exists():
        return None
    return job_result
