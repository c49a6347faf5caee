"""Resolves a `Target` (an id, a point, a box or a mask) to objects of a layout."""

from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import ndimage

from redraft.errors import CannotEditError, InputError
from redraft.scene.box import Box
from redraft.scene.command_resolution import UNNAMED_NOUN
from redraft.scene.layout import DETECTION_THRESHOLD, Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.target import Target

MAX_POINT_CANDIDATES = 4
SAME_OBJECT_IOU = 0.5
EXACT_OBJECT_IOU = 0.7  # From this IoU with one object, the objects inside it are its parts.
MIN_ENCLOSED_FRACTION = 0.7  # Of an object's box, inside the region's bounding box.
MIN_MASK_COVERAGE = 0.3  # Of an object's box, by the mask's pixels.
MIN_UNNAMED_IOU = 0.25
MAX_MATCHED_COMPONENTS = 100


def find_targeted_objects(
    target: Target | Image.Image,
    layout: Layout,
    nouns: list[str | None],
    is_at_point: Callable[[SceneObject], bool] = lambda _: True,
) -> list[SceneObject]:
    """Return the objects that `target` or a decoded mask selects, marked `is_user_selected`.

    `nouns` are those of the instruction's targets, with None for a pronoun or an id.
    `is_at_point` tests whether an object whose box contains `target.point` is itself there.
    """
    objects = [
        scene_object
        for scene_object in layout.things
        if None in nouns or scene_object.noun in nouns
    ]
    undetected = SceneObject(
        id=layout.next_id, noun=nouns[0] or UNNAMED_NOUN, box=layout.image_bounds
    )
    if isinstance(target, Image.Image):
        selected = _match_mask(target, objects, undetected)
    elif box := target.box:
        if not box.compute_intersection_area(layout.image_bounds):
            raise InputError(
                f"The box {box} is outside the {layout.width} x {layout.height} image."
            )
        box = box.clip_to(layout.image_bounds)
        selected = _match_region(box, objects, undetected.noun) or [
            undetected.replace_fields(box=box)
        ]
    else:
        point_box = target.point and Box.from_center(*target.point, 1, 1)
        hits = [
            scene_object
            for scene_object in objects
            if (
                scene_object.box.compute_intersection_area(point_box)
                if point_box
                else scene_object.id == target.id
            )
        ]
        hits = sorted(hits, key=_compute_depth_key)[:MAX_POINT_CANDIDATES]
        if not (hit := next(filter(is_at_point if point_box else None, hits), None)):
            location = "at {:.0f},{:.0f}".format(*target.point) if target.point else f"#{target.id}"
            raise CannotEditError(
                f"Found no {nouns[0] or 'object'} {location}. Give `target` a box around it."
            )
        selected = [hit]
    return [
        scene_object.replace_fields(score=1.0, is_user_selected=True) for scene_object in selected
    ]


def _select_innermost(objects: list[SceneObject]) -> SceneObject:
    return min(objects, key=_compute_depth_key)


def _compute_depth_key(scene_object: SceneObject) -> tuple[bool, float]:
    """Sort confident objects first, then smaller ones."""
    return scene_object.score < DETECTION_THRESHOLD, scene_object.box.area


def _match_region(box: Box, objects: list[SceneObject], noun: str) -> list[SceneObject]:
    """Return the object that `box` outlines, with that box, or the objects that it encloses."""
    best_match = max(
        objects, key=lambda scene_object: scene_object.box.compute_iou(box), default=None
    )
    iou = best_match.box.compute_iou(box) if best_match else 0
    enclosed = [
        scene_object
        for scene_object in objects
        if scene_object.score >= DETECTION_THRESHOLD
        and scene_object.box.compute_containment_ratio(box) >= MIN_ENCLOSED_FRACTION
    ]
    if best_match and iou >= (EXACT_OBJECT_IOU if len(enclosed) > 1 else SAME_OBJECT_IOU):
        return [best_match.replace_fields(box=box)]
    # With no noun, small detections may be details of an undetected object that fills the box.
    if enclosed and noun == UNNAMED_NOUN:
        return (
            enclosed
            if Box.from_union(scene_object.box for scene_object in enclosed).compute_iou(box)
            >= MIN_UNNAMED_IOU
            else []
        )
    return enclosed


def _match_mask(
    mask: Image.Image, objects: list[SceneObject], undetected: SceneObject
) -> list[SceneObject]:
    """Return the objects under each connected component. Other components form `undetected`.

    The segmenter finds the named objects inside a loose mask. All others have `has_user_mask`.
    """
    bounds, is_named = Box.of(*mask.getbbox() or ()), undetected.noun != UNNAMED_NOUN
    labels, _ = ndimage.label(np.asarray(mask), np.ones((3, 3)))
    boxes = [
        Box.of(columns.start, rows.start, columns.stop, rows.stop)
        for rows, columns in ndimage.find_objects(labels)
    ]
    boxes.sort(key=lambda box: -box.area)

    def is_covered(scene_object: SceneObject) -> bool:
        coverage = np.asarray(mask.crop(scene_object.box.pixel_xyxy)).mean() / 255
        return bool(
            coverage >= MIN_MASK_COVERAGE or scene_object.box.compute_iou(bounds) >= SAME_OBJECT_IOU
        )

    def match_box(box: Box) -> list[SceneObject]:
        return [
            match.replace_fields(has_user_mask=match.box == box or not is_named)
            for match in _match_region(box, covered, undetected.noun)
        ]

    covered = list(filter(is_covered, objects))
    selected: dict[int, SceneObject] = {}
    unmatched = boxes[MAX_MATCHED_COMPONENTS:]
    for box in boxes[:MAX_MATCHED_COMPONENTS]:
        matches = match_box(box)
        enclosing = [
            scene_object
            for scene_object in objects
            if scene_object.is_confident
            and box.compute_containment_ratio(scene_object.box) >= MIN_ENCLOSED_FRACTION
        ]
        if is_named and enclosing and not matches:
            matches = [_select_innermost(enclosing).replace_fields(box=box, has_user_mask=True)]
        for match in matches:
            union_box = Box.from_union([match.box, selected.get(match.id, match).box])
            selected[match.id] = match.replace_fields(box=union_box)
        unmatched += [] if matches else [box]
    # An occluded object has several components.
    match match_box(bounds):
        case [whole] if whole.box == bounds and selected.keys() <= {whole.id}:
            return [whole]
    if not unmatched:
        return list(selected.values())
    return [
        *selected.values(),
        undetected.replace_fields(box=Box.from_union(unmatched), has_user_mask=True),
    ]


def require_whole_objects(operations: list[Operation], detected: Layout) -> None:
    """Raise CannotEditError if a mask marks only a part of an object to remove, replace or move."""
    detected_boxes = {each.id: each.box for each in detected.things}
    for operation in operations:
        before = operation.before
        if not (before and before.has_user_mask and before.id in detected_boxes):
            continue
        box = detected_boxes[before.id]
        is_partial = before.box.compute_iou(box) < SAME_OBJECT_IOU
        if is_partial and (operation.is_move or operation.kind in ("delete", "replace")):
            raise CannotEditError(
                f"The mask covers only a part of {before.label} at {box}, and an edit stays inside "
                'its mask. Mark the whole object, give `target` a point, or say "this" to edit '
                "only the marked part."
            )
