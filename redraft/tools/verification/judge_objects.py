"""The judge's second opinion on ambiguous counts and boxes."""

from dataclasses import replace

from redraft.scene.checks import MIN_DISPLAY_SCORE, check_layout
from redraft.scene.counting import MISS_PROBABILITY, fuse_count_likelihoods
from redraft.scene.inflection import add_article
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.requirement_keys import get_box_requirements
from redraft.scene.spec import ObjectRequirement, Spec
from redraft.tools.meter import check_limits
from redraft.tools.roles import CountingJudge, Question
from redraft.tools.verification.protocol import Answers, Questions, VerificationContext, Verifier

MAX_SECOND_OPINIONS = 2  # For counts, and again for boxes.
MAX_JUDGED_COUNT = 6  # A small judge is unreliable above it.
# A detector whose best box of a noun is weak misses more objects of that noun.
MIN_RELIABLE_SCORE = 0.9
AMBIGUITY_MISS_RATIO = 0.4
JUDGE_WEIGHT = 0.7


class JudgeObjectVerifier(Verifier):
    name = "judge_objects"

    def refine_layout(self, context: VerificationContext) -> VerificationContext:
        if not isinstance(context.judge, CountingJudge):
            return context
        layout, erased_nouns = context.layout, get_erased_nouns(context)
        # On a generator's uniform background, the detector boxes every foreground region.
        may_miss = not context.backends.has_uniform_background
        for noun in _find_nouns_to_count(context.spec, layout, may_miss):
            if noun in erased_nouns:
                continue
            if likelihoods := context.judge.count(context.image, noun):
                best_score = _get_best_score(noun, layout)
                ambiguity = min(best_score, 1 - best_score) if may_miss else 0
                miss_probability = MISS_PROBABILITY + AMBIGUITY_MISS_RATIO * ambiguity
                layout = fuse_count_likelihoods(layout, noun, likelihoods, miss_probability)
        return replace(context, layout=layout)

    def create_questions(self, context: VerificationContext) -> Questions:
        return {
            str(scene_object.id): Question(add_article(scene_object.noun), scene_object.box)
            for scene_object in _find_decisive_objects(context.spec, context.layout)
            if scene_object.noun not in get_erased_nouns(context)
        }

    def apply_answers(self, context: VerificationContext, answers: Answers) -> VerificationContext:
        layout = context.layout
        for scene_object in context.layout.things:
            if answer := answers.get(str(scene_object.id)):
                score = round(answer.fuse_with_score(scene_object.score, JUDGE_WEIGHT), 3)
                layout = layout.upsert_object(scene_object.replace_fields(score=score))
        return replace(context, layout=layout)


def get_erased_nouns(context: VerificationContext) -> set[str]:
    """Return the forbidden nouns that this edit deleted from a user's image.

    Only the detector verifies them. A judge infers objects from the scene: it still counts one
    oven in a kitchen without one, and overlooks the last umbrella on a beach.
    """
    if not context.is_user_image:
        return set()
    forbidden_nouns = {entry.noun for entry in context.spec.objects if entry.at_most == 0}
    deletions = [operation for operation in context.operations if operation.kind == "delete"]
    return forbidden_nouns & {operation.scene_object.noun for operation in deletions}


def _find_nouns_to_count(spec: Spec, layout: Layout, may_miss: bool) -> list[str]:
    spec = spec.replace_fields(relations=[])
    requirements = get_box_requirements(spec)
    nouns = [
        requirement.noun
        for finding in check_layout(spec, layout)
        if isinstance(requirement := requirements[finding.requirement_key], ObjectRequirement)
        if requirement.is_noun_only and not finding.has_artifacts
        if 0.1 < finding.chance < 0.85 or (may_miss and _has_weak_boxes(requirement, layout))
        if max(requirement.at_least, requirement.at_most or 0) <= MAX_JUDGED_COUNT
    ]
    return list(dict.fromkeys(nouns))[:MAX_SECOND_OPINIONS]


def _get_best_score(noun: str, layout: Layout) -> float:
    return max((each.score for each in layout.things if each.noun == noun), default=0)


def _has_weak_boxes(requirement: ObjectRequirement, layout: Layout) -> bool:
    """Return whether an exact count is based on boxes that suggest undetected objects."""
    best_score = _get_best_score(requirement.noun, layout)
    return bool(requirement.at_most) and MIN_DISPLAY_SCORE < best_score < MIN_RELIABLE_SCORE


def _find_decisive_objects(spec: Spec, layout: Layout) -> list[SceneObject]:
    """Return the ambiguous objects whose scores could decide an ambiguous finding."""
    objects = {
        scene_object.id: scene_object
        for finding in check_layout(spec, layout, check_limits=check_limits)
        if 0.2 < finding.chance < 0.75
        for scene_object in finding.things
        if 0.12 < scene_object.score < 0.75 and scene_object.noun not in layout.counts
        # A judge also confirms a duplicate box or a part of an object.
        if not scene_object.flawed and not is_duplicate(scene_object, layout)
    }
    return sorted(objects.values(), key=lambda each: abs(each.score - 0.45))[:MAX_SECOND_OPINIONS]


def is_duplicate(scene_object: SceneObject, layout: Layout) -> bool:
    box = scene_object.box
    return any(
        box.compute_intersection_area(other.box) > 0.3 * min(box.area, other.box.area)
        for other in layout.things
        if other.noun == scene_object.noun and other.score > scene_object.score
    )
