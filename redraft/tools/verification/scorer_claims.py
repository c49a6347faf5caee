"""The scorer's opinion on open claims, from the whole image."""

import re
from collections.abc import Mapping
from math import log
from typing import NamedTuple

from PIL.Image import Image

from redraft.scene.distractors import DISTRACTOR_NOUNS, DISTRACTOR_SCENES
from redraft.tools.roles import Scorer
from redraft.tools.verification.protocol import VerificationContext
from redraft.tools.verification.scorer_evidence import (
    MAX_LOG_ODDS,
    MIN_LOG_ODDS,
    Comparison,
    Features,
    compare_texts,
    compute_log_odds,
    format_caption,
    is_flat_graphic,
)

DISTRACTOR_CAPTIONS = {
    name: format_caption(name) for name in [*DISTRACTOR_NOUNS, *DISTRACTOR_SCENES]
}
MAX_WORD_COUNT = 8  # More words do not raise the logit of a true claim.
# The scorer matches the words of a text, and largely ignores negation, order and number.
_NEGATION = re.compile(r"\b(?:no|not|none|nothing|nobody|never|without|except|free of)\b|n't\b")
_ARRANGEMENT = re.compile(
    r"""\b(?:behind|front|under\b|underneath|beneath|below|above|over\b|top\b|left|right\b|between
    |beside|next\b|facing|than\b|upside|(?:two|three|four|five|six|seven|eight|nine|ten)\b)""",
    re.VERBOSE,
)


class ClaimOpinion(NamedTuple):
    log_odds: float
    is_sufficient: bool  # Whether it may make the claim `met` without a judge.
    alternative: str | None  # A scene that matches the image better than the claim's.


def compare_claim(scorer: Scorer, image: Image, claim: str) -> Comparison:
    return compare_texts(scorer, [image], claim, DISTRACTOR_CAPTIONS)[0]


def extract_claim_features(claim: str, comparison: Comparison) -> Features:
    word_count = min(len(claim.split()) or 1, MAX_WORD_COUNT)
    return {"contrast": comparison.contrast, "length": log(word_count)}


def score_claims(
    context: VerificationContext, claims: Mapping[str, str]
) -> dict[str, ClaimOpinion]:
    """Return an opinion for each of `claims` on which the scorer has evidence, by the same key."""
    if not (context.scorer and claims) or is_flat_graphic(context.image):
        return {}
    nouns, opinions = {requirement.noun for requirement in context.spec.objects}, {}
    for key, claim in claims.items():
        if _NEGATION.search(claim.lower()):
            continue
        comparison = compare_claim(context.scorer, context.image, claim)
        log_odds = compute_log_odds("claim", extract_claim_features(claim, comparison))
        if log_odds > 0 and _ARRANGEMENT.search(claim.lower()):
            continue
        opinions[key] = ClaimOpinion(
            min(max(log_odds, MIN_LOG_ODDS), MAX_LOG_ODDS),
            is_sufficient=not any(noun in claim for noun in nouns),
            alternative=_find_other_scene(claim, comparison) if log_odds < 0 else None,
        )
    return opinions


def _find_other_scene(claim: str, comparison: Comparison) -> str | None:
    scene = next(name for name in comparison.distractor_logits if name in DISTRACTOR_SCENES)
    is_other = scene not in claim and any(name in claim for name in DISTRACTOR_SCENES)
    return scene if is_other and comparison.distractor_logits[scene] > comparison.logit else None
