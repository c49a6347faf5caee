"""Resolves the `layout` argument of an edit against the detected objects."""

from collections import Counter
from collections.abc import Sequence

from redraft.errors import CannotEditError
from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject

MIN_SOURCE_IOU = 0.5  # Between two boxes of one object, from different detector passes.


def apply_requested_layout(layout: Layout, objects: Sequence[SceneObject]) -> tuple[Layout, Layout]:
    """Return `layout` with the objects that `source_box` selects, and the target layout.

    An entry without `source_box` lists its noun, whose omitted objects are deleted.
    """
    _validate_objects(layout, objects)
    entries = [each for each in objects if not each.source_box]
    _reject_stale_ids(layout, entries)
    listed_nouns = {each.noun for each in entries}
    for entry in objects:
        if entry.source_box:
            source = _select_source(layout, entry.noun, entry.source_box, entries)
            layout = layout.upsert_object(source)
            entries.append(
                entry.replace_fields(id=source.id, source_box=None, is_user_selected=True)
            )
    goal = layout
    for scene_object in layout.likely:
        goal = goal.remove_object(scene_object) if scene_object.noun in listed_nouns else goal
    for entry in entries:
        goal = goal.upsert_object(entry.replace_fields(box=entry.box.clip_to(layout.image_bounds)))
    return layout, goal


def find_same_object(box: Box, objects: Sequence[SceneObject]) -> SceneObject | None:
    """Return the object that `box` outlines, if any."""
    matches = [each for each in objects if each.box.compute_iou(box) >= MIN_SOURCE_IOU]
    return max(
        matches, key=lambda each: (each.is_confident, each.box.compute_iou(box)), default=None
    )


def _select_source(layout: Layout, noun: str, box: Box, taken: list[SceneObject]) -> SceneObject:
    """Return the object at `box`. The detector may have missed it, or given it another noun."""
    taken_ids = {each.id for each in taken}
    candidates = [each for each in layout.things if each.id not in taken_ids]
    same_noun = [each for each in candidates if each.noun == noun]
    source = (
        find_same_object(box, same_noun)
        or find_same_object(box, candidates)
        or SceneObject(id=max(layout.next_id, max(taken_ids, default=0) + 1), noun=noun, box=box)
    )
    box = box.clip_to(layout.image_bounds)
    return source.replace_fields(noun=noun, box=box, score=1.0, is_user_selected=True)


def _reject_stale_ids(layout: Layout, entries: Sequence[SceneObject]) -> None:
    """Reject an entry that would replace an object of another noun and delete one of its own.

    Ids can differ between runs, so such an entry more likely means the object that it deletes.
    """
    objects_by_id = {each.id: each for each in layout.things}
    listed = {(each.id, each.noun) for each in entries}
    omitted_nouns = {each.noun for each in layout.likely if (each.id, each.noun) not in listed}
    for entry in entries:
        current = objects_by_id.get(entry.id)
        if current and current.noun != entry.noun and entry.noun in omitted_nouns:
            raise CannotEditError(
                f"`layout` lists {entry.label}, but id={entry.id} is now {current.label}. "
                "Give the entry a `source_box`, the box of the object that it means."
            )


def _validate_objects(layout: Layout, objects: Sequence[SceneObject]) -> None:
    if outside_labels := [
        each.label
        for each in objects
        for box in filter(None, [each.box, each.source_box])
        if not box.compute_intersection_area(layout.image_bounds)
    ]:
        raise CannotEditError(
            f"`layout` has boxes outside the {layout.width} x {layout.height} image: "
            f"{', '.join(outside_labels)}. Give boxes in pixels."
        )
    id_counts = Counter(each.id for each in objects if not each.source_box)
    if duplicate_ids := [object_id for object_id, count in id_counts.items() if count > 1]:
        raise CannotEditError(f"`layout` repeats id={duplicate_ids[0]}. Give each object its own.")
