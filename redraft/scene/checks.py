"""Checks a layout against a `Spec`.

Each object exists with the probability `score`, so each count has a distribution. A finding's
probability is the mass of the counts that its requirement allows, so a low-confidence box matters
only if it could change the status.
"""

from collections.abc import Callable
from math import prod

import numpy as np

from redraft.scene.box import Box
from redraft.scene.counting import (
    compute_count_distribution,
    compute_count_probability,
    compute_range_probability,
)
from redraft.scene.descriptions import (
    describe_relation,
    describe_requirement,
)
from redraft.scene.evidence import describe_count_evidence, describe_relation_evidence
from redraft.scene.findings import Finding, FindingKind, classify_probability
from redraft.scene.layout import DETECTION_THRESHOLD, Layout, SceneObject
from redraft.scene.requirement_keys import BoxRequirement, get_box_requirements, list_nouns
from redraft.scene.spatial_relations import grade_between, score_region, score_relation
from redraft.scene.spec import ObjectRequirement, Relation, Spec

MIN_DISPLAY_SCORE = 0.1
# Detection errors in one image are correlated, so the product of scores underestimates a claim
# that depends on several boxes. This odds multiplier was fitted on the detector's calibration set.
CORRELATION_ODDS_RATIO = 1.8
# A relation with fewer comparisons takes milliseconds, so it is checked even after the deadline.
MAX_UNINTERRUPTED_COMPARISONS = 10_000

LimitCheck = Callable[[], None]  # Raises when the run is cancelled or past its deadline.


def close_counts(spec: Spec) -> Spec:
    """Add the limits for generated images: "two red apples" also excludes a third, green one."""
    # A qualifier that only selects a subset ("in a bowl") may be taken to select every object.
    objects = [
        requirement.replace_fields(is_qualified=False, is_restricted=False)
        if requirement.is_restricted
        else requirement
        for requirement in spec.objects
    ]
    totals = []
    for noun in dict.fromkeys(requirement.noun for requirement in spec.objects):
        entries = [entry for entry in objects if entry.noun == noun and entry.at_most != 0]
        if entries and all(
            entry.at_most and not (entry.is_noun_only or entry.is_qualified) for entry in entries
        ):
            max_count = sum(entry.at_most or 0 for entry in entries)
            totals.append(ObjectRequirement(noun=noun, at_least=0, at_most=max_count))
    return spec.replace_fields(objects=[*objects, *totals])


def is_qualified(requirement: BoxRequirement, spec: Spec) -> bool:
    """Return whether unparsed words may change `requirement`, which must then cause no edit."""
    if isinstance(requirement, ObjectRequirement):
        return requirement.is_qualified
    return any(spec.objects[i].is_qualified for i in (requirement.subject, *requirement.others))


def check_layout(
    spec: Spec, layout: Layout, strict: bool = False, check_limits: LimitCheck = lambda: None
) -> list[Finding]:
    """Return one finding for each box requirement of `spec`."""
    return [
        (
            _check_count(requirement, layout, strict)
            if isinstance(requirement, ObjectRequirement)
            else _check_relation(requirement, spec, layout, strict, check_limits)
        ).replace_fields(requirement_key=key)
        for key, requirement in get_box_requirements(spec).items()
    ]


def describe_violations(spec: Spec, layout: Layout) -> list[str]:
    """Describe the unqualified requirements that a planned `layout` leaves unmet."""
    requirements = get_box_requirements(spec)
    return [
        f"{finding.requirement}: {finding.evidence}"
        for finding in check_layout(spec, binarize_scores(layout))
        if finding.status == "unmet"
        and not is_qualified(requirements[finding.requirement_key], spec)
    ]


def binarize_scores(layout: Layout) -> Layout:
    """Keep only the confident objects and present attributes, all with probability 1."""
    objects = [
        scene_object.replace_fields(
            score=1.0, attributes=dict.fromkeys(scene_object.present_attributes, 1.0)
        )
        for scene_object in layout.likely
    ]
    return layout.replace_fields(things=objects, counts={})


def score_matches(
    requirement: ObjectRequirement, layout: Layout, strict: bool
) -> list[tuple[SceneObject, float]]:
    """Pair each object of the required noun with the probability that it matches."""
    return [
        (
            scene_object,
            scene_object.score
            * prod(scene_object.attributes.get(name, 0.0) for name in requirement.attributes)
            * (
                score_region(scene_object.box, requirement.place, layout.image_bounds, strict)
                if requirement.place
                else 1
            ),
        )
        for scene_object in layout.things
        if scene_object.noun == requirement.noun
    ]


