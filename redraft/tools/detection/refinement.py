"""The second detection pass: its crop, and the fusion of its scores with those of the first."""

from scipy.special import expit, logit

from redraft.scene.box import Box, compute_crop_box
from redraft.scene.layout import DETECTION_THRESHOLD
from redraft.scene.score_fusion import UNDETECTED_SCORE
from redraft.tools.detection.calibration import MAX_SCORE
from redraft.tools.roles import Detection

MIN_UNCERTAIN_SCORE = 0.1
MAX_UNCERTAIN_SCORE = 0.8
CROP_SCALE = 1.3
MIN_CROP_SIDE_RATIO = 0.45  # Of the image's longer side. A smaller crop has too little context.
MAX_CROP_AREA_RATIO = 0.85
MATCH_IOU = 0.5


def find_uncertain_boxes(detections: list[Detection]) -> list[Box]:
    """Return the boxes of the low-confidence `detections`, most uncertain first."""
    ranked = sorted(detections, key=lambda detection: abs(detection.score - 0.45))
    return [box for _, box, score in ranked if MIN_UNCERTAIN_SCORE < score < MAX_UNCERTAIN_SCORE]


def compute_refinement_crop(boxes: list[Box], size_wh: tuple[int, int]) -> Box | None:
    """Return a crop box around as many `boxes` as fit, taken in order, or None if none fits."""
    image_bounds, included, crop_box = Box.of(0, 0, *size_wh), list[Box](), None
    min_side = MIN_CROP_SIDE_RATIO * max(size_wh)
    for box in boxes:
        union = Box.from_union([*included, box])
        enlarged = compute_crop_box(union, CROP_SCALE, min_side, image_bounds)
        if enlarged.area <= MAX_CROP_AREA_RATIO * image_bounds.area:
            included.append(box)
            crop_box = enlarged
    return crop_box


def fuse_detections(
    first_pass: list[Detection], second_pass: list[Detection], crop_box: Box
) -> list[Detection]:
    """Fuse the detections of one noun. `second_pass` covers only `crop_box`."""
    merged, unmatched = [], sorted(second_pass, key=lambda detection: -detection.score)
    for detection in sorted(first_pass, key=lambda detection: -detection.score):
        match = next(
            (other for other in unmatched if other.box.compute_iou(detection.box) > MATCH_IOU), None
        )
        unmatched = [other for other in unmatched if other is not match]
        if detection.box.compute_containment_ratio(crop_box) > 0.9:
            second_score = match.score if match else UNDETECTED_SCORE
            detection = detection._replace(score=_fuse_scores(detection.score, second_score))
        merged.append(detection)
    # A new box on the crop's border, or inside a detected object, is probably a fragment.
    interior = crop_box.scale_about_center(0.98)
    return merged + [
        detection._replace(score=_fuse_scores(UNDETECTED_SCORE, detection.score))
        for detection in unmatched
        if detection.box.compute_containment_ratio(interior) > 0.999
        and all(
            detection.box.compute_containment_ratio(existing.box) < 0.7
            for existing in first_pass
            if existing.score > DETECTION_THRESHOLD
        )
    ]


def _fuse_scores(first_score: float, second_score: float) -> float:
    fused_logit = 0.65 * logit(first_score) + 0.5 * logit(second_score) + 0.35
    return min(float(expit(fused_logit)), MAX_SCORE)
