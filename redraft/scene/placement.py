"""Candidate boxes for added and moved objects, ordered by cost."""

from collections.abc import Callable, Iterator
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from redraft.errors import CannotEditError
from redraft.scene.box import Box
from redraft.scene.categories import AIRBORNE_CLASSES
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation

MIN_GROUNDED_BOTTOM = 0.92  # Of the image height, for the bottom edge of a box.
GRID_SIZE = 25
PLACEMENT_SCALES = (1.0, 0.85, 0.7)
MAX_OCCLUSION = 0.01
MAX_OBSTACLE_OCCLUSION = 0.2
MAX_SUPPORT_OVERLAP = 0.3  # Of a support's box. Positions that hide more are tried last.
HIDDEN_SUPPORT_PENALTY = 10
MAX_TEMPLATES = 4
MAX_COPY_SCALE = 1.2  # Objects of one class vary this much. It admits PLACEMENT_SCALES[1].
# Takes an object before placement (None if it is new) and after it.
type PlacementFilter = Callable[[SceneObject | None, SceneObject], bool]


def is_airborne(scene_object: SceneObject) -> bool:
    return scene_object.noun.split()[-1] in AIRBORNE_CLASSES


def create_object(noun: str, attributes: list[str], layout: Layout) -> SceneObject:
    """Create an object sized and positioned like others of its `noun`. It may overlap them."""
    scene_object = SceneObject(
        id=layout.next_id,
        noun=noun,
        box=layout.image_bounds,
        attributes=dict.fromkeys(attributes, 1.0),
    )
    if siblings := [other for other in layout.likely if other.noun == noun]:
        untruncated = [
            other for other in siblings if not is_truncated(other.box, layout.image_bounds)
        ] or siblings
        return scene_object.replace_fields(
            box=sorted(untruncated, key=lambda other: other.box.area)[len(untruncated) // 2].box
        )
    shorter_side = min(layout.width, layout.height)
    sides = [max(other.box.width, other.box.height) for other in layout.likely]
    side = min(max(median(sides or [0.33 * shorter_side]), 0.2 * shorter_side), 0.36 * shorter_side)
    ground_levels = [other.box.bottom for other in layout.likely if not is_airborne(other)]
    y = (
        0.28 * layout.height
        if is_airborne(scene_object)
        else median(ground_levels or [0.88 * layout.height]) - side / 2
    )
    return scene_object.replace_fields(
        box=Box.from_center(layout.width / 2, y, side, side).shift_into(layout.image_bounds)
    )


def list_templates(new_object: SceneObject, layout: Layout) -> list[SceneObject]:
    """Return `new_object`, then its variants with the boxes of the other objects of its noun."""
    boxes = [
        other.box
        for other in layout.likely
        if other.noun == new_object.noun and not is_truncated(other.box, layout.image_bounds)
    ]
    boxes = list(dict.fromkeys([new_object.box, *boxes]))[:MAX_TEMPLATES]
    return [new_object.replace_fields(box=box) for box in boxes]


def has_same_scale(box: Box, source: Box) -> bool:
    """Test whether an object in `source` keeps about its size when it is fitted into `box`."""
    scale = min(box.width / source.width, box.height / source.height)
    return max(scale, 1 / scale) <= MAX_COPY_SCALE


def is_enlargement(operation: Operation) -> bool:
    """Test whether `operation` scales its object up in place."""
    before, after = operation.before, operation.after
    if not (before and after and operation.kind in ("move", "change") and operation.is_box_changed):
        return False
    is_in_place = before.box.compute_containment_ratio(after.box) > 0.9
    return is_in_place and after.box.area > 1.05 * before.box.area


def is_truncated(box: Box, image_bounds: Box) -> bool:
    return box.pad_by(0.004 * image_bounds.width).compute_containment_ratio(image_bounds) < 0.999


def find_vacated_edges(before: Box, after: Box, image_bounds: Box) -> list[int]:
    """Return the `xyxy` indices of the image edges that `before` touches and `after` does not."""
    tolerance = 0.004 * image_bounds.width
    sides = enumerate(zip(before.xyxy, after.xyxy, image_bounds.xyxy, strict=True))
    return [
        side for side, (old, new, end) in sides if abs(old - end) <= tolerance < abs(new - end) / 2
    ]


def compute_move_cost(scene_object: SceneObject, xyxy: ArrayLike, image_bounds: Box) -> np.ndarray:
    """Return the cost of moving `scene_object` to each box of `xyxy`, of shape (4,) or (n, 4).

    Vertical displacement costs the most.
    """
    left, _, right, bottom = np.transpose(xyxy)
    x_distance = abs((left + right) / 2 - scene_object.box.x) / image_bounds.width
    y_distance = (bottom - scene_object.box.bottom) / image_bounds.height
    is_implausible = y_distance > 0 if is_airborne(scene_object) else y_distance < 0
    scale_change = abs((right - left) / scene_object.box.width - 1)
    return x_distance + abs(y_distance) * np.where(is_implausible, 4, 2) + 2 * scale_change


def find_free_positions(
    scene_object: SceneObject, layout: Layout, support: SceneObject | None = None
) -> Iterator[Box]:
    """Yield boxes with its aspect ratio that overlap no object except `support`, cheapest first."""
    others = [
        other
        for other in layout.things
        if other.id not in (scene_object.id, support and support.id)
    ]
    # An object that already contains it, such as a table, is not an obstacle.
    object_boxes = [
        other.box
        for other in others
        if other.noun == scene_object.noun
        or scene_object.box.compute_containment_ratio(other.box) < 0.9
        or other.box.compute_iou(scene_object.box) > 0.5
    ]
    obstacle_boxes = [
        box for box in layout.obstacles if scene_object.box.compute_containment_ratio(box) < 0.6
    ]
    max_overlaps = np.array(
        [MAX_OCCLUSION] * len(object_boxes) + [MAX_OBSTACLE_OCCLUSION] * len(obstacle_boxes)
    )
    occupied_xyxy = np.array([box.xyxy for box in object_boxes + obstacle_boxes]).reshape(-1, 4)
    margin = 0.02 * min(layout.width, layout.height)

    for scale in PLACEMENT_SCALES:
        width, height = scene_object.box.width * scale, scene_object.box.height * scale
        if width > layout.width or height > layout.height:
            continue
        lefts = _create_grid_offsets(layout.width - width, margin, scene_object.box.x - width / 2)
        tops = _create_grid_offsets(
            layout.height - height, margin, scene_object.box.bottom - height
        )
        corners = np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 1, 2)
        top_left = np.maximum(corners - margin, occupied_xyxy[:, :2])
        bottom_right = np.minimum(
            corners + np.array([width, height]) + margin, occupied_xyxy[:, 2:]
        )
        min_areas = np.minimum(
            (occupied_xyxy[:, 2:] - occupied_xyxy[:, :2]).prod(axis=1), width * height
        )
        is_free = ((bottom_right - top_left).clip(0).prod(axis=2) <= max_overlaps * min_areas).all(
            axis=1
        )
        xyxy = np.hstack([corners[is_free, 0], corners[is_free, 0] + [width, height]])
        costs = compute_move_cost(scene_object, xyxy, layout.image_bounds)
        if support:
            costs += HIDDEN_SUPPORT_PENALTY * _is_support_hidden(xyxy, support.box)
        order = np.argsort(costs, kind="stable")
        yield from (Box.of(*row) for row in xyxy[order].tolist())


