"""Computes the region to inpaint for a removed object: its mask, shadows and reflection."""

import numpy as np
from PIL import Image
from scipy import ndimage

from redraft.imaging.masks import (
    Mask,
    compute_channel_max,
    create_box_mask,
    dilate_mask,
    get_box_slices,
)
from redraft.scene.box import Box
from redraft.tools.editing.cast_shadows import detect_cast_shadow
from redraft.tools.editing.mask_growth import measure_outline_contrast
from redraft.tools.editing.reflections import detect_reflection
from redraft.tools.editing.shadows import detect_shadow, detect_soft_shadow

MIN_THIN_PART_CONTRAST = 8  # Levels of 255.
MIN_PENUMBRA_WIDTH = 5


def compute_removal_mask(
    image: Image.Image, mask: Mask, box: Box, neighbors: Mask, may_fly: bool
) -> Mask:
    margin = float(np.clip(0.05 * box.area**0.5, 3, 12))
    removal_mask = dilate_mask(include_thin_parts(image, mask, box), margin)
    removal_mask = ndimage.binary_fill_holes(removal_mask)
    secondary_mask = detect_cast_shadow(image, mask, neighbors) | detect_reflection(
        image, mask, neighbors
    )
    # A dark region beside an object that may be in flight is a cloud or a branch.
    if not may_fly:
        secondary_mask |= detect_shadow(image, removal_mask, box)
        secondary_mask |= detect_soft_shadow(image, dilate_mask(mask, 3), neighbors)
    return removal_mask | dilate_mask(secondary_mask, max(margin, MIN_PENUMBRA_WIDTH))


def include_thin_parts(image: Image.Image, mask: Mask, box: Box) -> Mask:
    """On a uniform background, add the thin parts that SAM misses, such as strings and legs."""
    search_box = box.pad_by(0.12 * max(box.width, box.height) + 2)
    region = get_box_slices(search_box.pad_by(4))
    pixels = np.asarray(image, np.float32)[region]
    search_mask = create_box_mask(search_box, mask.shape)[region]
    # Estimate the background per row, because a horizon often passes behind an object.
    outside = np.where(dilate_mask(mask[region], 2)[..., None], np.nan, pixels)
    valid_rows = ~np.isnan(outside).all(axis=(1, 2))
    background = pixels.copy()
    background[valid_rows] = np.nanmedian(outside[valid_rows], axis=1, keepdims=True)
    foreground = (compute_channel_max(pixels - background) > 22) & search_mask
    if not (~search_mask).any() or (foreground & ~mask[region]).sum() > 0.08 * search_mask.sum():
        return mask
    complete_mask = mask.copy()
    complete_mask[region] |= foreground & ndimage.binary_propagation(
        mask[region], mask=mask[region] | dilate_mask(foreground, 1)
    )
    # Shading also differs from the row's median, but has no outline. An enclosed highlight stays.
    fringe = dilate_mask(ndimage.binary_fill_holes(mask), 2)
    labels, label_count = ndimage.label(complete_mask & ~fringe, np.ones((3, 3)))
    for label in range(1, label_count + 1):
        if measure_outline_contrast(image, labels == label, mask) < MIN_THIN_PART_CONTRAST:
            complete_mask[labels == label] = False
    return complete_mask
