"""Finds what is attached to an object on a smooth background: a missed part, or its load."""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.segmentation import clear_border

from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    compute_channel_max,
    compute_local_range,
    dilate_mask,
    erode_mask,
)

MAX_SMOOTH_RANGE = 12  # Levels of 255, in a 3 x 3 window.
MIN_CONTRAST = 30  # Levels of 255.
MIN_AREA_RATIO = 0.005  # Of the object's area.
MIN_BACKGROUND_FRACTION = 0.6  # Of the pixels around a region.
MIN_ELEVATION_RATIO = 0.12  # Of the object's height.
JOINT_WIDTH = 3


def find_attached_regions(image: Image.Image, mask: Mask, excluded: Mask) -> list[Mask]:
    """Return the regions that touch `mask` and are otherwise enclosed by smooth background.

    A region that reaches the ground may stand on its own, so it must have the object's color.
    """
    if not (box := compute_bounding_box(mask)):
        return []
    pixels = np.asarray(image, np.int16)
    local_range = compute_local_range(np.asarray(image))
    is_smooth = (local_range <= MAX_SMOOTH_RANGE) & ~mask
    background = is_smooth & ~clear_border(is_smooth)
    body = dilate_mask(mask, JOINT_WIDTH)
    labels, _ = ndimage.label(clear_border(~background & ~body), np.ones((3, 3)))
    regions = []
    for label in np.setdiff1d(labels[dilate_mask(body, 1)], 0):
        component = labels == label
        if component.sum() < MIN_AREA_RATIO * mask.sum() or excluded[component].mean() > 0.1:
            continue
        ring = dilate_mask(component, 2) & ~component
        if background[ring].mean() < MIN_BACKGROUND_FRACTION:
            continue
        background_color = np.median(pixels[ring & background], axis=0)
        region = dilate_mask(component, JOINT_WIDTH + 1) & ~mask
        region[region] = compute_channel_max(pixels[region] - background_color) > MIN_CONTRAST
        region_box = compute_bounding_box(region)
        min_area = max(MIN_AREA_RATIO * mask.sum(), 0.3 * erode_mask(component, 1).sum())
        if not region_box or region.sum() < min_area:
            continue
        joint = mask & dilate_mask(region, 2 * JOINT_WIDTH)
        is_elevated = region_box.bottom < box.bottom - MIN_ELEVATION_RATIO * box.height
        if joint.any() and (is_elevated or _have_same_color(pixels, region, joint)):
            regions.append(region)
    return regions


def _have_same_color(pixels: np.ndarray, first: Mask, second: Mask) -> bool:
    difference = np.median(pixels[first], axis=0) - np.median(pixels[second], axis=0)
    return bool(np.abs(difference).max() < MIN_CONTRAST)