def score_relation_subjects(
    relation: Relation, spec: Spec, layout: Layout, strict: bool, check_limits: LimitCheck
) -> list[tuple[SceneObject, float]]:
    """Pair each possible subject with the probability that it matches and satisfies `relation`."""
    groups = [score_matches(spec.objects[index], layout, strict) for index in relation.others]
    groups = [[match for match in group if match[1]] for group in groups]
    required_count = max(spec.objects[relation.others[0]].at_least, 1)
    if relation.others == [relation.subject]:
        required_count = 1
    subjects = score_matches(spec.objects[relation.subject], layout, strict)
    is_slow = len(subjects) * prod(map(len, groups)) > MAX_UNINTERRUPTED_COMPARISONS

    def score_subject(scene_object: SceneObject) -> float:
        if is_slow:
            check_limits()
        if relation.kind == "between":
            return _compute_between_probability(scene_object.box, groups, strict)
        probabilities = [
            probability * score_relation(scene_object.box, relation.kind, [other.box], strict)
            for other, probability in groups[0]
            if other.id != scene_object.id
        ]
        return compute_count_probability(probabilities, required_count)

    return [
        (scene_object, probability and probability * score_subject(scene_object))
        for scene_object, probability in subjects
    ]


def _compute_between_probability(
    box: Box, groups: list[list[tuple[SceneObject, float]]], strict: bool
) -> float:
    """Score the best pair of one object from each group. A pair that repeats an object scores 0."""
    first, second = (
        np.reshape(
            [
                (scene_object.box.x, scene_object.box.y, probability)
                for scene_object, probability in group
            ],
            (-1, 3),
        ).T
        for group in groups
    )
    scores = grade_between(box, first[:, :, None], second[:, None, :])
    probabilities = np.outer(first[2], second[2]) * (scores == 1 if strict else scores)
    return float(probabilities.max(initial=0))


def count_required_subjects(relation: Relation, spec: Spec) -> int:
    is_self_relation = relation.subject in relation.others
    return 1 if is_self_relation else max(spec.objects[relation.subject].at_least, 1)


def _correct_for_correlation(probability: float) -> float:
    return CORRELATION_ODDS_RATIO * probability / (1 + (CORRELATION_ODDS_RATIO - 1) * probability)


def _check_count(requirement: ObjectRequirement, layout: Layout, strict: bool) -> Finding:
    matches = score_matches(requirement, layout, strict)
    judged_distribution = layout.counts.get(requirement.noun) if requirement.is_noun_only else None
    distribution = judged_distribution or compute_count_distribution(p for _, p in matches)
    probability = compute_range_probability(distribution, requirement.at_least, requirement.at_most)
    if requirement.at_least and requirement.at_most:
        probability = _correct_for_correlation(probability)
    confident = [scene_object for scene_object, _ in matches if scene_object.is_confident]
    low_confidence = [
        scene_object
        for scene_object, _ in matches
        if scene_object.score >= MIN_DISPLAY_SCORE and not scene_object.is_confident
    ]
    match_count = sum(p >= DETECTION_THRESHOLD for _, p in matches)
    objects, status = confident + low_confidence, classify_probability(probability)
    evidence = describe_count_evidence(requirement, objects, match_count, status, layout, strict)

    kind: FindingKind = "absence" if requirement.at_most == 0 else "count"
    if match_count < requirement.at_least <= len(confident) and not requirement.is_noun_only:
        kind = "position" if requirement.place else "attribute"
    return Finding.from_probability(
        describe_requirement(requirement), kind, probability, evidence, objects
    )


def _check_relation(
    relation: Relation, spec: Spec, layout: Layout, strict: bool, check_limits: LimitCheck
) -> Finding:
    subjects = score_relation_subjects(relation, spec, layout, strict, check_limits)
    # All subjects depend on the same reference objects, so their probability is applied only once.
    others = [p for _, p in score_matches(spec.objects[relation.others[0]], layout, strict)]
    reference_probability = compute_count_probability(others, 1) or 1
    conditional_probabilities = [min(p / reference_probability, 1) for _, p in subjects]
    probability = reference_probability * compute_count_probability(
        conditional_probabilities, count_required_subjects(relation, spec)
    )
    # The correction must not turn ambiguous geometry into `met`.
    holds_strictly = any(
        p for _, p in score_relation_subjects(relation, spec, layout, True, check_limits)
    )
    probability = _correct_for_correlation(probability) if holds_strictly else probability
    nouns = list_nouns(relation, spec)
    objects = [
        each for each in layout.things if each.noun in nouns and each.score >= MIN_DISPLAY_SCORE
    ]
    kind: FindingKind = "size" if relation.kind.endswith("than") else "position"
    status = classify_probability(probability)
    evidence = describe_relation_evidence(relation, nouns, objects, status, layout)
    return Finding.from_probability(
        describe_relation(relation, spec), kind, probability, evidence, objects
    )
