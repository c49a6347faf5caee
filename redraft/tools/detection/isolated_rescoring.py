"""Rescores an object on a uniform background from a crop that excludes its neighbors.

Neighbors bias a detector: a star among apples is labeled as an apple. In a photo the context also
carries information, but a uniform background carries none.
"""

from scipy.special import expit, logit

from redraft.scene.box import Box
from redraft.scene.layout import DETECTION_THRESHOLD
from redraft.scene.score_fusion import UNDETECTED_SCORE
from redraft.tools.detection.calibration import MAX_SCORE
from redraft.tools.detection.refinement import MATCH_IOU
from redraft.tools.roles import Detection

CONFIDENT_SCORE = 0.9
MAX_RESCORING_PASSES = 12


def find_ambiguous_boxes(detections: list[Detection], min_confidence: float = 0) -> list[Box]:
    """Return one box for each object that has two labels or scores below `min_confidence`."""
    distinct: list[Detection] = []
    for detection in sorted(detections, key=lambda detection: -detection.score):
        if not any(_is_same_object(detection.box, other.box) for other in distinct):
            distinct.append(detection)
    return [
        box
        for noun, box, score in distinct
        if score < min_confidence
        or any(
            other.noun != noun and other.score > 0.1 and other.box.compute_iou(box) > 0.6
            for other in detections
        )
    ][:MAX_RESCORING_PASSES]


def remove_fragments(detections: list[Detection]) -> list[Detection]:
    """Remove each low-confidence box that is a part or a group of a confident box of its noun."""
    confident = [detection for detection in detections if detection.score >= CONFIDENT_SCORE]
    return [
        detection
        for detection in detections
        if detection.score >= DETECTION_THRESHOLD
        or not any(
            detection.noun == other.noun and _is_same_object(detection.box, other.box)
            for other in confident
        )
    ]


def _is_same_object(first: Box, second: Box) -> bool:
    """Return whether most of the smaller box lies inside the larger one."""
    return first.compute_intersection_area(second) > 0.6 * min(first.area, second.area)


def merge_isolated_scores(
    detections: list[Detection], box: Box, crop_detections: list[Detection]
) -> list[Detection]:
    """Return `detections`, with the scores at `box` fused with those of `crop_detections`."""
    image_matches, crop_matches = (
        [detection for detection in group if detection.box.compute_iou(box) > MATCH_IOU]
        for group in (detections, crop_detections)
    )
    merged = [detection for detection in detections if detection not in image_matches]
    for noun in dict.fromkeys(match.noun for match in [*image_matches, *crop_matches]):
        image_match, crop_match = (
            max(
                (match for match in matches if match.noun == noun),
                key=lambda match: match.score,
                default=Detection(noun, box, UNDETECTED_SCORE),
            )
            for matches in (image_matches, crop_matches)
        )
        score = expit(0.3 * logit(image_match.score) + logit(crop_match.score) + 1)
        merged.append(image_match._replace(score=min(float(score), MAX_SCORE)))
    return merged
