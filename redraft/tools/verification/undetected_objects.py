"""Asks the whole image about each noun that has no confident box."""

from dataclasses import replace

from scipy.special import expit, logit

from redraft.imaging.foreground import find_undetected_objects
from redraft.scene.counting import compute_count_probability, compute_range_probability
from redraft.scene.distractors import BOXABLE_NOUNS
from redraft.scene.findings import PRIOR_PROBABILITY, classify_probability
from redraft.scene.inflection import add_article, pluralize
from redraft.scene.layout import Layout
from redraft.scene.presence import Presence
from redraft.tools.roles import Question
from redraft.tools.verification.judge_answers import JudgeAnswer
from redraft.tools.verification.judge_objects import get_erased_nouns
from redraft.tools.verification.protocol import Answers, Questions, VerificationContext, Verifier
from redraft.tools.verification.scorer_evidence import (
    Comparison,
    Features,
    compare_nouns,
    compute_log_odds,
    is_flat_graphic,
)

MIN_BOX_PROBABILITY = 0.02
MAX_BOX_PROBABILITY = 0.98
# Replaces a lower probability from the boxes of a noun that the detector may be unable to box.
UNBOXABLE_PRIOR = 0.35
MARGIN_RANGE = (-8, 0)
MAX_SCORER_LOG_ODDS = 3.5  # So that the scorer alone never makes a boxable noun `met`.
MAX_JUDGED_NOUNS = 6


class UndetectedObjectVerifier(Verifier):
    name = "undetected_objects"

    def is_applicable(self, context: VerificationContext) -> bool:
        # On a generator's uniform background, the detector boxes every foreground region.
        return not context.is_instruction and not context.backends.has_uniform_background

    def create_questions(self, context: VerificationContext) -> Questions:
        nouns = [noun for noun in _list_undetected_nouns(context) if not _is_boxable(noun, context)]
        return {noun: Question(add_article(noun)) for noun in nouns[:MAX_JUDGED_NOUNS]}

    def apply_answers(self, context: VerificationContext, answers: Answers) -> VerificationContext:
        presences = {
            noun: presence
            for noun in _list_undetected_nouns(context)
            if (presence := _estimate_presence(noun, answers.get(noun), context))
        }
        return replace(context, presences=presences)


def extract_presence_features(box_probability: float, comparison: Comparison) -> Features:
    clipped = min(max(box_probability, MIN_BOX_PROBABILITY), MAX_BOX_PROBABILITY)
    margin = min(max(comparison.margin, MARGIN_RANGE[0]), MARGIN_RANGE[1])
    return {"detector": logit(clipped), "margin": margin, "contrast": comparison.contrast}


def _list_undetected_nouns(context: VerificationContext) -> list[str]:
    excluded = {each.noun for each in context.layout.likely} | get_erased_nouns(context)
    return list(dict.fromkeys(r.noun for r in context.spec.objects if r.noun not in excluded))


def _is_boxable(noun: str, context: VerificationContext) -> bool:
    previous_objects = context.source.layout.likely if context.source else []
    return noun in BOXABLE_NOUNS or any(each.noun == noun for each in previous_objects)


def compute_box_probability(noun: str, layout: Layout) -> float:
    if distribution := layout.counts.get(noun):
        probability = compute_range_probability(distribution, 1)
    else:
        scores = [each.score for each in layout.things if each.noun == noun]
        probability = compute_count_probability(scores, 1)
    return min(probability, MAX_BOX_PROBABILITY)


def _estimate_presence(
    noun: str, answer: JudgeAnswer | None, context: VerificationContext
) -> Presence | None:
    """Return None if the boxes alone decide whether `noun` is present."""
    image, layout = context.image, context.layout
    box_probability, is_boxable = compute_box_probability(noun, layout), _is_boxable(noun, context)
    if is_boxable and noun in layout.counts:  # The judge has already looked at the whole image.
        return None
    probability = box_probability if is_boxable else max(box_probability, UNBOXABLE_PRIOR)
    is_flat, sources = is_flat_graphic(image), []
    max_probability = max(box_probability, PRIOR_PROBABILITY)
    if context.scorer and not is_flat:
        (comparison,) = compare_nouns(context.scorer, [image], [noun])
        features = extract_presence_features(probability, comparison)
        max_log_odds = features["detector"] + MAX_SCORER_LOG_ODDS
        probability = float(expit(min(compute_log_odds("presence", features), max_log_odds)))
        sources.append("the scorer")
        # A judge infers objects from the scene, so its yes alone never makes a finding `met`.
        max_probability = 1 if probability > PRIOR_PROBABILITY else max_probability
    if answer and not answer.is_abstention:
        probability = min(answer.fuse_with_score(probability), max_probability)
        sources.append("the judge")
    if not sources:
        boxes = [*(each.box for each in layout.likely), *layout.obstacles]
        if is_boxable or (is_flat and not find_undetected_objects(image, boxes)):
            return None
    return Presence(probability, box_probability, _describe_presence(noun, probability, sources))


def _describe_presence(noun: str, probability: float, sources: list[str]) -> str:
    summary = f"The detector has no clear box of {add_article(noun)}"
    if not sources:
        return f"{summary}, which it may not recognize, and no other model looked for one."
    if classify_probability(probability) == "met":
        outcome = "shows one"
    elif classify_probability(1 - probability) == "met":
        outcome = f"shows no {pluralize(noun)}"
    else:
        outcome = f"has a {probability:.0%} chance of showing one"
    return f"{summary}. According to {' and '.join(sources)}, the image {outcome}."
