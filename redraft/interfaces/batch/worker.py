"""Runs one job. Every executor uses this worker."""

import time
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from threading import Event
from traceback import format_exception

from redraft.errors import (
    AccessError,
    BudgetError,
    CannotEditError,
    InputError,
    RecoverableError,
    RedraftError,
)
from redraft.files import delete_partial_files, write_atomically
from redraft.graph.checkpointing import delete_checkpoints
from redraft.interfaces import runner
from redraft.interfaces.batch.jobs import Job
from redraft.interfaces.batch.ledger import JobSuspendedError, Ledger
from redraft.interfaces.batch.options import BatchOptions
from redraft.interfaces.batch.pruning import prune_run_directory
from redraft.interfaces.batch.results import (
    ERROR_FILE,
    JOB_RESULT_FILE,
    JobResult,
    Limits,
    create_error_result,
    load_job_result,
    summarize_result,
)
from redraft.interfaces.gallery import write_preview
from redraft.interfaces.recovery import convert_recoverable_errors
from redraft.runs.result import Result
from redraft.runs.storage import RUN_FILE, load_request, save_request
from redraft.settings import Settings
from redraft.tools.meter import ProgressEvent, intercept_nodes, intercept_payments, observe_progress
from redraft.tools.response_cache import RECEIPT_FILES

FORWARDED_EVENT_KINDS = ("download", "load")
INTERRUPTED = "Interrupted."


@dataclass(frozen=True)
class WorkerResponse:
    job_result: JobResult | None  # None if the job is left unfinished.
    stop_message: str | None = None  # Set if the batch cannot continue.
    is_system_failure: bool = False  # The job failed, and its input was not the cause.


class Worker:
    def __init__(
        self, settings: Settings, options: BatchOptions, on_message: Callable[[str], None]
    ) -> None:
        self._settings, self._options, self._on_message = settings, options, on_message
        self._ledger = Ledger(settings.out, options.budget, options.rate)
        self._stop_event = Event()

    def request_stop(self) -> None:
        """Suspend the running jobs at their next checkpoint. Paid calls in flight complete."""
        self._stop_event.set()

    def run_job(self, job: Job, run_directory: Path) -> WorkerResponse:
        try:
            with convert_recoverable_errors(run_directory):
                response = Context().run(self._attempt_job, job, run_directory)
                if response.job_result:
                    self._store_job_result(job, run_directory, response.job_result)
                    if self._options.keep == "final":
                        prune_run_directory(run_directory, response.job_result)
                return response
        except RecoverableError as error:
            return WorkerResponse(None, f"Line {job.row.line}: {error.cause}")

    def _store_job_result(self, job: Job, directory: Path, job_result: JobResult) -> None:
        limits = None
        if job_result.stop_reason == "budget" and job_result.status != "met":
            limits = Limits(**self._settings.model_dump(include=set(Limits.model_fields)))
        directory.mkdir(parents=True, exist_ok=True)
        stored_result = job_result.replace_fields(models=job.model_ids, limits=limits)
        write_atomically(directory / JOB_RESULT_FILE, stored_result.model_dump_json())

    def _attempt_job(self, job: Job, run_directory: Path) -> WorkerResponse:
        try:
            with (
                convert_recoverable_errors(run_directory),
                intercept_nodes(self._raise_if_stopping),
                intercept_payments(self._reserve_paid_call),
                observe_progress(self._forward_progress),
            ):
                result = self._start_or_resume_run(job, run_directory)
                write_preview(result)
                delete_checkpoints(run_directory)  # Left by a process killed after the last node.
        except RecoverableError:
            raise
        except (JobSuspendedError, AccessError) as error:
            return WorkerResponse(None, str(error))
        except BudgetError as error:
            return WorkerResponse(
                create_error_result(error).replace_fields(stop_reason="budget"),
                is_system_failure=True,
            )
        except RedraftError as error:
            return WorkerResponse(
                create_error_result(error),
                is_system_failure=not isinstance(error, InputError | CannotEditError),
            )
        except Exception as error:  # A bug triggered by one job must not stop the others.
            run_directory.mkdir(parents=True, exist_ok=True)
            traceback_path = write_atomically(
                run_directory / ERROR_FILE, "".join(format_exception(error))
            )
            return WorkerResponse(
                create_error_result(f"{type(error).__name__}: {error} (see {traceback_path})"),
                is_system_failure=True,
            )
        job_result, early_stop = summarize_result(result), result.halt
        stop_message = early_stop.message if early_stop and early_stop.lasting else None
        return WorkerResponse(job_result, stop_message, is_system_failure=bool(job_result.error))

    def _start_or_resume_run(self, job: Job, run_directory: Path) -> Result:
        self._raise_if_stopping()
        if (run_directory / JOB_RESULT_FILE).exists():
            _reset_run_directory(run_directory)
        delete_partial_files(run_directory)
        settings = self._settings.model_copy(update=job.setting_overrides)
        # Until the run has copied its input image, it stores only the path, which may be outdated.
        has_inputs = not job.image or any(run_directory.glob("round-0*"))
        if runner.is_resumable(run_directory) and has_inputs:
            _replace_stored_settings(run_directory, settings)
            return runner.resume(run_directory, **dict(settings))
        assert job.row.task
        return runner.start_run(
            job.row.task,
            job.row.prompt,
            settings,
            job.image,
            job.target,
            run_directory=run_directory,
        )

    def _forward_progress(self, event: ProgressEvent) -> None:
        if event.kind in FORWARDED_EVENT_KINDS:
            self._on_message(event.message)

    def _reserve_paid_call(self) -> None:
        self._raise_if_stopping()
        while wait_seconds := self._ledger.reserve_call():
            time.sleep(min(wait_seconds, 0.5))
            self._raise_if_stopping()

    def _raise_if_stopping(self) -> None:
        if self._stop_event.is_set():
            raise JobSuspendedError(INTERRUPTED)


def _replace_stored_settings(directory: Path, settings: Settings) -> None:
    """Overwrite the stored settings: `resume` keeps a `deadline` or `device` that is now None."""
    if not (directory / RUN_FILE).exists():
        request, _ = load_request(directory)
        request = request.map_paths(
            lambda path: Path(path.name) if path.parent == directory else path
        )
        save_request(directory, request, settings.dump_settings())


def _reset_run_directory(run_directory: Path) -> None:
    """Prepare `run_directory` for retrying a failed job."""
    if (run_directory / RUN_FILE).exists():  # The job restarts, but its paid images are kept.
        run_directory.rename(
            run_directory.with_name(f"{run_directory.name}.earlier-{token_hex(3)}")
        )
        return
    job_result = load_job_result(run_directory)
    # The cached responses would cause the same failure, unless a limit stopped the job.
    cached_responses = [] if job_result and job_result.limits else run_directory.glob(RECEIPT_FILES)
    for path in [*cached_responses, run_directory / JOB_RESULT_FILE]:
        path.unlink()
