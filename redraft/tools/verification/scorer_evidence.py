"""Turns the scorer's logits into features, and features into log odds by fitted weights."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL.Image import Image, Resampling

from redraft.imaging.foreground import has_uniform_background
from redraft.scene.box import Box
from redraft.scene.distractors import DISTRACTOR_NOUNS
from redraft.scene.inflection import add_article
from redraft.tools.roles import Scorer

CALIBRATION_PATH = Path(__file__).with_name("scorer_calibration.json")
CROP_SCALE = 1.15
MAX_CROPS = 8  # For each verifier and image.
# Limits on the evidence about an attribute or a claim.
MIN_LOG_ODDS = -3.5
MAX_LOG_ODDS = 1.7  # So that a judge's answer of up to 0.05 stays `unmet`.
MAX_FLAT_COLORS = 12  # At 16 levels for each channel.
MIN_FLAT_COLOR_FRACTION = 0.95  # Of the pixels.

type Head = Literal["box", "presence", "claim", "appearance"]
type Features = Mapping[str, float]


class Comparison(NamedTuple):
    """The logits of one image for a text and for its distractors."""

    logit: float
    distractor_logits: dict[str, float]  # In descending order.

    @property
    def best_distractor(self) -> str:
        return next(iter(self.distractor_logits))

    @property
    def margin(self) -> float:
        return self.logit - self.distractor_logits[self.best_distractor]

    @property
    def contrast(self) -> float:
        """The lead over a typical distractor, which cancels an image's offset on every text."""
        return self.logit - float(np.median(list(self.distractor_logits.values())))


def format_caption(phrase: str) -> str:
    return f"a photo of {add_article(phrase)}"


def _create_comparison(
    logit: float, distractor_logits: Mapping[str, float], skip: int = 0
) -> Comparison:
    """Sort `distractor_logits`, and drop the `skip` highest."""
    return Comparison(
        logit, dict(sorted(distractor_logits.items(), key=lambda pair: -pair[1])[skip:])
    )


def compare_texts(
    scorer: Scorer, images: list[Image], text: str, distractor_texts: Mapping[str, str]
) -> list[Comparison]:
    """Compare `text` with `distractor_texts`, which are by name, on each of `images`."""
    return [
        _create_comparison(logit, dict(zip(distractor_texts, others, strict=True)))
        for logit, *others in scorer.score_texts(
            images, [text, *distractor_texts.values()]
        ).tolist()
    ]


def compare_nouns(scorer: Scorer, images: list[Image], nouns: list[str]) -> list[Comparison]:
    """Compare each of `nouns` with the other `DISTRACTOR_NOUNS`, on the image at the same index."""
    names = list(dict.fromkeys([*DISTRACTOR_NOUNS, *nouns]))
    rows = scorer.score_texts(images, [format_caption(name) for name in names]).tolist()
    return [
        _create_comparison(
            row[names.index(noun)],
            {
                distractor: row[index]
                for index, distractor in enumerate(DISTRACTOR_NOUNS)
                if distractor != noun
            },
            # An unlisted noun's best distractor may be its hypernym, as "bird" is for "seagull".
            skip=int(noun not in DISTRACTOR_NOUNS),
        )
        for noun, row in zip(nouns, rows, strict=True)
    ]


def crop_object(image: Image, box: Box) -> Image:
    image_bounds = Box.of(0, 0, *image.size)
    return image.crop(box.scale_about_center(CROP_SCALE).clip_to(image_bounds).pixel_xyxy)


def is_flat_graphic(image: Image) -> bool:
    """Return whether `image` consists of a few flat colors. No calibration covers such images."""
    sample = np.asarray(image.resize((64, 64), Resampling.NEAREST)) // 16
    counts = np.sort(np.bincount((sample @ np.array([256, 16, 1])).ravel()))
    is_simple = counts[-MAX_FLAT_COLORS:].sum() >= MIN_FLAT_COLOR_FRACTION * counts.sum()
    return bool(is_simple) and has_uniform_background(image)


@cache
def _load_weights() -> dict[Head, dict[str, float]]:
    return json.loads(CALIBRATION_PATH.read_text())


def compute_log_odds(head: Head, features: Features) -> float:
    """Apply the linear model `head`, which training/calibrate_scorer.py fits."""
    weights = _load_weights()[head]
    return weights["bias"] + sum(weights[name] * value for name, value in features.items())
