"""Directories of generated images that people rated against their prompts."""

import json
from itertools import groupby, permutations
from pathlib import Path
from typing import NamedTuple

from redraft.bench.datasets.claims import Half, select_half
from redraft.errors import InputError

MIN_GOOD_RATING = 3.5
MAX_POOR_RATING = 2.5  # Exclusive.
MIN_PAIR_DIFFERENCE = 0.5


class RatedImage(NamedTuple):
    prompt: str
    path: Path
    rating: float  # From 0 to 5.


def read_ratings(directory: Path, half: Half, every: int = 1) -> list[RatedImage]:
    """Return the images of every `every`th prompt of `half`, sorted by prompt."""
    path = directory / "index.jsonl"
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        rows = [json.loads(line) for line in lines if line.strip()]
        images = sorted(
            RatedImage(row["prompt"], directory / row["image"], float(row["match"])) for row in rows
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Each line needs `image`, `prompt` and `match`."
        ) from error
    prompts = set(select_half((image.prompt for image in images), half)[::every])
    return [image for image in images if image.prompt in prompts]


def list_ordered_pairs(images: list[RatedImage]) -> list[tuple[int, int]]:
    """Return the (better, worse) indices of same-prompt images whose ratings clearly differ."""
    return [
        (better_index, worse_index)
        for _, group in groupby(enumerate(images), key=lambda pair: pair[1].prompt)
        for (better_index, better), (worse_index, worse) in permutations(group, 2)
        if better.rating - worse.rating >= MIN_PAIR_DIFFERENCE
    ]
