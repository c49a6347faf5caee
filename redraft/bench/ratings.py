"""`bench ratings`: the agreement of `check`'s status and score with people's ratings."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import redraft
from redraft.bench.datasets.claims import Half, compute_rate
from redraft.bench.datasets.ratings import (
    MAX_POOR_RATING,
    MIN_GOOD_RATING,
    list_ordered_pairs,
    read_ratings,
)
from redraft.imaging.io import load_image
from redraft.settings import load_settings
from redraft.tools.registry import create_backends
from redraft.tools.verification.score import compute_score, measure_appearance


def bench_ratings(
    directory: Path, half: Half, every: int, progress: Callable[[str], None], **settings: Any
) -> dict[str, float]:
    images = read_ratings(directory, half, every)
    scorer = create_backends(load_settings(**settings), is_user_image=True).scorer
    good_statuses, poor_statuses, scores = [], [], defaultdict(list)
    for number, (prompt, path, rating) in enumerate(images, start=1):
        with TemporaryDirectory() as output_directory:
            result = redraft.check(
                path, prompt, progress=None, **settings | {"out": output_directory}
            )
        if rating >= MIN_GOOD_RATING:
            good_statuses.append(result.status)
        elif rating < MAX_POOR_RATING:
            poor_statuses.append(result.status)
        scores["score"].append(result.score)
        scores["findings alone"].append(compute_score(result.findings))
        if scorer:
            appearance = measure_appearance(scorer, load_image(path).opaque_rgb, prompt)
            scores["similarity alone"].append(appearance.similarity)
            scores["quality alone (prompt-blind)"].append(appearance.quality)
        progress(f"{number}/{len(images)} {path.name} {rating:.1f}: {result.status} {result.score}")

    metrics: dict[str, float] = {}
    for name, statuses in (("rated well", good_statuses), ("rated poorly", poor_statuses)):
        metrics[name] = len(statuses)
        for expected in ("met", "unmet"):
            metrics[f"{name}, {expected}"] = compute_rate(each == expected for each in statuses)
    pairs = list_ordered_pairs(images)
    metrics["pairs"] = len(pairs)
    for name, values in scores.items() if pairs else ():
        # A tie counts as half.
        signs = [np.sign(values[better] - values[worse]) for better, worse in pairs]
        metrics[f"pairs ordered by {name}"] = float(1 + np.mean(signs)) / 2
    return metrics
