"""Preloads models to exclude loading from timings, and measures work done outside a run."""

from collections.abc import Callable

from redraft.settings import Settings
from redraft.tools.meter import Cost, UsageTracker, track_usage
from redraft.tools.registry import create_backends
from redraft.tools.roles import preload_backend

type Table = dict[str, dict[str, object]]


def preload_models(settings: Settings) -> None:
    backends = create_backends(settings)
    getattr(backends.generator, "model", None)
    for backend in (backends.detector, backends.segmenter, backends.scorer, backends.judge):
        preload_backend(backend)


def measure_cost(function: Callable[[], object]) -> Cost:
    with track_usage(UsageTracker()) as tracker:
        function()
    return tracker.cost
