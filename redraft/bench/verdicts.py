"""`bench verdicts`: the error rate of `check` on labeled claims, against SLD's detection method."""

from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import redraft
from redraft.bench.datasets.claims import Half, compute_rate, read_claims
from redraft.bench.graders.sld_baseline import is_accepted_by_sld
from redraft.imaging.io import load_image
from redraft.settings import load_settings
from redraft.tools.detection.owl import Owl
from redraft.tools.registry import create_backends
from redraft.tools.roles import Loadable


def bench_verdicts(
    directory: Path, half: Half, progress: Callable[[str], None], **settings: Any
) -> dict[str, float]:
    claims = read_claims(directory, half)
    detector = create_backends(load_settings(**settings), is_user_image=True).detector
    backend = detector.load_model() if isinstance(detector, Loadable) else None
    statuses, sld_statuses, first_seconds, checked_paths = [], [], [], set()
    for number, claim in enumerate(claims, start=1):
        path = directory / claim["image"]
        with TemporaryDirectory() as output_directory:
            result = redraft.check(
                path, claim["prompt"], progress=None, **settings | {"out": output_directory}
            )
        statuses.append(result.status)
        if isinstance(backend, Owl):
            is_accepted = is_accepted_by_sld(backend, load_image(path).opaque_rgb, result.spec)
            sld_statuses.append("met" if is_accepted else "unmet")
        if path not in checked_paths:
            checked_paths.add(path)
            first_seconds.append(result.cost.seconds)
        progress(f"{number}/{len(claims)} {path.name} {claim['prompt']}: {result.status}")

    labels = [claim["true"] for claim in claims]
    metrics = {"claims": len(claims), **_compute_metrics(statuses, labels)}
    metrics["median seconds on a new image"] = median(first_seconds or [0])
    return metrics | (
        {f"SLD {name}": value for name, value in _compute_metrics(sld_statuses, labels).items()}
        if sld_statuses
        else {}
    )


def _compute_metrics(statuses: list[Any], labels: list[bool]) -> dict[str, float]:
    pairs = list(zip(statuses, labels, strict=True))
    return {
        "decided": compute_rate(status != "uncertain" for status in statuses),
        "wrong": compute_rate(
            status == ("unmet" if is_true else "met") for status, is_true in pairs
        ),
        "false claims accepted": compute_rate(
            status == "met" for status, is_true in pairs if not is_true
        ),
        "true claims rejected": compute_rate(
            status == "unmet" for status, is_true in pairs if is_true
        ),
    }
