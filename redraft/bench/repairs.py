"""`bench repairs`: how often `fix` edits for a true claim, and how often it repairs a false one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import redraft
from redraft.bench.cache import load_or_compute
from redraft.bench.contact_sheet import write_contact_sheet
from redraft.bench.datasets.claims import Half, compute_rate, read_claims
from redraft.bench.graders.detr import DetrGrader
from redraft.imaging.io import load_image
from redraft.runs.storage import open_run
from redraft.schema import FrozenModel
from redraft.settings import load_settings

CAUTION_VALUES = [0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.98, 0.995]


class RepairResult(FrozenModel):
    true: bool
    counted: bool = True
    changed: bool = False
    ends_true: bool = False
    met: bool = False  # By the loop's own verdict.
    sureness: float = 0  # The probability that the claim is false, before any edit.
    run: str = ""


def bench_repairs(
    directory: Path, half: Half, stride: int, progress: Callable[[str], None], **settings: Any
) -> dict[str, float]:
    """Run on one image in `stride`. Graded claims are cached in `out`, so a rerun resumes."""
    claims, config = read_claims(directory, half), load_settings(**settings)
    images = list(dict.fromkeys(claim["image"] for claim in claims))[::stride]
    claims = [claim for claim in claims if claim["image"] in images]
    grader, rows = DetrGrader(), []
    for number, claim in enumerate(claims, start=1):
        path = (directory / claim["image"]).resolve()
        grade = partial(_grade_repair, path, claim, grader, settings)
        rows.append(
            load_or_compute(RepairResult, config, ["repairs", str(path), claim["prompt"]], grade)
        )
        progress(f"{number}/{len(claims)} {path.name} {claim['prompt']}")

    counted = [row for row in rows if row.counted]
    plot_trade_off(counted, config.caution, config.out / "trade-off.png")
    if edited := [open_run(config.out / row.run) for row in counted if row.changed]:
        write_contact_sheet(edited, config.out / "sheet.png", image_side=256, column_count=3)
    change_rate, repair_rate = compute_rates(counted, config.caution)
    return {
        "claims": len(rows),
        "true claims counted": sum(row.true for row in counted),
        "false claims counted": sum(not row.true for row in counted),
        "true claims changed": change_rate,
        "false claims repaired": repair_rate,
        "false claims changed": compute_rate(row.changed for row in counted if not row.true),
        "edited and met, but false": compute_rate(
            not row.ends_true for row in counted if row.changed and row.met
        ),
    }


def _grade_repair(
    path: Path, claim: dict[str, Any], grader: DetrGrader, settings: dict[str, Any]
) -> RepairResult:
    """Grade `fix` on `claim`, which counts only if the grader confirms its label beforehand."""
    spec = redraft.parse(claim["prompt"], **settings)
    if grader.is_satisfied(load_image(path).opaque_rgb, spec) != claim["true"]:
        return RepairResult(true=claim["true"], counted=False)
    result = redraft.fix(path, claim["prompt"], **settings)
    return RepairResult(
        true=claim["true"],
        changed=result.changed is not None,
        ends_true=grader.is_satisfied(load_image(result.image).opaque_rgb, spec),
        met=result.status == "met",
        sureness=1 - min((finding.chance for finding in result.first.findings), default=1),
        run=result.run_dir.name,
    )


def compute_rates(rows: list[RepairResult], caution: float) -> tuple[float, float]:
    """Return the rates of changed true claims and of repaired false claims at `caution`.

    A `caution` above the run's skips the lower-confidence violations and affects no other.
    """
    return (
        compute_rate(row.changed and row.sureness >= caution for row in rows if row.true),
        compute_rate(row.ends_true and row.sureness >= caution for row in rows if not row.true),
    )


def plot_trade_off(rows: list[RepairResult], min_caution: float, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    points = {
        caution: compute_rates(rows, caution)
        for caution in CAUTION_VALUES
        if caution >= min_caution
    }
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*points.values(), strict=True), marker="o")
    for point, caution in {point: caution for caution, point in points.items()}.items():
        axes.annotate(f" {caution}", point, fontsize=8, va="top")
    axes.margins(0.1)
    axes.set(xlabel="True claims with any pixel changed", ylabel="False claims that come out true")
    axes.set(title="fix, at each setting of caution", xlim=(-0.002, None), ylim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=1))
    figure.savefig(path, dpi=110)
