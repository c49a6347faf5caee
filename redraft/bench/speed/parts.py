"""Selects and runs the parts of the benchmark."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from redraft.bench.loop_statistics import Tables
from redraft.bench.speed.cold_start import time_cold_start
from redraft.bench.speed.full_size import bench_full_size
from redraft.bench.speed.interfaces import time_interfaces
from redraft.bench.speed.local_preset import bench_local_preset
from redraft.bench.speed.ranking import time_ranking
from redraft.bench.speed.runs import time_nodes, time_operations
from redraft.bench.timing import Table, preload_models
from redraft.errors import InputError
from redraft.settings import load_settings
from redraft.tools.meter import ProgressCallback

RANDOM_WEIGHT_PARTS = ("full-size", "local-preset")


def bench_speed(
    parts: Sequence[str],
    progress: ProgressCallback,
    plans: Sequence[str],
    side: int,
    samples: Path | None = None,
    **settings: Any,
) -> Tables:
    """Time each of `parts`. Every input image is unique, so no timing includes a cache hit.

    `plans` and `side` configure the full-size repair, and `samples` holds the images to rank.
    """
    with TemporaryDirectory() as directory:
        config = load_settings(**settings | {"out": directory})
        timers: dict[str, Callable[[], Table]] = {
            "cold": lambda: time_cold_start(config),
            "nodes": lambda: time_nodes(config),
            "operations": lambda: time_operations(config),
            "interfaces": lambda: time_interfaces(config),
            "rank": lambda: time_ranking(config, samples or Path()),
            "full-size": lambda: bench_full_size(plans, side, progress, **settings),
            "local-preset": lambda: bench_local_preset(progress, config.device),
        }
        if unknown := set(parts) - set(timers):
            raise InputError(
                f"Unknown name in `parts`: {', '.join(unknown)}. Use: {', '.join(timers)}."
            )
        if "rank" in parts and samples is None:
            raise InputError("The part `rank` needs `samples`, a directory with index.jsonl.")
        tables: Tables = {}
        for name in [name for name in timers if name in parts]:
            progress(f"Timing {name}")
            if name not in RANDOM_WEIGHT_PARTS:
                preload_models(config)
            tables[f"{name.capitalize()}: seconds"] = timers[name]()
    return tables
