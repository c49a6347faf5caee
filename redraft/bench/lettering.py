"""`bench lettering`: the verdicts of `check` on images with right and wrong written text."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import redraft
from redraft.bench.datasets.claims import Half, compute_rate, read_claims
from redraft.scene.findings import aggregate_status


def read_lettering_claims(directory: Path, half: Half) -> list[dict[str, Any]]:
    """Return the claims of `half`. Images with the same requested `text` are in one half.

    Texts with and without a correct image are split separately, since correct images are rare.
    """
    claims = read_claims(directory, "all")
    true_texts = {claim["image"]: claim["text"] for claim in claims if claim["true"]}
    text_by_image = {claim["image"]: claim["text"] for claim in claims} | true_texts
    start, step = {"all": (0, 1), "tune": (0, 2), "test": (1, 2)}[half]
    positive_texts = set(true_texts.values())
    selected_texts = {
        text
        for texts in (positive_texts, set(text_by_image.values()) - positive_texts)
        for text in sorted(texts, key=lambda text: sha256(text.encode()).digest())[start::step]
    }
    return [claim for claim in claims if text_by_image[claim["image"]] in selected_texts]


def bench_lettering(
    directory: Path, half: Half, progress: Callable[[str], None], **settings: Any
) -> dict[str, float]:
    claims, rows = read_lettering_claims(directory, half), []
    for number, claim in enumerate(claims, start=1):
        path = directory / claim["image"]
        with TemporaryDirectory() as output_directory:
            result = redraft.check(
                path, claim["prompt"], progress=None, **settings | {"out": output_directory}
            )
        text_status = aggregate_status([each for each in result.findings if each.kind == "text"])
        rows.append((claim["true"], {"text finding": text_status, "result": result.status}))
        progress(f"{number}/{len(claims)} {path.name} {claim['text']}: {text_status}")
    metrics: dict[str, float] = {}
    for label, is_right in (("right", True), ("wrong", False)):
        statuses = [status for is_true, status in rows if is_true == is_right]
        metrics[f"{label} texts"] = len(statuses)
        for level in ("text finding", "result"):
            for status in ("met", "unmet"):
                rate = compute_rate(each[level] == status for each in statuses)
                metrics[f"{label} texts, {level} {status}"] = rate
    return metrics
