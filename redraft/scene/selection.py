"""Selects objects by noun, attributes, count and rank, or raises CannotEditError."""

from contextlib import suppress
from dataclasses import dataclass, field
from math import prod

from redraft.errors import CannotEditError
from redraft.scene.colors import BASIC_COLORS, CONFUSABLE_COLORS, UNDECIDED_PROBABILITY, has_rgb
from redraft.scene.commands import ObjectSelector
from redraft.scene.inflection import pluralize
from redraft.scene.layout import DETECTION_THRESHOLD, Layout, SceneObject
from redraft.scene.ranking import select_by_rank, select_by_size

MIN_CANDIDATE_SCORE = 0.2  # The lowest score of a detection that counts as a possible match.
DUPLICATE_OVERLAP = 0.3  # Intersection area, as a fraction of the smaller box.
ATTRIBUTE_THRESHOLD = 0.5  # An attribute holds above this probability.
TARGET_ADVICE = "Name one by its id, or select it with `target`."


@dataclass
class Selection:
    objects: list[SceneObject]
    # Possible matches that are excluded from `objects`.
    low_confidence_objects: list[SceneObject] = field(default_factory=list)


def format_candidates(objects: list[SceneObject]) -> str:
    return "; ".join(f"{scene_object.label} at {scene_object.box}" for scene_object in objects)


def get_attribute_probability(scene_object: SceneObject, attributes: list[str]) -> float:
    return min((scene_object.attributes.get(name, 0.0) for name in attributes), default=1.0)


def has_similar_attributes(scene_object: SceneObject, attributes: list[str]) -> bool:
    """Return whether each attribute holds, or is an undecided or confusable color."""
    colors = [name for name in scene_object.present_attributes if has_rgb(name)]
    return all(
        name in scene_object.present_attributes
        or (name in BASIC_COLORS and scene_object.attributes.get(name, 0) >= UNDECIDED_PROBABILITY)
        or any({name, color} in CONFUSABLE_COLORS for color in colors)
        for name in attributes
    )


def is_duplicate_box(scene_object: SceneObject, others: list[SceneObject]) -> bool:
    """Return whether `scene_object` may be a part or a second detection of one of `others`."""
    return any(
        scene_object.box.compute_intersection_area(other.box)
        >= DUPLICATE_OVERLAP * min(scene_object.box.area, other.box.area)
        for other in others
    )


def is_described(selector: ObjectSelector, candidate: SceneObject) -> bool:
    probability = get_attribute_probability(candidate, selector.appearance)
    return candidate.is_confident and probability > ATTRIBUTE_THRESHOLD


def select_by_description(
    selector: ObjectSelector, layout: Layout, min_confidence: float
) -> Selection:
    attributes = selector.appearance
    instances = [
        scene_object for scene_object in layout.likely if scene_object.noun == selector.noun
    ]
    weak_detections = [
        scene_object
        for scene_object in layout.things
        if scene_object.noun == selector.noun
        and MIN_CANDIDATE_SCORE <= scene_object.score < DETECTION_THRESHOLD
    ]
    matches = [scene_object for scene_object in instances if is_described(selector, scene_object)]
    if (
        len(instances) == 1
        and not weak_detections
        and has_similar_attributes(instances[0], attributes)
    ):
        # The instruction states that the object exists, and there is no alternative.
        require_count(selector, instances)
        return Selection(instances)
    if not matches:
        raise create_not_found_error(selector, instances)

    distinct = [
        scene_object
        for scene_object in weak_detections
        if not is_duplicate_box(scene_object, instances)
    ]
    competitors = [
        scene_object for scene_object in [*instances, *distinct] if scene_object not in matches
    ]
    possible = [
        candidate
        for candidate in competitors
        if get_attribute_probability(candidate, attributes) > 1 - min_confidence
    ]
    certain = [
        candidate
        for candidate in matches
        if min(candidate.score, get_attribute_probability(candidate, attributes)) >= min_confidence
    ]
    if selector.pick == "all" and not (selector.count or selector.size) and certain:
        return Selection(
            certain, [candidate for candidate in [*matches, *possible] if candidate not in certain]
        )
    if selector.pick not in ("all", "only") or selector.size:
        selected = _narrow_matches(selector, matches, instances)
        return _require_stable(selector, selected, certain, [*matches, *possible], instances)

    require_count(selector, matches)
    is_counted = selector.pick == "only" or selector.count
    if not (is_counted or len(matches) == 1) or not all(
        _is_dominant_match(scene_object, attributes, competitors, min_confidence)
        for scene_object in matches
    ):
        raise _create_ambiguity_error(selector, [*matches, *possible])
    return Selection(matches, [] if is_counted else possible)


