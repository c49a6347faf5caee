"""Segments the objects of an edit and their neighbors.

The editor and the verifiers use the same window, so the segmenter encodes it once.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from redraft.imaging.attached_regions import find_attached_regions
from redraft.imaging.canvas import Canvas
from redraft.imaging.contact import is_on_surface
from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import Mask, dilate_mask, get_box_slices, merge_masks
from redraft.scene.box import Box
from redraft.scene.categories import ANIMATE_CLASSES
from redraft.scene.layout import Layout, SceneObject
from redraft.tools.editing.mask_growth import find_touched_sides, grow_mask
from redraft.tools.roles import Segmenter

MAX_NEIGHBORS = 10
MIN_USER_MASK_LEVEL = 32  # Of 255. It is low, so that a thin stroke survives downscaling.
NEIGHBORHOOD_SCALE = 1.8  # Of an edited box.
ENLARGED_WINDOW_SCALE = 1.7
MIN_SAME_CLASS_SCORE = 0.8  # A larger box with a lower score often spans a group of objects.
MIN_DUPLICATE_BOX_IOU = 0.5
MIN_DUPLICATE_IOU = 0.85  # Of two masks.
MAX_ATTACHMENT_RATIO = 0.3  # Of a mask's area.
BOX_CENTER_SCALE = 0.1
POINT_TOLERANCE_RATIO = 0.04  # Of the square root of a box's area.


class SegmentedScene(NamedTuple):
    canvas: Canvas
    masks: dict[int, Mask]  # By id, in the working coordinates of `canvas`.
    neighbors: list[SceneObject]  # Without the surfaces under the edit, such as a table.
    animate_objects: list[SceneObject]  # Unedited people and animals that overlap an edited object.


def segment_scene(
    image: DecodedImage,
    layout: Layout,
    edited_objects: list[SceneObject],
    destinations: list[Box],
    segmenter: Segmenter,
    user_masks: dict[int, Image.Image],
    grows_masks: bool = True,
) -> SegmentedScene:
    """Segment `edited_objects`, with the parts outside their boxes, and the objects near them.

    `user_masks` maps ids to full-resolution masks, which are used as they are.
    """
    edited_by_id = {scene_object.id: scene_object for scene_object in edited_objects}
    boxes = [scene_object.box for scene_object in edited_objects] + destinations
    edited_nouns = {scene_object.noun for scene_object in edited_objects if scene_object.noun}
    others = [
        other
        for other in [*layout.likely, *layout.obstacle_objects]
        if other.id not in edited_by_id
    ]
    animate_objects = [
        other
        for other in others
        if other.noun in ANIMATE_CLASSES
        and any(other.box.compute_intersection_area(each.box) for each in edited_objects)
    ][:MAX_NEIGHBORS]
    for window_scale in (1, ENLARGED_WINDOW_SCALE):
        canvas = Canvas(image, Box.from_union(boxes).scale_about_center(window_scale))
        neighbors = _list_neighbors(others, boxes, edited_nouns, canvas.window)
        objects = {each.id: each for each in [*edited_objects, *neighbors, *animate_objects]}
        prompted = [each for each in objects.values() if each.id not in user_masks]
        masks = segment_objects(canvas, prompted, segmenter) | {
            object_id: np.asarray(canvas.get_working_image(mask)) > MIN_USER_MASK_LEVEL
            for object_id, mask in user_masks.items()
        }
        duplicate_ids = {
            other.id
            for other in objects.values()
            if other.id not in edited_by_id
            and any(is_same_object(other, each, masks) for each in edited_objects)
        }
        masks = {key: mask for key, mask in masks.items() if key not in duplicate_ids}
        grown = [each for each in prompted if grows_masks and each.id in edited_by_id]
        for scene_object in grown:
            masks[scene_object.id] = _grow_object_mask(canvas, scene_object, masks, segmenter)
        if not any(_is_cut_by_window(canvas, masks[each.id]) for each in grown):
            break
    return SegmentedScene(
        canvas,
        masks,
        [each for each in neighbors if each.id in masks],
        [each for each in animate_objects if each.id in masks],
    )


def is_point_on_object(
    image: DecodedImage, point_xy: tuple[float, float], segmenter: Segmenter, candidate: SceneObject
) -> bool:
    """Test whether `point_xy` is on or near the mask of `candidate`, or at its box's center."""
    point_box = Box.from_center(*point_xy, 1, 1)
    if point_box.compute_intersection_area(candidate.box.scale_about_center(BOX_CENTER_SCALE)):
        return True
    canvas = Canvas(image, candidate.box)
    mask = segment_objects(canvas, [candidate], segmenter)[candidate.id]
    tolerance = POINT_TOLERANCE_RATIO * candidate.box.area**0.5
    region = get_box_slices(canvas.to_working_coordinates(point_box.pad_by(tolerance)))
    return bool(ndimage.binary_fill_holes(mask)[region].any())


