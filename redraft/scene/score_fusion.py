"""Fuses the scores of unedited objects with their scores before the edit.

A detector ranks its boxes against each other. Once a sink is erased, the toilet becomes the best
match for "sink", and a correct edit would be rejected.
"""

from collections.abc import Sequence
from math import prod

from redraft.scene.layout import MAX_FUSED_SCORE, Layout, SceneObject
from redraft.scene.operations import Operation

UNDETECTED_SCORE = 0.02  # Assumed for an object that a detector pass did not return.
MAX_EDITED_FRACTION = 0.3
MIN_NEW_OBJECT_SCORE = 0.35


def fuse_previous_scores(
    layout: Layout, previous_layout: Layout, operations: Sequence[Operation]
) -> Layout:
    """Average the log odds of each unedited object in `layout` and `previous_layout`."""
    edited_boxes = [
        scene_object.box
        for operation in operations
        for scene_object in (operation.before, operation.after)
        if scene_object
    ]
    previous_scores = {
        (scene_object.id, scene_object.noun): scene_object.score
        for scene_object in previous_layout.things
    }

    def fuse_score(scene_object: SceneObject) -> SceneObject:
        if (
            sum(scene_object.box.compute_containment_ratio(box) for box in edited_boxes)
            > MAX_EDITED_FRACTION
        ):
            return scene_object
        scores = (
            scene_object.score,
            previous_scores.get((scene_object.id, scene_object.noun), UNDETECTED_SCORE),
        )
        positive, negative = (
            prod(scores) ** 0.5,
            prod(1 - min(score, MAX_FUSED_SCORE) for score in scores) ** 0.5,
        )
        # The previous pass may have missed the object, so it stays ambiguous.
        min_score = MIN_NEW_OBJECT_SCORE if scene_object.is_confident else 0
        return scene_object.replace_fields(
            score=round(max(positive / (positive + negative), min_score), 3)
        )

    return layout.replace_fields(
        things=[fuse_score(scene_object) for scene_object in layout.things]
    )