def require_count(selector: ObjectSelector, matches: list[SceneObject]) -> None:
    expected_count = selector.count or (1 if selector.pick == "only" else len(matches))
    if len(matches) == expected_count:
        return
    noun = selector.noun or "object"
    name = selector.replace_fields(pick="only", noun=pluralize(noun) if matches[1:] else noun).name
    summary = f"There is 1 {name}" if len(matches) == 1 else f"There are {len(matches)} {name}"
    count_clause = f", but the instruction says {expected_count}" if selector.count else ""
    raise CannotEditError(f"{summary}{count_clause}: {format_candidates(matches)}. {TARGET_ADVICE}")


def _narrow_matches(
    selector: ObjectSelector, matches: list[SceneObject], peers: list[SceneObject]
) -> list[SceneObject]:
    """Apply the size and the rank of `selector`. `peers` are all detected objects of the noun."""
    is_ranked = selector.pick not in ("all", "only")
    count = selector.count or (None if selector.pick == "all" else 1)
    selected = matches
    if selector.size:
        selected = select_by_size(selector.size, matches, peers, None if is_ranked else count)
    if is_ranked and selected:
        selected = select_by_rank(selector.pick, selected, count or 1)
    if not selected:
        raise CannotEditError(
            f'"{selector.name}" is a tie or matches none of these: {format_candidates(matches)}. '
            + TARGET_ADVICE
        )
    require_count(selector, selected)
    return selected


def _require_stable(
    selector: ObjectSelector,
    selected: list[SceneObject],
    certain: list[SceneObject],
    possible: list[SceneObject],
    peers: list[SceneObject],
) -> Selection:
    """Require the same selection from all `possible` matches as from the `certain` ones."""
    permissive_selection: list[SceneObject] = []
    with suppress(CannotEditError):
        permissive_selection = _narrow_matches(selector, possible, peers)
    confirmed = [
        scene_object
        for scene_object in selected
        if scene_object in certain and scene_object in permissive_selection
    ]
    if selector.pick == "all" and not selector.count and confirmed:
        return Selection(
            confirmed,
            [candidate for candidate in permissive_selection if candidate not in confirmed],
        )
    is_same = {scene_object.id for scene_object in permissive_selection} == {
        scene_object.id for scene_object in selected
    }
    if not is_same or (confirmed != selected and len(possible) > len(selected)):
        raise _create_ambiguity_error(selector, possible)
    return Selection(selected)


def _is_dominant_match(
    scene_object: SceneObject,
    attributes: list[str],
    competitors: list[SceneObject],
    min_confidence: float,
) -> bool:
    """Return whether the object's odds against its best competitor reach `min_confidence`."""

    def compute_odds(candidate: SceneObject) -> float:
        probability = candidate.score * prod(
            candidate.attributes.get(name, 0) for name in attributes
        )
        return probability / max(1 - probability, 1e-3)

    judged_attributes = [name for name in attributes if not has_rgb(name)]
    if competitors and get_attribute_probability(scene_object, judged_attributes) < min_confidence:
        return False
    max_competitor_odds = max(map(compute_odds, competitors), default=0)
    return compute_odds(scene_object) >= min_confidence * (
        compute_odds(scene_object) + max_competitor_odds
    )


def create_not_found_error(
    selector: ObjectSelector, instances: list[SceneObject]
) -> CannotEditError:
    summary = f" Found {format_candidates(instances)}." if instances else ""
    return CannotEditError(
        f"Found no {selector.name}.{summary} Select it with `target` if it is in the image."
    )


def _create_ambiguity_error(
    selector: ObjectSelector, candidates: list[SceneObject]
) -> CannotEditError:
    return CannotEditError(
        f"Unsure which is the {selector.name}: {format_candidates(candidates)}. "
        "Select it with `target`."
    )
