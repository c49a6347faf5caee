"""Materials and states, which the scorer compares with distractors on a crop of each object."""

from dataclasses import replace

from PIL.Image import Image
from scipy.special import expit

from redraft.scene.distractors import get_distractor_attributes
from redraft.tools.verification.object_detection import list_required_attributes
from redraft.tools.verification.protocol import VerificationContext, Verifier
from redraft.tools.verification.scorer_evidence import (
    MAX_CROPS,
    MAX_LOG_ODDS,
    MIN_LOG_ODDS,
    compare_texts,
    crop_object,
    format_caption,
    is_flat_graphic,
)

MARGIN_TEMPERATURE = 1.2  # Logits per unit of log odds.
MIN_MARGIN = 0.5  # A smaller lead of either text is no evidence.


class ScorerAttributeVerifier(Verifier):
    name = "scorer_attributes"

    def is_applicable(self, context: VerificationContext) -> bool:
        return context.scorer is not None

    def refine_layout(self, context: VerificationContext) -> VerificationContext:
        names_by_noun = {
            noun: [
                n
                for n in list_required_attributes(context.spec, noun)
                if get_distractor_attributes(n)
            ]
            for noun in dict.fromkeys(each.noun for each in context.layout.likely)
        }
        candidates = [each for each in context.layout.likely if names_by_noun[each.noun]]
        crops = {
            scene_object.id: crop
            for scene_object in sorted(candidates, key=lambda each: -each.score)[:MAX_CROPS]
            if not is_flat_graphic(crop := crop_object(context.image, scene_object.box))
        }
        for noun, names in names_by_noun.items():
            for name in names:
                context = _score_attribute(context, crops, noun, name)
        return context


def _score_attribute(
    context: VerificationContext, crops: dict[int, Image], noun: str, name: str
) -> VerificationContext:
    """Set the attribute `name` of each object of `noun` that has a crop. `crops` are by id."""
    assert context.scorer
    layout, observations = context.layout, dict(context.observations)
    verified_attributes = set(context.verified_attributes)
    objects = [each for each in layout.things if each.noun == noun and each.id in crops]
    distractor_texts = {
        distractor: format_caption(f"{distractor} {noun}")
        for distractor in get_distractor_attributes(name)
    }
    comparisons = compare_texts(
        context.scorer,
        [crops[each.id] for each in objects],
        format_caption(f"{name} {noun}"),
        distractor_texts,
    )
    for scene_object, comparison in zip(objects, comparisons, strict=True):
        if abs(comparison.margin) < MIN_MARGIN:
            continue
        log_odds = min(max(comparison.margin / MARGIN_TEMPERATURE, MIN_LOG_ODDS), MAX_LOG_ODDS)
        attributes = scene_object.attributes | {name: round(float(expit(log_odds)), 3)}
        layout = layout.upsert_object(scene_object.replace_fields(attributes=attributes))
        verified_attributes.add((scene_object.id, name))
        if comparison.margin < 0:
            observations[noun] = (
                f"To the scorer, {noun} #{scene_object.id} looks more {comparison.best_distractor} "
                f"than {name}."
            )
    return replace(
        context,
        layout=layout,
        observations=observations,
        verified_attributes=frozenset(verified_attributes),
    )
