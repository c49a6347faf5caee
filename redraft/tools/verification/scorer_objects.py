"""The scorer's second opinion on boxes: each crop is compared with distractor nouns."""

from dataclasses import replace

from scipy.special import expit, logit

from redraft.scene.checks import check_layout
from redraft.scene.distractors import ANIMAL_NOUNS, get_lookalikes
from redraft.scene.inflection import add_article
from redraft.scene.layout import MAX_FUSED_SCORE, Layout, SceneObject
from redraft.scene.score_fusion import UNDETECTED_SCORE
from redraft.tools.meter import check_limits
from redraft.tools.verification.judge_objects import is_duplicate
from redraft.tools.verification.object_detection import initialize_attributes
from redraft.tools.verification.protocol import VerificationContext, Verifier
from redraft.tools.verification.scorer_evidence import (
    MAX_CROPS,
    Comparison,
    Features,
    compare_nouns,
    compute_log_odds,
    crop_object,
    is_flat_graphic,
)

AMBIGUOUS_SCORE_RANGE = (0.1, 0.9)  # Of the boxes on which the calibration is fitted.
AMBIGUOUS_PROBABILITY_RANGE = (0.1, 0.85)
MARGIN_RANGE = (-8, 4)
# In the whole image, a lookalike within this many logits of a noun disputes the noun's boxes.
MAX_DISPUTE_MARGIN = 3.5
# On a crop, a lookalike that leads the noun by this many logits replaces the detector's label.
MIN_RELABEL_MARGIN = 4
MIN_RELABEL_CONTRAST = 8
RELABELED_SCORE = 0.9
SAME_OBJECT_IOU = 0.5


class ScorerObjectVerifier(Verifier):
    name = "scorer_objects"

    def is_applicable(self, context: VerificationContext) -> bool:
        is_enabled = context.scorer is not None and not context.is_instruction
        return is_enabled and not is_flat_graphic(context.image)

    def refine_layout(self, context: VerificationContext) -> VerificationContext:
        context = _relabel_animal_obstacles(context)
        assert context.scorer
        ambiguous = _find_ambiguous_objects(context)
        candidates = [*_find_disputed_objects(context), *ambiguous]
        objects = list({each.id: each for each in candidates}.values())[:MAX_CROPS]
        crops = [crop_object(context.image, each.box) for each in objects]
        comparisons = compare_nouns(context.scorer, crops, [each.noun for each in objects])
        for scene_object, comparison in zip(objects, comparisons, strict=True):
            if scene_object not in context.layout.things:  # Replaced by a relabeled object.
                continue
            if _is_mislabeled(scene_object, comparison):
                context = _relabel_object(context, scene_object, comparison.best_distractor)
            elif scene_object in ambiguous:
                features = extract_box_features(scene_object.score, comparison)
                score = round(
                    min(float(expit(compute_log_odds("box", features))), MAX_FUSED_SCORE), 3
                )
                layout = context.layout.upsert_object(scene_object.replace_fields(score=score))
                context = replace(context, layout=layout)
        return context


def extract_box_features(score: float, comparison: Comparison) -> Features:
    margin = min(max(comparison.margin, MARGIN_RANGE[0]), MARGIN_RANGE[1])
    return {"detector": logit(score), "margin": margin, "contrast": comparison.contrast}


def _find_ambiguous_objects(context: VerificationContext) -> list[SceneObject]:
    """Return the objects whose scores could change a status, the most ambiguous first."""
    objects = [
        scene_object
        for finding in check_layout(context.spec, context.layout, check_limits=check_limits)
        if AMBIGUOUS_PROBABILITY_RANGE[0] < finding.chance < AMBIGUOUS_PROBABILITY_RANGE[1]
        for scene_object in finding.things
        if scene_object.score < AMBIGUOUS_SCORE_RANGE[1]
        # The crop of a duplicate box, or of a part of an object, also shows the noun.
        if not is_duplicate(scene_object, context.layout)
    ]
    return sorted(objects, key=lambda each: abs(each.score - 0.5))


