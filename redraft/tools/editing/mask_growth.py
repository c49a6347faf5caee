"""Extends a mask to the parts that leave its detected box: tails, legs, handles and straps."""

from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import ndimage

from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    compute_local_range,
    create_box_mask,
    dilate_mask,
    erode_mask,
    get_box_slices,
    merge_masks,
)
from redraft.scene.box import Box

MAX_GROWTH_STEPS = 7
GROWTH_STEP_RATIO = 0.2  # Of the box's longer side.
TOUCH_DISTANCE = 3  # Pixels between a mask and a side of its box.
MIN_RETAINED_FRACTION = 0.9  # Of the mask, below which a new prompt selected another object.
MAX_PART_RATIO = 0.5  # Of the mask's area.
MAX_JOINT_RATIO = 0.6  # A part's contact length, over the square root of the mask's area.
MIN_PART_EXTENT = 3  # Pixels beyond the mask. A thinner addition is noise on the outline.
MAX_CLOSED_AREA_RATIO = 1.1  # Closing enlarges a speckled region, where the segmenter is unsure.
MIN_PART_CONTRAST = 20  # Levels of 255, across most of a part's outline.


def grow_mask(
    image: Image.Image, mask: Mask, box: Box, excluded: Mask, segment: Callable[[Box], Mask]
) -> Mask:
    """Enlarge the prompt `box` until `mask` no longer touches it, and return the whole mask.

    `segment` returns the mask for a prompt box. No pixel of `excluded` is added. An extension that
    is too large or does not end is a touching object or a surface, so `mask` is returned as it is.
    """
    bounds, whole_mask = Box.of(0, 0, *image.size), mask
    offsets = GROWTH_STEP_RATIO * max(box.width, box.height) * np.array([-1, -1, 1, 1])
    for _ in range(MAX_GROWTH_STEPS):
        enlarged_xyxy = box.xyxy + offsets * find_touched_sides(whole_mask, box)
        if (enlarged_box := Box.of(*enlarged_xyxy).clip_to(bounds)) == box:
            return whole_mask
        candidate = segment(enlarged_box)
        if candidate[mask].mean() < MIN_RETAINED_FRACTION:
            return whole_mask
        parts = _select_parts(image, whole_mask, candidate & ~excluded, box)
        if not parts.any():
            return whole_mask
        whole_mask, box = whole_mask | parts, enlarged_box
        if (whole_mask & ~mask).sum() > MAX_PART_RATIO * mask.sum():
            break
    return mask


def find_touched_sides(mask: Mask, box: Box) -> np.ndarray:
    """Return whether `mask` reaches the left, top, right and bottom of `box`."""
    if not (mask_box := compute_bounding_box(mask)):
        return np.zeros(4, bool)
    return np.subtract(mask_box.xyxy, box.xyxy) * [1, 1, -1, -1] <= TOUCH_DISTANCE


def _select_parts(image: Image.Image, body: Mask, candidate: Mask, box: Box) -> Mask:
    """Return the outlined components of `candidate` that continue `body` where it touches `box`."""
    margin = dilate_mask(body, MIN_PART_EXTENT)
    labels, _ = ndimage.label(candidate & ~margin, np.ones((3, 3)))
    joint_lengths = np.bincount(labels[dilate_mask(margin, 1)], minlength=labels.max() + 1)
    tips = body & ~erode_mask(create_box_mask(box, body.shape), TOUCH_DISTANCE + 1)
    parts = (
        candidate & ~body & dilate_mask(labels == label, MIN_PART_EXTENT + 1)
        for label in np.unique(labels[dilate_mask(tips, MIN_PART_EXTENT + 2)])
        if label and 0 < joint_lengths[label] <= MAX_JOINT_RATIO * body.sum() ** 0.5
    )
    return merge_masks(
        (
            part
            for part in parts
            if erode_mask(dilate_mask(part, 2), 2).sum() < MAX_CLOSED_AREA_RATIO * part.sum()
            and measure_outline_contrast(image, part, body) > MIN_PART_CONTRAST
        ),
        body.shape,
    )


def measure_outline_contrast(image: Image.Image, part: Mask, body: Mask) -> float:
    """Return the contrast that most of the outline of `part` exceeds, away from `body`.

    A real part ends at edges of `image`. A leak into the background ends anywhere.
    """
    if not (box := compute_bounding_box(part)):
        return 0
    region = get_box_slices(box.pad_by(4))
    outline = (part & ~erode_mask(part, 1))[region] & ~dilate_mask(body[region], 2)
    pixels = np.asarray(image.crop(box.pad_by(4).clip_to(Box.of(0, 0, *image.size)).pixel_xyxy))
    contrast = compute_local_range(pixels)
    return float(np.quantile(contrast[outline], 0.25)) if outline.any() else 0
