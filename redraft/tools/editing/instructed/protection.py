"""Finds the objects near a target that the editor also altered, so that they can be restored."""

import numpy as np

from redraft.imaging.change_map import ChangeMap, grow_mask, merge_boxes
from redraft.imaging.change_selection import SHADOW_MARGIN
from redraft.imaging.contact import is_held_object, is_on_surface
from redraft.imaging.masks import Mask, create_box_mask, resize_mask
from redraft.scene.box import Box
from redraft.tools.roles import Segmenter

MAX_DUPLICATE_IOU = 0.7  # With a target's box. A box above it is the target under another noun.
MIN_SUSPECT_RATIO = 0.1  # Of a bystander's box, in changed pixels.
MIN_ALTERED_RATIO = 0.3  # Of a bystander's own pixels.
MIN_OWN_FRACTION = 0.3  # Of a bystander's mask, outside the targets' masks.
MIN_PART_CONTAINMENT = 0.9
MAX_SEGMENTED_OBJECTS = 10
OUTLINE_RADIUS = 2  # In pixels of the change map.


def find_protected_pixels(
    changes: ChangeMap,
    existing_targets: list[Box],
    new_targets: list[Box],
    bystanders: list[Box],
    segmenter: Segmenter,
) -> Mask:
    """Return the pixels of the altered `bystanders`. All boxes are in change map pixels.

    `existing_targets` are objects of the source, and `new_targets` of the output. The segmenter
    runs only if an altered object's box overlaps a target's.
    """
    targets = [*existing_targets, *new_targets]
    suspects = [
        box
        for box in bystanders
        if changes.compute_changed_ratio(box) >= MIN_SUSPECT_RATIO
        and any(
            box.compute_intersection_area(target.pad_by(SHADOW_MARGIN * target.area**0.5))
            for target in targets
        )
        and not any(
            box.compute_iou(target) > MAX_DUPLICATE_IOU or is_on_surface(target, box)
            for target in targets
        )
    ]
    target_area = merge_boxes(targets, changes.shape)
    own_masks = {box: create_box_mask(box, changes.shape) & ~target_area for box in suspects}
    overlapping = [
        box
        for box in suspects
        if any(box.compute_intersection_area(target) for target in existing_targets)
    ][:MAX_SEGMENTED_OBJECTS]
    if overlapping:
        own_masks |= _segment_own_pixels(
            changes, overlapping, existing_targets, new_targets, segmenter
        )
    protected = np.zeros(changes.shape, bool)
    for mask in own_masks.values():
        if mask.any() and changes.strong[mask].mean() >= MIN_ALTERED_RATIO:
            protected |= grow_mask(mask, OUTLINE_RADIUS) & ~target_area
            protected |= grow_mask(mask & target_area, 1)
    return protected


def _segment_own_pixels(
    changes: ChangeMap,
    bystanders: list[Box],
    existing_targets: list[Box],
    new_targets: list[Box],
    segmenter: Segmenter,
) -> dict[Box, Mask]:
    """Return each bystander's pixels that are no target's. A part of a target has none."""
    boxes, bounds = [*existing_targets, *bystanders], Box.of(0, 0, *changes.source.size)
    source_boxes = [box.scale_coordinates(1 / changes.scale).clip_to(bounds) for box in boxes]
    masks = {
        box: resize_mask(mask, changes.size)
        for box, mask in zip(boxes, segmenter.segment(changes.source, source_boxes), strict=True)
    }
    claimed = np.logical_or.reduce(
        [merge_boxes(new_targets, changes.shape), *(masks[box] for box in existing_targets)]
    )

    def is_attached(box: Box, target: Box) -> bool:
        is_part = (
            box.compute_containment_ratio(target) > MIN_PART_CONTAINMENT
            and (grow_mask(masks[box], OUTLINE_RADIUS) & masks[target]).any()
        )
        return bool(is_part) or is_held_object(masks[box], box, masks[target], target)

    def get_own_pixels(box: Box) -> Mask:
        own = masks[box] & ~grow_mask(claimed, 1)
        is_separate = own.sum() >= MIN_OWN_FRACTION * masks[box].sum() and not any(
            is_attached(box, target) for target in existing_targets
        )
        return own & is_separate

    return {box: get_own_pixels(box) for box in bystanders}