def _find_disputed_objects(context: VerificationContext) -> list[SceneObject]:
    """Return the confident objects whose lookalike the whole image shows, but no box does."""
    assert context.scorer
    detected_nouns = dict.fromkeys(each.noun for each in context.layout.likely)
    nouns = [noun for noun in detected_nouns if get_lookalikes(noun)]
    comparisons = compare_nouns(context.scorer, [context.image] * len(nouns), nouns)
    disputed_nouns = {
        noun
        for noun, comparison in zip(nouns, comparisons, strict=True)
        for distractor in get_lookalikes(noun)
        if distractor not in detected_nouns
        if comparison.logit - comparison.distractor_logits[distractor] < MAX_DISPUTE_MARGIN
    }
    return [each for each in context.layout.likely if each.noun in disputed_nouns]


def _relabel_animal_obstacles(context: VerificationContext) -> VerificationContext:
    """Look for each undetected animal of the spec among the animate obstacles."""
    assert context.scorer
    layout, image = context.layout, context.image
    nouns = {each.noun for each in context.spec.objects} - {each.noun for each in layout.likely}
    for noun in sorted(nouns.intersection(ANIMAL_NOUNS)) if layout.people else ():
        if compare_nouns(context.scorer, [image], [noun])[0].margin < -MAX_DISPUTE_MARGIN:
            continue
        boxes = layout.people[:MAX_CROPS]
        crops = [crop_object(image, box) for box in boxes]
        comparisons = compare_nouns(context.scorer, crops, [noun] * len(crops))
        for box, comparison in zip(boxes, comparisons, strict=True):
            if (
                comparison.margin >= MIN_RELABEL_MARGIN
                and comparison.contrast >= MIN_RELABEL_CONTRAST
            ):
                layout = layout.replace_fields(
                    obstacles=[other for other in layout.obstacles if other != box],
                    people=[other for other in layout.people if other != box],
                )
                layout = _add_object(
                    layout, SceneObject(id=layout.next_id, noun=noun, box=box), context
                )
    return replace(context, layout=layout)


def _add_object(layout: Layout, scene_object: SceneObject, context: VerificationContext) -> Layout:
    """Add the relabeled `scene_object`, replacing any box of its noun on the same object."""
    for other in layout.things:
        is_same_object = other.box.compute_iou(scene_object.box) > SAME_OBJECT_IOU
        if other.noun == scene_object.noun and is_same_object:
            layout = layout.remove_object(other)
    relabeled = scene_object.replace_fields(score=RELABELED_SCORE)
    return layout.upsert_object(initialize_attributes(relabeled, context.image, context.spec))


def _is_mislabeled(scene_object: SceneObject, comparison: Comparison) -> bool:
    return (
        comparison.best_distractor in get_lookalikes(scene_object.noun)
        and -comparison.margin >= MIN_RELABEL_MARGIN
        and comparison.contrast - comparison.margin >= MIN_RELABEL_CONTRAST
    )


def _relabel_object(
    context: VerificationContext, scene_object: SceneObject, noun: str
) -> VerificationContext:
    """Make `scene_object` an object of `noun`, or an obstacle if `noun` is not in the spec."""
    box, layout = scene_object.box, context.layout.remove_object(scene_object)
    if not scene_object.is_confident:
        rejected = scene_object.replace_fields(score=UNDETECTED_SCORE)
        return replace(context, layout=layout.upsert_object(rejected))
    if any(requirement.noun == noun for requirement in context.spec.objects):
        layout = _add_object(layout, scene_object.replace_fields(noun=noun), context)
    else:
        is_animate = noun in ANIMAL_NOUNS
        layout = layout.replace_fields(
            obstacles=[*layout.obstacles, box], people=layout.people + [box] * is_animate
        )
    observation = (
        f"The object at {box} looks like {add_article(noun)}, not {add_article(scene_object.noun)}."
    )
    observations = {**context.observations, scene_object.noun: observation, noun: observation}
    return replace(context, layout=layout, observations=observations)
