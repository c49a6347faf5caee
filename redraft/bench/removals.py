"""`bench removals`: removes objects selected by a point, and grades with COCO's outlines."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

import redraft
from redraft.bench.cache import load_or_compute
from redraft.bench.contact_sheet import write_contact_sheet
from redraft.bench.datasets.claims import Half, compute_rate
from redraft.bench.datasets.coco import CocoObject, find_innermost_point, read_coco_objects
from redraft.errors import InputError
from redraft.runs.storage import open_run
from redraft.schema import FrozenModel
from redraft.settings import load_settings

SUPERCATEGORIES = ("animal", "vehicle", "outdoor")
MIN_AREA_FRACTION = 0.015
MAX_AREA_FRACTION = 0.15
MAX_UNTOUCHED_FRACTION = 0.01


class RemovalResult(FrozenModel):
    is_met: bool
    untouched_fraction: float  # Of the pixels inside COCO's outline.
    cpu_seconds: float
    run: str


def bench_removals(
    directory: Path, half: Half, stride: int, progress: Callable[[str], None], **settings: Any
) -> dict[str, float]:
    """Run on one object in `stride`. Results are cached in `out`, so a rerun resumes."""
    objects, config, rows = select_objects(directory, half)[::stride], load_settings(**settings), []
    for number, coco_object in enumerate(objects, start=1):
        path = (directory / coco_object.image).resolve()
        grade = partial(_grade_removal, path, coco_object, settings)
        rows.append(
            load_or_compute(RemovalResult, config, ["removals", str(path), coco_object.id], grade)
        )
        progress(f"{number}/{len(objects)} {path.name} {coco_object.noun}")
    write_contact_sheet(
        [open_run(config.out / row.run) for row in rows], config.out / "sheet.png", 320, 3
    )
    met_rows = [row for row in rows if row.is_met]
    return {
        "removals": len(rows),
        "met": len(met_rows) / len(rows),
        "met, with over 1% of the outline untouched": compute_rate(
            row.untouched_fraction > MAX_UNTOUCHED_FRACTION for row in met_rows
        ),
        "median CPU seconds": median(row.cpu_seconds for row in met_rows or rows),
    }


def select_objects(directory: Path, half: Half) -> list[CocoObject]:
    objects = [
        coco_object
        for coco_object in read_coco_objects(directory, half)
        if coco_object.supercategory in SUPERCATEGORIES
        if MIN_AREA_FRACTION <= coco_object.area_fraction <= MAX_AREA_FRACTION
    ]
    if not objects:
        raise InputError(
            f"half={half} of {directory} has no object of {', '.join(SUPERCATEGORIES)} that covers "
            f"{MIN_AREA_FRACTION:.1%} to {MAX_AREA_FRACTION:.0%} of its image."
        )
    return objects


def _grade_removal(path: Path, coco_object: CocoObject, settings: dict[str, Any]) -> RemovalResult:
    mask, start_seconds = coco_object.draw_mask(), time.process_time()
    result = redraft.edit(
        path, f"remove the {coco_object.noun}", target=find_innermost_point(mask), **settings
    )
    cpu_seconds, untouched_fraction = time.process_time() - start_seconds, 1.0
    if result.changed:
        with Image.open(result.changed) as changed:
            untouched_fraction = 1 - float(np.asarray(changed, bool)[mask].mean())
    return RemovalResult(
        is_met=result.status == "met",
        untouched_fraction=untouched_fraction,
        cpu_seconds=cpu_seconds,
        run=result.run_dir.name,
    )
