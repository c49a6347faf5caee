"""Queries a judge, and converts its documented answer 0.5 to an explicit abstention."""

from collections.abc import Iterable
from itertools import batched
from typing import NamedTuple

from PIL.Image import Image
from scipy.special import expit, logit

from redraft.scene.findings import PRIOR_PROBABILITY
from redraft.tools.meter import check_limits
from redraft.tools.roles import Judge, Question

MAX_QUESTIONS_PER_CALL = 32
MIN_FUSED_PROBABILITY = 0.03  # With the maximum, bounds the effect of one answer on a score.
MAX_FUSED_PROBABILITY = 0.97


class JudgeAnswer(NamedTuple):
    probability: float  # Of yes.
    is_abstention: bool  # The judge cannot tell.

    def fuse_with_score(self, score: float, weight: float = 1.0) -> float:
        """Add `weight` times the log odds of this answer to those of the detector's `score`."""
        clipped = min(max(self.probability, MIN_FUSED_PROBABILITY), MAX_FUSED_PROBABILITY)
        return float(expit(logit(score) + weight * logit(clipped)))


def ask_judge(judge: Judge, image: Image, questions: Iterable[Question]) -> list[JudgeAnswer]:
    """Return one answer for each question. With no `questions`, `judge` is not called."""
    probabilities: list[float] = []
    for batch in batched(questions, MAX_QUESTIONS_PER_CALL, strict=False):
        if probabilities:
            check_limits()
        probabilities += judge.ask(image, list(batch))
    return [JudgeAnswer(p, round(p, 3) == PRIOR_PROBABILITY) for p in probabilities]
