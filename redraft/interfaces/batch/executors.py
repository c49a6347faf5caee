"""The executor interface, and its thread pool implementation."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from redraft.interfaces.batch.jobs import Job
from redraft.interfaces.batch.options import BatchOptions
from redraft.interfaces.batch.worker import Worker, WorkerResponse
from redraft.interfaces.concurrency import get_default_concurrency
from redraft.settings import Settings

JobSubmitter = Callable[[Job, Path], Future[WorkerResponse]]


class JobExecutor(NamedTuple):
    submitters: Sequence[JobSubmitter]  # One per concurrent job.
    request_stop: Callable[[], None]


@contextmanager
def open_thread_executor(
    settings: Settings, options: BatchOptions, on_message: Callable[[str], None]
) -> Generator[JobExecutor]:
    worker = Worker(settings, options, on_message)
    thread_count = options.workers or get_default_concurrency(settings)
    with ThreadPoolExecutor(thread_count) as pool:

        def submit_job(job: Job, run_directory: Path) -> Future[WorkerResponse]:
            return pool.submit(worker.run_job, job, run_directory)

        yield JobExecutor([submit_job] * thread_count, worker.request_stop)
