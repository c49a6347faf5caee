"""Times the graph's nodes and complete edits, on small and large images."""

import time
from collections import defaultdict
from statistics import geometric_mean, median

import redraft
from redraft.bench.datasets.sample_images import SIZES, create_sample_image
from redraft.bench.timing import Table
from redraft.graph.builder import graph
from redraft.settings import Settings

REPEAT_COUNT = 3
RATIO_COLUMN = "large / small"
OPERATIONS = {
    "delete": "remove the apple",
    "add": "add an apple",
    "move": "move the apple to the top left",
    "resize": "make the apple 1.25 times larger",
    "swap": "swap the apple and the butterfly",
    "recolor": "make the apple green",
    "replace": "replace the butterfly with an apple",
}


def time_nodes(settings: Settings) -> Table:
    """Return each node's median seconds, in runs that generate and in runs that repair a file."""
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for kind in ["generated", *SIZES]:
        for repeat in range(REPEAT_COUNT):
            request = {"prompt": "three red apples above one blue chair"}
            if kind in SIZES:
                request = {
                    "prompt": "no apples",
                    "image": str(create_sample_image(settings.out, kind)),
                }
            context = settings.model_copy(update={"seed": settings.seed + repeat})
            previous_time = time.monotonic()
            for update in graph.stream(request, context=context, stream_mode="updates"):
                now = time.monotonic()
                times[next(iter(update))][kind].append(now - previous_time)
                previous_time = now
    return {
        node: {
            kind: round(median(durations[kind]), 3) if durations[kind] else ""
            for kind in ["generated", *SIZES]
        }
        for node, durations in times.items()
    }


def time_operations(settings: Settings) -> Table:
    """Time a complete `edit` run for each operation: detection, editing and verification.

    The sizes alternate in running first. A run that declines its edit has no time.
    """

    def time_edit(instruction: str, size: str) -> float | None:
        image, start_time = create_sample_image(settings.out, size), time.monotonic()
        result = redraft.edit(image, instruction, **dict(settings))
        return time.monotonic() - start_time if result.rounds else None

    for name in ("delete", "replace"):  # Together they run every model.
        time_edit(OPERATIONS[name], "small")
    table: Table = {}
    sizes, ratios = list(SIZES), []
    for name, instruction in OPERATIONS.items():
        seconds = {size: time_edit(instruction, size) for size in sizes}
        sizes.reverse()
        row: dict[str, object] = {
            size: round(duration, 2) if (duration := seconds[size]) else "declined"
            for size in SIZES
        }
        table[name] = row | {RATIO_COLUMN: ""}
        if seconds["small"] and seconds["large"]:
            ratios.append(seconds["large"] / seconds["small"])
            table[name][RATIO_COLUMN] = round(ratios[-1], 2)
    mean_ratio = round(geometric_mean(ratios), 2) if ratios else ""
    return table | {"geometric mean": dict.fromkeys(SIZES, "") | {RATIO_COLUMN: mean_ratio}}
