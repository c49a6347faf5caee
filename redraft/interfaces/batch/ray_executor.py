"""Runs jobs on Ray, with one worker per GPU or group of cores."""

import os
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from redraft.errors import InputError
from redraft.interfaces.batch.executors import JobExecutor
from redraft.interfaces.batch.jobs import Job
from redraft.interfaces.batch.model_ids import ModelIdentifier
from redraft.interfaces.batch.options import BatchOptions
from redraft.interfaces.batch.worker import Worker, WorkerResponse
from redraft.interfaces.concurrency import get_default_concurrency
from redraft.settings import Settings

CORES_PER_WORKER = 4
OBJECT_STORE_BYTES = 100 * 2**20  # Images are passed through the file system, not the object store.
# Despite its name, the first variable also applies on Linux. Without it, Ray finds this machine's
# address from the route to a public DNS server, and then listens on every interface.
LOOPBACK_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


class RemoteWorker(Worker):
    def __init__(self, settings: Settings, options: BatchOptions, core_count: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(core_count)
        super().__init__(settings, options, print)

    def run_job(self, job: Job, run_directory: Path) -> WorkerResponse:
        for path in [run_directory.parent, *job.files]:
            if not path.exists():
                return WorkerResponse(
                    None, f"A worker cannot access {path}. Put the batch's files on shared storage."
                )
        return super().run_job(job, run_directory)


@contextmanager
def open_ray_executor(
    settings: Settings, options: BatchOptions, on_message: Callable[[str], None]
) -> Generator[JobExecutor]:
    with _connect_ray(options) as ray:
        worker_count, core_count, gpu_count = _allocate_cluster_resources(ray, settings, options)
        thread_count = get_default_concurrency(settings)
        # A killed worker is not restarted, because the cause would probably recur.
        actor = ray.remote(
            num_cpus=core_count, num_gpus=gpu_count, max_concurrency=thread_count + 1
        )(RemoteWorker)
        workers = [actor.remote(settings, options, core_count) for _ in range(worker_count)]
        on_message(
            f"Running on {worker_count} Ray worker(s), each with {core_count} core(s) and "
            f"{gpu_count} GPU(s)"
        )

        def submit_job(worker: Any, job: Job, run_directory: Path) -> Future[WorkerResponse]:
            return worker.run_job.remote(job, run_directory).future()

        def request_stop() -> None:
            for worker in workers:
                worker.request_stop.remote()

        yield JobExecutor(
            [partial(submit_job, worker) for worker in workers] * thread_count, request_stop
        )


def identify_remote_models(
    identifier: ModelIdentifier, settings: Settings, options: BatchOptions
) -> dict[str, str]:
    """Identify the models on a worker, whose hardware and model files may differ from ours."""

    def identify_models() -> tuple[dict[str, str], dict[str, str]]:
        return identifier.identify_models(settings), identifier.digest_cache

    with _connect_ray(options) as ray:
        _, core_count, gpu_count = _allocate_cluster_resources(ray, settings, options)
        task = ray.remote(num_cpus=core_count, num_gpus=gpu_count)(identify_models).remote()
        model_ids, identifier.digest_cache = ray.get(task)
    return model_ids


def _allocate_cluster_resources(
    ray: Any, settings: Settings, options: BatchOptions
) -> tuple[int, int, int]:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return allocate_resources(nodes, options.workers, settings.device != "cpu")


def allocate_resources(
    nodes: list[dict[str, float]], requested_count: int | None, use_gpus: bool
) -> tuple[int, int, int]:
    """Return (worker count, cores per worker, GPUs per worker) that fit on `nodes`."""
    gpu_count = int(use_gpus and any(node.get("GPU") for node in nodes))

    def compute_capacity(core_count: int) -> int:
        capacities = [node.get("CPU", 0) // core_count for node in nodes]
        if gpu_count:
            capacities = [
                min(capacity, node.get("GPU", 0))
                for capacity, node in zip(capacities, nodes, strict=True)
            ]
        return int(sum(capacities))

    worker_count = requested_count or (
        compute_capacity(1) if gpu_count else max(compute_capacity(CORES_PER_WORKER), 1)
    )
    max_core_count = int(max(node.get("CPU", 0) for node in nodes))
    for core_count in range(max_core_count, 0, -1):
        if 0 < worker_count <= compute_capacity(core_count):
            return worker_count, core_count, gpu_count
    raise InputError(
        f"Cannot start workers={worker_count}: the Ray cluster has capacity for "
        f"{compute_capacity(1)}. Lower --workers, or add machines."
    )


@contextmanager
def _connect_ray(options: BatchOptions) -> Generator[Any]:
    with patch.dict(os.environ, {} if options.ray_address else LOOPBACK_ENVIRONMENT):
        try:
            import ray
        except ImportError:
            raise InputError("--engine ray needs the ray extra: pip install '.[ray]'") from None
        if ray.is_initialized():  # The calling program started Ray, and shuts it down.
            yield ray
            return
        try:
            if options.ray_address:
                _join_cluster(ray, options.ray_address)
            else:
                _start_loopback_cluster(ray, options.workers)
            yield ray
        finally:
            ray.shutdown()


def _join_cluster(ray: Any, address: str) -> None:
    try:
        ray.init(address, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error


def _start_loopback_cluster(ray: Any, workers: int | None) -> None:
    """Start Ray on loopback only. If a patched name is missing in a later Ray, nothing starts."""
    with (
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # With the dashboard and statistics off, this process still queries cloud metadata hosts.
        patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init(
            "local",
            num_cpus=workers if workers and workers > (os.cpu_count() or 1) else None,
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            logging_level="ERROR",
        )