def _is_support_hidden(xyxy: np.ndarray, support: Box) -> np.ndarray:
    top_left = np.maximum(xyxy[:, :2], support.xyxy[:2])
    bottom_right = np.minimum(xyxy[:, 2:], support.xyxy[2:])
    return (bottom_right - top_left).clip(0).prod(axis=1) > MAX_SUPPORT_OVERLAP * support.area


def _create_grid_offsets(max_offset: float, margin: float, current_offset: float) -> list[float]:
    """Return `current_offset` and a grid of offsets along one axis, all in [0, `max_offset`]."""
    margin = min(margin, max_offset / 2)
    return [
        min(max(current_offset, 0), max_offset),
        *np.linspace(margin, max_offset - margin, GRID_SIZE),
    ]


def swap_positions(
    first: SceneObject, second: SceneObject, image_bounds: Box
) -> tuple[SceneObject, SceneObject]:
    """Exchange the bottom centers of two objects, keeping their sizes."""

    def align_with(scene_object: SceneObject, other: SceneObject) -> SceneObject:
        box = scene_object.box.translate_by(
            other.box.x - scene_object.box.x, other.box.bottom - scene_object.box.bottom
        )
        return scene_object.replace_fields(box=box.shift_into(image_bounds))

    return align_with(first, second), align_with(second, first)


def move_toward(scene_object: SceneObject, goal: Box, fraction: float) -> Box:
    """Move the box in a straight line by `fraction` of the distance at which it touches `goal`."""
    box = scene_object.box
    dx, dy = (
        goal.x - box.x,
        goal.y - box.y if is_airborne(scene_object) else goal.bottom - box.bottom,
    )
    x_distance = max(goal.left - box.right, box.left - goal.right) / max(abs(dx), 1)
    y_distance = max(goal.top - box.bottom, box.top - goal.bottom) / max(abs(dy), 1)
    travel_fraction = fraction * min(max(x_distance, y_distance), 1)
    if travel_fraction <= 0:
        raise CannotEditError(
            f"Cannot move {scene_object.label} closer to box={goal} without covering it."
        )
    return box.translate_by(travel_fraction * dx, travel_fraction * dy)


def resize_object(
    scene_object: SceneObject, factor: float, image_bounds: Box
) -> SceneObject | None:
    """Scale by `factor`, keeping the bottom edge if grounded. Return None if it does not fit."""
    box = scene_object.box.scale_about_center(factor)
    if box.width > image_bounds.width or box.height > image_bounds.height:
        return None
    # An airborne class near the bottom of the image is on the ground.
    is_in_air = (
        is_airborne(scene_object)
        and scene_object.box.bottom < MIN_GROUNDED_BOTTOM * image_bounds.bottom
    )
    dy = 0 if is_in_air else scene_object.box.bottom - box.bottom
    return scene_object.replace_fields(box=box.translate_by(0, dy).shift_into(image_bounds))
