"""Selects objects by the position or the size of their boxes. A tie selects nothing."""

from itertools import pairwise
from math import log

from redraft.scene.box import Box
from redraft.scene.commands import SelectionRule, Size
from redraft.scene.layout import SceneObject

MIN_CENTER_GAP = 0.2  # As a fraction of the smaller box's extent along the axis.
MIN_EDGE_GAP = 0.05
MIN_RANK_AREA_RATIO = 1.15
MIN_SIZE_AREA_RATIO = 1.5
# The minimum ratio, in log area, of the gap between the size groups to any gap inside a group.
MIN_GAP_DOMINANCE = 1.5


def select_by_rank(
    rule: SelectionRule, objects: list[SceneObject], count: int
) -> list[SceneObject]:
    """Return the first `count` objects in the order of `rule`, or [] for a tie."""
    start = 0
    if rule == "middle":
        start, remainder = divmod(len(objects) - count, 2)
        if remainder or start < 0:
            return []
        extent = Box.from_union(scene_object.box for scene_object in objects)
        rule = "left" if extent.width >= extent.height else "top"
    sorted_objects = sorted(
        objects, key=lambda scene_object: sum(_project_box(scene_object.box, rule))
    )
    before, selected, after = (
        sorted_objects[:start],
        sorted_objects[start:][:count],
        sorted_objects[start + count :],
    )
    pairs = [(first, second) for first in before for second in selected]
    pairs += [(first, second) for first in selected for second in after]
    return (
        selected
        if all(_is_clearly_before(first.box, second.box, rule) for first, second in pairs)
        else []
    )


def select_by_size(
    size: Size, objects: list[SceneObject], peers: list[SceneObject], count: int | None
) -> list[SceneObject]:
    """Return the `objects` that are `size` among themselves or, failing that, among `peers`."""
    if group := _find_size_group(size, objects, count):
        return group
    if group := _find_size_group(size, peers, None):
        return [scene_object for scene_object in objects if scene_object in group]
    return objects if len(objects) == 1 else []


def _find_size_group(
    size: Size, objects: list[SceneObject], count: int | None
) -> list[SceneObject]:
    sorted_objects = sorted(
        objects, key=lambda scene_object: scene_object.box.area, reverse=size == "large"
    )
    gaps = [
        abs(log(first.box.area / second.box.area)) for first, second in pairwise(sorted_objects)
    ]
    if not gaps:
        return []
    if count and count <= len(gaps) and gaps[count - 1] >= log(MIN_SIZE_AREA_RATIO):
        return sorted_objects[:count]
    largest_gap, second_gap = sorted([*gaps, 0], reverse=True)[:2]
    is_split = largest_gap >= max(log(MIN_SIZE_AREA_RATIO), MIN_GAP_DOMINANCE * second_gap)
    return sorted_objects[: gaps.index(largest_gap) + 1] if is_split else []


def _project_box(box: Box, rule: SelectionRule) -> tuple[float, float]:
    """Return the interval of `box` on an axis along which `rule` sorts first."""
    return {
        "left": (box.left, box.right),
        "right": (-box.right, -box.left),
        "top": (box.top, box.bottom),
        "bottom": (-box.bottom, -box.top),
        "largest": (-box.area, -box.area),
        "smallest": (box.area, box.area),
    }[rule]


def _is_clearly_before(first: Box, second: Box, rule: SelectionRule) -> bool:
    if rule in ("largest", "smallest"):
        return abs(log(first.area / second.area)) > log(MIN_RANK_AREA_RATIO)
    (start, end), (next_start, next_end) = _project_box(first, rule), _project_box(second, rule)
    extent = min(end - start, next_end - next_start)
    gaps = next_start - start, next_end - end
    return sum(gaps) / 2 > MIN_CENTER_GAP * extent and min(gaps) > MIN_EDGE_GAP * extent
