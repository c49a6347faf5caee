"""Scores relations and regions from boxes: 1 if they hold, 0 if not, 0.5 if ambiguous."""

from math import hypot
from typing import Any

from redraft.scene.box import Box
from redraft.scene.spec import Region, RelationKind

DIRECTIONS = {"left of": (-1, 0), "right of": (1, 0), "above": (0, -1), "below": (0, 1)}
SIDES = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1)}


def _compute_score(is_clear: bool, is_possible: bool) -> float:
    return 1.0 if is_clear else 0.5 if is_possible else 0.0


def score_relation(box: Box, kind: RelationKind, others: list[Box], strict: bool = False) -> float:
    """Score `box` relative to `others`. `strict` maps 0.5 to 0 and applies only GenEval's rule."""
    other = others[0]
    match kind:
        case "on":
            probability = _score_on(box, other)
        case "next to":
            probability = _score_next_to(box, other)
        case "between":
            probability = grade_between(box, (other.x, other.y), (others[1].x, others[1].y))
        case "larger than":
            probability = _compute_score(box.area > 1.2 * other.area, box.area > 0.95 * other.area)
        case "smaller than":
            probability = score_relation(other, "larger than", [box])
        case _:
            probability = _score_direction(box, other, *DIRECTIONS[kind], strict)
    return float(probability == 1) if strict else probability


def _score_direction(box: Box, other: Box, dx: int, dy: int, strict: bool) -> float:
    offset = (box.x - other.x) * dx + (box.y - other.y) * dy
    side_sum = box.width + other.width if dx else box.height + other.height
    meets_geneval_rule = offset - 0.1 * side_sum > 0.5 * hypot(box.x - other.x, box.y - other.y)
    is_separated = offset > 0.4 * side_sum
    return _compute_score(
        meets_geneval_rule or (is_separated and not strict), offset > 0.05 * side_sum
    )


def _score_on(box: Box, support: Box) -> float:
    is_over = support.left <= box.x <= support.right
    # Seen from above, a table's top takes up much of its box.
    is_resting = (
        support.top - 0.1 * box.height <= box.bottom <= support.bottom - 0.2 * support.height
    )
    is_touching = box.pad_by(0.1 * box.height).compute_intersection_area(support) > 0
    return _compute_score(
        is_over and is_resting, is_touching and box.top < support.y + 0.3 * support.height
    )


def _score_next_to(box: Box, other: Box) -> float:
    x_gap = abs(box.x - other.x) - (box.width + other.width) / 2
    y_gap = abs(box.y - other.y) - (box.height + other.height) / 2
    mean_side = (box.area**0.5 + other.area**0.5) / 2
    is_distinct = box.compute_iou(other) < 0.5 and box.compute_containment_ratio(other) < 0.9
    return _compute_score(
        is_distinct and y_gap < 0 and x_gap < mean_side, max(x_gap, y_gap) < 2 * mean_side
    )


def grade_between(box: Box, first: Any, second: Any) -> Any:
    """Score "between" for the (x, y) centers `first` and `second`, floats or arrays."""
    x, y = box.x - first[0], box.y - first[1]
    dx, dy = second[0] - first[0], second[1] - first[1]
    squared_length = dx * dx + dy * dy + ((dx == 0) & (dy == 0))
    parallel, perpendicular = (
        (x * dx + y * dy) / squared_length,
        abs(x * dy - y * dx) / squared_length,
    )
    is_clear = (parallel > 0.15) & (parallel < 0.85) & (perpendicular < 0.3)
    is_possible = (parallel > 0) & (parallel < 1) & (perpendicular < 0.6)
    return 0.5 * is_clear + 0.5 * is_possible


def score_region(box: Box, region: Region, image_bounds: Box, strict: bool = False) -> float:
    x, y = box.x / image_bounds.width - 0.5, box.y / image_bounds.height - 0.5
    if region == "centre":
        probability = _compute_score(
            abs(x) < 0.15 and abs(y) < 0.22, abs(x) < 0.22 and abs(y) < 0.35
        )
    else:
        offset = min(x * SIDES[side][0] + y * SIDES[side][1] for side in region.split())
        probability = _compute_score(offset > 0.04, offset > -0.02)
    return float(probability == 1) if strict else probability
