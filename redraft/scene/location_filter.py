"""Scores objects by the location that a selector states: a relation, a region or a point."""

from itertools import product

from redraft.scene.box import Box
from redraft.scene.commands import AnchorRelation, ObjectSelector
from redraft.scene.layout import SceneObject
from redraft.scene.spatial_relations import score_region, score_relation

MIN_CLEAR_CONTAINMENT = 0.7
MIN_POSSIBLE_CONTAINMENT = 0.2


def score_location(
    selector: ObjectSelector,
    candidate: SceneObject,
    anchor_groups: list[list[SceneObject]],
    image_bounds: Box,
) -> float:
    """Return 1 if `candidate` is clearly at the location of `selector`, 0.5 if possibly, else 0.

    `anchor_groups` holds the objects that match each of `selector.anchors`.
    """
    box, scores = candidate.box, [1.0]
    if selector.region:
        scores.append(score_region(box, selector.region, image_bounds))
    if selector.point:
        x, y = selector.point
        scores.append(box.left <= x <= box.right and box.top <= y <= box.bottom)
    if relation := selector.relation:
        groups = [
            [each.box for each in group if each.id != candidate.id] for group in anchor_groups
        ]
        anchor_scores = [
            _score_anchor(box, relation, list(boxes))
            for boxes in product(*groups)
            if len(set(boxes)) == len(boxes)
        ]
        scores.append(max(anchor_scores, default=0))
    return float(min(scores))


def _score_anchor(box: Box, relation: AnchorRelation, anchor_boxes: list[Box]) -> float:
    match relation:
        case "in" | "of":
            return _score_containment(box, anchor_boxes[0])
        case "with":
            return _score_containment(anchor_boxes[0], box)
        case "on":
            # A sticker on a door lies inside its box, but so does a cat under a table.
            containment_score = min(_score_containment(box, anchor_boxes[0]), 0.5)
            return max(score_relation(box, relation, anchor_boxes), containment_score)
    return score_relation(box, relation, anchor_boxes)


def _score_containment(inner: Box, outer: Box) -> float:
    ratio = inner.compute_containment_ratio(outer)
    return 0.5 * (ratio > MIN_CLEAR_CONTAINMENT) + 0.5 * (ratio > MIN_POSSIBLE_CONTAINMENT)