def segment_objects(
    canvas: Canvas, objects: list[SceneObject], segmenter: Segmenter
) -> dict[int, Mask]:
    """Return the mask of each object's box, by id. Each box must overlap `canvas.window`."""
    boxes = [canvas.to_working_coordinates(each.box.clip_to(canvas.window)) for each in objects]
    masks = segmenter.segment(canvas.get_working_image(), boxes) if boxes else []
    return {each.id: mask for each, mask in zip(objects, masks, strict=True)}


def _list_neighbors(
    others: list[SceneObject], boxes: list[Box], edited_nouns: set[str], window: Box
) -> list[SceneObject]:
    """Return the objects near `boxes`, nearest first, without the surfaces under them.

    A much larger object of one of `edited_nouns` is closer to the camera, and is not a surface.
    """

    def compute_overlap(other: SceneObject) -> float:
        return max(
            other.box.compute_iou(box.scale_about_center(NEIGHBORHOOD_SCALE)) for box in boxes
        )

    neighbors = [
        other
        for other in others
        if other.box.compute_intersection_area(window) and compute_overlap(other)
        if (other.noun in edited_nouns and other.score >= MIN_SAME_CLASS_SCORE)
        or not any(is_on_surface(box, other.box) for box in boxes)
    ]
    return sorted(neighbors, key=compute_overlap, reverse=True)[:MAX_NEIGHBORS]


def is_same_object(first: SceneObject, second: SceneObject, masks: dict[int, Mask]) -> bool:
    """Test whether two detections outline the same object."""
    first_mask, second_mask = masks[first.id], masks[second.id]
    shared_area = (first_mask & second_mask).sum()
    if first.noun == second.noun and first.box.is_nested_with(second.box):
        return bool(shared_area > MIN_DUPLICATE_IOU * min(first_mask.sum(), second_mask.sum()))
    return first.box.compute_iou(second.box) > MIN_DUPLICATE_BOX_IOU and bool(
        shared_area > MIN_DUPLICATE_IOU * (first_mask | second_mask).sum()
    )


def _grow_object_mask(
    canvas: Canvas, scene_object: SceneObject, masks: dict[int, Mask], segmenter: Segmenter
) -> Mask:
    mask, working_image = masks[scene_object.id], canvas.get_working_image()
    if not mask.any():
        return mask
    # A mask that contains the object is a looser detection of it, and may have the missing part.
    other_masks = [other for other in masks.values() if other[mask].mean() < MIN_DUPLICATE_IOU]
    excluded = dilate_mask(merge_masks(other_masks, canvas.shape), 1)
    mask = grow_mask(
        working_image,
        mask,
        canvas.to_working_coordinates(scene_object.box.clip_to(canvas.window)),
        excluded,
        lambda box: segmenter.segment(working_image, [box])[0],
    )
    attachments = [
        region & ~excluded
        for region in find_attached_regions(working_image, mask, excluded)
        if region.sum() < MAX_ATTACHMENT_RATIO * mask.sum()
    ]
    return merge_masks([mask, *attachments], canvas.shape)


def _is_cut_by_window(canvas: Canvas, mask: Mask) -> bool:
    """Test whether `mask` reaches a side of the window that is not the image border."""
    is_interior_side = np.not_equal(canvas.window.xyxy, canvas.image_bounds.xyxy)
    return bool((find_touched_sides(mask, Box.of(0, 0, *canvas.size)) & is_interior_side).any())
