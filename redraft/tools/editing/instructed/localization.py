"""Finds where an instruction editor applied an operation. Boxes are in change map pixels."""

from redraft.imaging.change_map import ChangeMap, Region
from redraft.imaging.masks import Mask
from redraft.scene.box import Box
from redraft.scene.free_form import may_be_global
from redraft.tools.roles import Detector

MIN_CHANGED_RATIO = 0.02  # Of a target's box.
MIN_NEW_OBJECT_CHANGED_RATIO = 0.1
MIN_NEW_OBJECT_SCORE = 0.1
SAME_OBJECT_IOU = 0.5
REGION_GAP = 0.03  # Of the longer side. It joins the letters of a word.
MIN_REGION_AREA = 25
MAX_TRUNCATED_RATIO = 0.3  # Of the output's margin beyond the frame, to a new object's side.
# Of the largest region's magnitude.
MIN_MAJOR_RATIO = 0.3
MIN_NAMED_RATIO = 0.05
# The color drift in levels and the changed fraction from which an edit covers the whole image.
GLOBAL_THRESHOLDS = (35, 0.5)
GLOBAL_TERM_THRESHOLDS = (6, 0.2)  # For an instruction that has a global term.


def list_changed_regions(changes: ChangeMap, within: Mask) -> list[Region]:
    regions = changes.list_regions(REGION_GAP * max(changes.shape), within)
    return [region for region in regions if region.box.area >= MIN_REGION_AREA]


def detect_new_objects(
    changes: ChangeMap, detector: Detector, noun: str, existing_boxes: list[Box]
) -> list[Box]:
    """Return the boxes of the `noun` objects that only the output has, most confident first."""
    boxes: list[Box] = []
    for detection in sorted(detector.detect(changes.matched, [noun]), key=lambda d: -d.score):
        box = detection.box.scale_coordinates(changes.scale)
        if (
            detection.noun == noun
            and detection.score >= MIN_NEW_OBJECT_SCORE
            and changes.compute_changed_ratio(box) >= MIN_NEW_OBJECT_CHANGED_RATIO
            and all(box.compute_iou(other) < SAME_OBJECT_IOU for other in existing_boxes)
            and all(_compute_overlap(box, other) < SAME_OBJECT_IOU for other in boxes)
        ):
            boxes.append(box)
    return boxes


def _compute_overlap(first: Box, second: Box) -> float:
    return first.compute_intersection_area(second) / min(first.area, second.area)


def exclude_altered_objects(regions: list[Region], object_boxes: list[Box]) -> list[Region]:
    """Drop each region that coincides with one of `object_boxes`: the editor altered that one."""
    return [
        region
        for region in regions
        if all(region.box.compute_iou(box) < SAME_OBJECT_IOU for box in object_boxes)
    ]


def select_free_form_boxes(
    regions: list[Region], named_boxes: list[Box], other_boxes: list[Box]
) -> list[Box]:
    """Select the main changes of an instruction that names the objects in `named_boxes`."""

    def is_at_named_object(region: Region) -> bool:
        return any(
            region.box.compute_intersection_area(box.scale_about_center(1.2)) for box in named_boxes
        )

    if not regions:
        return []
    min_magnitude = MIN_NAMED_RATIO * regions[0].magnitude
    significant = [region for region in regions if region.magnitude >= min_magnitude]
    candidates = exclude_altered_objects(significant, other_boxes)
    if not named_boxes:
        # The instruction may call an object by another noun than the detector's.
        is_explained = any(
            each.magnitude >= MIN_MAJOR_RATIO * regions[0].magnitude for each in candidates
        )
        candidates = candidates if is_explained else significant
    return [
        region.box
        for region in candidates
        if is_at_named_object(region)
        or region.magnitude >= MIN_MAJOR_RATIO * candidates[0].magnitude
    ]


def is_truncated_by_frame(box: Box, frame: Box, output_bounds: Box) -> bool:
    """Return whether `box` touches an edge of `frame` beyond which much of it may continue."""
    sides = (box.width, box.height) * 2
    edges = zip(box.xyxy, frame.xyxy, output_bounds.xyxy, sides, (-1, -1, 1, 1), strict=True)
    return any(
        (frame_edge - edge) * sign < 0.02 * frame.width
        and (output_edge - frame_edge) * sign > MAX_TRUNCATED_RATIO * side
        for edge, frame_edge, output_edge, side, sign in edges
    )


def is_global_edit(changes: ChangeMap, instruction: str) -> bool:
    """Return whether the edit of a free-form `instruction` is the change of the whole image."""
    max_drift, max_fraction = (
        GLOBAL_TERM_THRESHOLDS if may_be_global(instruction) else GLOBAL_THRESHOLDS
    )
    return changes.color_drift > max_drift or changes.changed_fraction > max_fraction
