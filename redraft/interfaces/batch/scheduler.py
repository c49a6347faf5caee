"""Submits unfinished jobs to an executor until none is left or the batch stops."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from redraft.errors import InputError
from redraft.interfaces.batch.batch import Batch
from redraft.interfaces.batch.executors import JobExecutor, JobSubmitter, open_thread_executor
from redraft.interfaces.batch.jobs import Job
from redraft.interfaces.batch.progress import ProgressTracker
from redraft.interfaces.batch.pruning import prune_run_directory
from redraft.interfaces.batch.ray_executor import open_ray_executor
from redraft.interfaces.batch.results import create_error_result, load_job_result
from redraft.interfaces.batch.worker import INTERRUPTED, WorkerResponse

MAX_CONSECUTIVE_FAILURES = 10


@dataclass
class Scheduler:
    batch: Batch
    progress_tracker: ProgressTracker
    on_job_finished: Callable[[], None]
    stop_message: str | None = None  # The reason for an early stop.
    _running: dict[Future[WorkerResponse], tuple[Job, JobSubmitter]] = field(default_factory=dict)
    _failure_count: int = 0

    def run_jobs(self) -> None:
        batch, unfinished_jobs = self.batch, self._find_unfinished_jobs()
        open_executor = open_ray_executor if batch.options.engine == "ray" else open_thread_executor
        try:
            if first_job := next(unfinished_jobs, None):  # Otherwise no executor is started.
                with open_executor(
                    batch.settings, batch.options, self.progress_tracker.on_message
                ) as executor:
                    self._submit_jobs(executor, chain([first_job], unfinished_jobs))
        except KeyboardInterrupt:
            self.stop_message = self.stop_message or INTERRUPTED

    def _find_unfinished_jobs(self) -> Iterator[tuple[Job, Path]]:
        for job in self.batch.create_jobs():
            try:
                run_directory = self.batch.find_run_directory(job)
            except InputError as error:
                self.progress_tracker.record_result(job, create_error_result(error), has_run=False)
                continue
            job_result = load_job_result(run_directory)
            if job_result and self.batch.is_finished(job_result):
                self.progress_tracker.record_reuse(job)
                if self.batch.options.keep == "final":
                    prune_run_directory(run_directory, job_result)
            else:
                yield job, run_directory

    def _submit_jobs(
        self, executor: JobExecutor, unfinished_jobs: Iterator[tuple[Job, Path]]
    ) -> None:
        idle_submitters = list(executor.submitters)
        try:
            for job, run_directory in unfinished_jobs:
                submitter = idle_submitters.pop(0)
                self._running[submitter(job, run_directory)] = job, submitter
                if not idle_submitters:
                    idle_submitters = self._collect_responses()
                if self.stop_message:
                    break
            while self._running and not self.stop_message:
                self._collect_responses()
        except KeyboardInterrupt:
            self.stop_message = INTERRUPTED
            self.progress_tracker.on_message(
                "Stopping after the current steps. Press Ctrl-C again to quit immediately."
            )
        finally:
            executor.request_stop()
            while self._running:
                self._collect_responses()

    def _collect_responses(self) -> list[JobSubmitter]:
        """Wait for at least one job, and return the submitters that became idle."""
        idle_submitters = []
        for future in wait(self._running, return_when=FIRST_COMPLETED).done:
            job, submitter = self._running.pop(future)
            idle_submitters.append(submitter)
            response = _get_response(future, job)
            self.stop_message = self.stop_message or response.stop_message
            if response.job_result:
                self.progress_tracker.record_result(job, response.job_result)
                self._failure_count = self._failure_count + 1 if response.is_system_failure else 0
                if self._failure_count >= MAX_CONSECUTIVE_FAILURES and not self.stop_message:
                    error = response.job_result.error
                    self.stop_message = f"{self._failure_count} consecutive rows failed: {error}"
        if not self.stop_message:
            self.on_job_finished()
        return idle_submitters


def _get_response(future: Future[WorkerResponse], job: Job) -> WorkerResponse:
    """Return the worker's response. Workers catch job errors, so an exception is a lost worker."""
    try:
        return future.result()
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        advice = "If memory ran out, use fewer --workers."
        return WorkerResponse(
            None, f"The worker running line {job.row.line} was lost ({cause}). {advice}"
        )
