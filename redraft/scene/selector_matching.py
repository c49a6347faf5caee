"""Matches one ObjectSelector with the objects of a layout, or raises CannotEditError."""

from contextlib import suppress

from redraft.errors import CannotEditError
from redraft.scene.colors import has_rgb
from redraft.scene.commands import ObjectSelector
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.location_filter import score_location
from redraft.scene.selection import (
    ATTRIBUTE_THRESHOLD,
    Selection,
    create_not_found_error,
    format_candidates,
    get_attribute_probability,
    has_similar_attributes,
    is_described,
    require_count,
    select_by_description,
)


def select_objects(selector: ObjectSelector, layout: Layout, min_confidence: float) -> Selection:
    """Return the objects of `layout` that `selector` describes.

    `min_confidence` (the `caution` setting) is the lowest probability at which a match or a
    non-match counts as certain.
    """
    if selector.id is not None:
        return Selection([_select_by_id(selector, layout, min_confidence)])
    if selector.is_generic:
        selector = _infer_noun(selector, layout, min_confidence)
    if selector.has_location:
        return _select_by_location(selector, layout, min_confidence)
    return select_by_description(selector, layout, min_confidence)


def _infer_noun(selector: ObjectSelector, layout: Layout, min_confidence: float) -> ObjectSelector:
    """Give a generic `selector` the noun of its matches, which must all have the same one."""
    candidates = [
        candidate
        for candidate in layout.likely
        if get_attribute_probability(candidate, selector.appearance) > 1 - min_confidence
    ]
    if selector.has_location:
        candidates = [
            each for each, _ in _locate_objects(selector, candidates, layout, min_confidence)
        ]
    if not any(
        get_attribute_probability(candidate, selector.appearance) > ATTRIBUTE_THRESHOLD
        for candidate in candidates
    ):
        raise create_not_found_error(selector, layout.likely)
    if len({candidate.noun for candidate in candidates}) > 1:
        raise CannotEditError(
            f"Unsure which objects are meant: {format_candidates(candidates)}. Name their noun."
        )
    return selector.replace_fields(noun=candidates[0].noun, is_generic=False)


def _locate_objects(
    selector: ObjectSelector, candidates: list[SceneObject], layout: Layout, min_confidence: float
) -> list[tuple[SceneObject, float]]:
    """Return the `candidates` that may be at the location of `selector`, each with its score."""
    anchor_groups = []
    for anchor in selector.anchors:
        # "The cup on the table" is unambiguous if only one of several tables holds a cup.
        is_plain = anchor.pick == "only" and anchor.id is None and not anchor.size
        try:
            selection = select_objects(
                anchor.replace_fields(pick="all") if is_plain else anchor, layout, min_confidence
            )
        except CannotEditError:
            raise CannotEditError(
                f'Cannot identify the {anchor.name} in "{selector.name}". Describe the object '
                "without it: by its color, side or id, or with `target`."
            ) from None
        anchor_groups.append([*selection.objects, *selection.low_confidence_objects])
    return [
        (candidate, score)
        for candidate in candidates
        if (score := score_location(selector, candidate, anchor_groups, layout.image_bounds))
    ]


def _select_by_location(
    selector: ObjectSelector, layout: Layout, min_confidence: float
) -> Selection:
    instances = {each.id: each for each in layout.things if each.noun == selector.noun}
    located = _locate_objects(selector, list(instances.values()), layout, min_confidence)
    # Nearness is a matter of degree, so a clear neighbor excludes a more distant object.
    if selector.relation == "next to" and selector.pick != "all":
        clear = [(candidate, score) for candidate, score in located if score == 1]
        located = clear if any(is_described(selector, each) for each, _ in clear) else located
    if not any(candidate.is_confident for candidate, _ in located):
        raise create_not_found_error(selector, [e for e in instances.values() if e.is_confident])
    # A possible location makes an object a low-confidence match.
    candidates = [each.replace_fields(score=min(each.score, score)) for each, score in located]
    selection = select_by_description(
        selector, layout.replace_fields(things=candidates), min_confidence
    )
    return Selection(
        [instances[each.id] for each in selection.objects],
        [instances[each.id] for each in selection.low_confidence_objects],
    )


def is_mismatch(
    selector: ObjectSelector, scene_object: SceneObject, layout: Layout, min_confidence: float
) -> bool:
    """Return whether the noun, a color, the size, rank or location in `selector` excludes it."""
    refuted_colors = [
        name
        for name in selector.appearance
        if has_rgb(name)
        and scene_object.attributes.get(name, 1) < min(1 - min_confidence, ATTRIBUTE_THRESHOLD)
    ]
    if selector.noun not in (None, scene_object.noun) or not has_similar_attributes(
        scene_object, refuted_colors
    ):
        return True
    if selector.has_location and not _locate_objects(
        selector, [scene_object], layout, min_confidence
    ):
        return True
    is_judged_false = (
        get_attribute_probability(scene_object, selector.appearance) < 1 - min_confidence
    )
    if selector.noun and (selector.size or selector.pick not in ("all", "only") or is_judged_false):
        # If the description alone is ambiguous, the id or the user's selection resolves it.
        with suppress(CannotEditError):
            selection = select_objects(selector.replace_fields(id=None), layout, min_confidence)
            return scene_object not in [*selection.objects, *selection.low_confidence_objects]
    return False


def _select_by_id(selector: ObjectSelector, layout: Layout, min_confidence: float) -> SceneObject:
    scene_object = next(
        (scene_object for scene_object in layout.things if scene_object.id == selector.id), None
    )
    instances = [other for other in layout.likely if selector.noun in (None, other.noun)]
    summary = f" Found {format_candidates(instances)}." if instances else ""
    if scene_object is None:
        raise CannotEditError(f"Found no {selector.name}.{summary}")
    if is_mismatch(selector, scene_object, layout, min_confidence):
        raise CannotEditError(
            f'Mismatch: the instruction says "{selector.name}", but #{scene_object.id} is '
            f"{scene_object.label}.{summary} Correct the id or the description."
        )
    require_count(selector, [scene_object])
    return scene_object
