"""Ranks images by their findings, and scores them."""

from math import prod
from statistics import fmean
from typing import NamedTuple

from PIL.Image import Image
from scipy.special import expit

from redraft.scene.findings import PRIOR_PROBABILITY, Finding
from redraft.tools.roles import QualityScorer, Scorer
from redraft.tools.verification.scorer_evidence import compute_log_odds

MIN_RANK_KEY = (-2, 0)  # Of an image that must lose to every other.
PENALTY_THRESHOLD = 0.3
# The first is below the second, so a clear violation loses to every `met` image.
MIN_PENALTY_FACTOR = 0.25
MIN_APPEARANCE_FACTOR = 0.4
MEAN_WEIGHT = 0.3


class Appearance(NamedTuple):
    similarity: float  # The scorer's logit for the whole image and the whole prompt.
    quality: float  # Log odds that do not depend on the prompt. 0 if the scorer has none.


def has_unmet_side_effect(findings: list[Finding]) -> bool:
    """Return whether an edit changed an object that its plan did not name."""
    return any(finding.kind == "side_effect" and finding.status == "unmet" for finding in findings)


def compute_rank_key(findings: list[Finding]) -> tuple[int, int]:
    """Return a sort key, higher for a better image: most `met` findings, then fewest `unmet`."""
    if has_unmet_side_effect(findings):
        return MIN_RANK_KEY
    statuses = [finding.status for finding in findings]
    # A blank image meets every absence requirement, and must still lose to any other image.
    is_blank = any(finding.kind == "frame" for finding in findings)
    return -1 if is_blank else statuses.count("met"), -statuses.count("unmet")


def measure_appearance(scorer: Scorer, image: Image, prompt: str) -> Appearance:
    similarity = float(scorer.score_texts([image], [prompt])[0, 0])
    quality = scorer.score_quality(image) if isinstance(scorer, QualityScorer) else None
    return Appearance(similarity, quality or 0.0)


def compute_score(findings: list[Finding], appearance: Appearance | None = None) -> float:
    """Return how well an image matches its prompt, from 0 to 1.

    It is the product of three factors: the appearance, the mean probability of the findings, and a
    penalty for each finding that is probably violated.
    """
    probabilities = [finding.chance for finding in findings] or [PRIOR_PROBABILITY]
    penalty = prod(
        MIN_PENALTY_FACTOR + (1 - MIN_PENALTY_FACTOR) * min(each.chance / PENALTY_THRESHOLD, 1) ** 2
        for each in findings
        # The similarity covers open claims already, and orders them better than their findings.
        if appearance is None or each.kind != "open"
    )
    if appearance is None:
        return round(penalty * (1 + fmean(probabilities)) / 2, 6)
    preference = float(expit(compute_log_odds("appearance", appearance._asdict())))
    appearance_factor = MIN_APPEARANCE_FACTOR + (1 - MIN_APPEARANCE_FACTOR) * preference
    mean_factor = 1 - MEAN_WEIGHT * (1 - fmean(probabilities))
    return round(appearance_factor * mean_factor * penalty, 6)
