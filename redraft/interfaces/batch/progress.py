"""Reports a batch's progress and estimated remaining time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from textwrap import shorten

from redraft.interfaces.batch.jobs import Job
from redraft.interfaces.batch.results import JobResult

# Concurrent jobs finish together, so a shorter interval gives an unreliable throughput.
MIN_MEASUREMENT_SECONDS = 5


@dataclass
class ProgressTracker:
    row_count: int
    on_message: Callable[[str], None]
    reused_count: int = 0
    _finished_rows: float = 0
    # Timing starts when the first job finishes, because that job also loads the models.
    _start_time: float | None = None
    _timed_rows: float = 0
    clock: Callable[[], float] = field(default=time.monotonic, kw_only=True)

    def record_reuse(self, job: Job) -> None:
        self._finished_rows += job.row_fraction
        self.reused_count += 1

    def record_result(self, job: Job, job_result: JobResult, has_run: bool = True) -> None:
        self._finished_rows += job.row_fraction
        if has_run and self._start_time is None:
            self._start_time = self.clock()
        elif has_run:
            self._timed_rows += job.row_fraction
        prefix = f"{int(self._finished_rows + 1e-6)}/{self.row_count}"
        elapsed = 0 if self._start_time is None else self.clock() - self._start_time
        if self._timed_rows and elapsed >= MIN_MEASUREMENT_SECONDS:
            remaining = max(elapsed / self._timed_rows * (self.row_count - self._finished_rows), 0)
            prefix += f", {timedelta(seconds=round(remaining))} left"
        detail = job_result.error or shorten(job.row.prompt, 60)
        self.on_message(f"[{prefix}] Line {job.row.line}, {job_result.status}: {detail}")
