"""Assigns object ids that are stable across rounds and across prompts about one image."""

from redraft.scene.layout import Layout, SceneObject


def assign_ids(
    objects: list[SceneObject], width: int, height: int, expected: Layout | None
) -> list[SceneObject]:
    """Give each object the id of its best IoU match in `expected`, confident pairs first.

    The id of an unmatched object is the row and the column of its center in a 9 x 9 grid, so an id
    from `check` selects the same object in a later `edit`, whatever nouns were queried.
    """
    previous_objects = expected.things if expected else []
    pairs = [
        (
            scene_object.is_confident and previous.is_confident,
            scene_object.box.compute_iou(previous.box),
            index,
            previous.id,
        )
        for index, scene_object in enumerate(objects)
        for previous in previous_objects
        if previous.noun == scene_object.noun
    ]
    ids: dict[int, int] = {}
    for _, iou, index, previous_id in sorted(pairs, reverse=True):
        if iou > 0.3 and index not in ids and previous_id not in ids.values():
            ids[index] = previous_id

    used_ids = {previous.id for previous in previous_objects}
    ranked_objects = sorted(
        enumerate(objects), key=lambda pair: (not pair[1].is_confident, -pair[1].box.area)
    )
    for index, scene_object in ranked_objects:
        if index not in ids:
            row = int(1 + 9 * scene_object.box.y / height)
            column = int(1 + 9 * scene_object.box.x / width)
            new_id = 10 * row + column
            while new_id in used_ids:
                new_id += 100
            ids[index] = new_id
            used_ids.add(new_id)
    return [
        scene_object.replace_fields(id=ids[index]) for index, scene_object in enumerate(objects)
    ]
