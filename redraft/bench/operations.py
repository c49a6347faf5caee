"""`bench operations`: recolors, moves, resizes, swaps and copies objects, for visual review."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import redraft
from redraft.bench.cache import load_or_compute
from redraft.bench.contact_sheet import write_contact_sheet
from redraft.bench.datasets.claims import Half
from redraft.bench.datasets.edit_cases import EditCase, read_edit_cases
from redraft.runs.storage import open_run
from redraft.scene.commands import UnparsedInstructionError
from redraft.schema import FrozenModel
from redraft.settings import load_settings


class OperationResult(FrozenModel):
    operation: str
    is_met: bool  # With a changed image: an object may have the requested color already.
    run: str  # Empty if the instruction was not parsed.


def bench_operations(
    directory: Path,
    half: Half,
    stride: int,
    only_reusable: bool,
    progress: Callable[[str], None],
    **settings: Any,
) -> dict[str, float]:
    """Run on one image in `stride`, and write the `met` edits to sheet.png in `out`.

    Results are cached in `out`, so a rerun resumes.
    """
    cases, config = read_edit_cases(directory, half, only_reusable), load_settings(**settings)
    images = set(sorted({case.image for case in cases})[::stride])
    cases, rows = [case for case in cases if case.image in images], []
    for number, case in enumerate(cases, start=1):
        path = (directory / case.image).resolve()
        key, run = ["operations", str(path), case], partial(_run_case, path, case, settings)
        rows.append(load_or_compute(OperationResult, config, key, run))
        progress(f"{number}/{len(cases)} {path.name} {case.instruction}")
    met_runs = [open_run(config.out / row.run) for row in rows if row.is_met]
    write_contact_sheet(met_runs, config.out / "sheet.png", 320, 3)
    metrics: dict[str, float] = {}
    for operation in dict.fromkeys(row.operation for row in rows):
        flags = [row.is_met for row in rows if row.operation == operation]
        metrics |= {f"{operation}: tried": len(flags), f"{operation}: met": sum(flags)}
    return metrics


def _run_case(path: Path, case: EditCase, settings: dict[str, Any]) -> OperationResult:
    try:
        result = redraft.edit(path, case.instruction, target=case.target_xy, **settings)
    except UnparsedInstructionError:
        return OperationResult(operation=case.operation, is_met=False, run="")
    return OperationResult(
        operation=case.operation,
        is_met=result.status == "met" and result.changed is not None,
        run=result.run_dir.name,
    )
