"""Detects visible defects where an object was removed. All masks are in the images' pixels."""

import numpy as np
from PIL import Image
from scipy import ndimage

from redraft.imaging.masks import (
    Mask,
    Weights,
    compute_bounding_box,
    compute_channel_max,
    compute_inscribed_radius,
    dilate_mask,
    erode_mask,
    extrapolate_pixels,
    get_box_slices,
)

# Levels of 255.
MAX_UNCHANGED_LEVEL = 10
MIN_REMNANT_CONTRAST = 30
MIN_FILLED_LEVEL = 2
MAX_REMNANT_FRACTION = 0.015  # Of the object's area.
MIN_REMNANT_AREA = 24
# Levels per pixel. A visible edge is this strong: the first value on a smooth surface.
EDGE_GRADIENT_RANGE = (1.4, 5)
MAX_SEAM_FRACTION = 0.22  # Of a contour's length, in excess of the surroundings' fraction.
MAX_BLOCK_FRACTION = 0.02  # Of a fill's area.
MAX_PATTERN_FRACTION = 0.15
MIN_TEXTURE_RATIO = 0.3
MIN_CONTOUR_AREA = 60
CONTOUR_OFFSETS = (-7, -4, -1)  # Of each 3 px band from the outline. Negative is inside.


def compute_difference(source: Image.Image, edited: Image.Image) -> Weights:
    """Return the largest channel difference of each pixel, averaged over 3 x 3 pixels."""
    difference = np.asarray(source, np.float32) - np.asarray(edited, np.float32)
    return ndimage.uniform_filter(compute_channel_max(difference), 3)


def has_remnant(source: Image.Image, edited: Image.Image, mask: Mask, hidden: Mask) -> bool:
    """Test whether a part of the object in `mask` is unchanged, and stands out in `edited`."""
    unchanged = (compute_difference(source, edited) <= MAX_UNCHANGED_LEVEL) & mask & ~hidden
    min_area = max(MAX_REMNANT_FRACTION * mask.sum(), MIN_REMNANT_AREA)
    if unchanged.sum() < min_area:
        return False
    pixels = np.asarray(edited, np.float32)
    background = extrapolate_pixels(pixels, ~dilate_mask(mask, 4) & ~hidden)
    labels, _ = ndimage.label(
        unchanged & (compute_channel_max(pixels - background) > MIN_REMNANT_CONTRAST)
    )
    # A fill matches the object by chance only in specks.
    areas = np.bincount(labels.ravel())[1:]
    return bool(areas[areas >= min_area / 2].sum() >= min_area)


def compute_filled_region(source: Image.Image, edited: Image.Image, mask: Mask) -> Mask:
    """Return `mask` and the changed pixels that are connected to it."""
    changed = ndimage.binary_opening(compute_difference(source, edited) > MIN_FILLED_LEVEL)
    labels, _ = ndimage.label(changed | mask)
    return ndimage.binary_fill_holes(np.isin(labels, np.unique(labels[mask])))


def is_smeared(image: Image.Image, mask: Mask, covered: Mask) -> bool:
    """Test whether the inpainted `mask` lacks the texture that surrounds it."""
    box = compute_bounding_box(mask)
    if box is None or compute_inscribed_radius(mask & ~covered) < 6:
        return False
    region = get_box_slices(box.pad_by(14))
    gray, mask = np.asarray(image.convert("L"), np.float32)[region], mask[region]
    inside, outside = erode_mask(mask, 3), dilate_mask(mask, 12) & ~dilate_mask(mask, 3)
    inside, outside = inside & ~covered[region], outside & ~covered[region]
    if not (inside.any() and outside.any()):
        return False
    detail = np.abs(gray - ndimage.gaussian_filter(gray, 3))
    # If part of the border is smooth, such as a wall, a smooth fill is plausible.
    is_textured = np.quantile(ndimage.uniform_filter(detail, 7)[outside], 0.2) > 3
    return bool(
        is_textured and np.median(detail[inside]) < MIN_TEXTURE_RATIO * np.median(detail[outside])
    )


def has_foreign_pattern(edited: Image.Image, filled: Mask, pasted: Mask) -> bool:
    """Test whether much of `filled` has far more detail than its nearest surroundings."""
    ring = dilate_mask(filled, 16) & ~dilate_mask(filled, 4) & ~pasted
    gray = np.asarray(edited.convert("L"), np.float32)
    fine_detail = np.abs(gray - ndimage.gaussian_filter(gray, 2))
    detail = ndimage.uniform_filter(fine_detail, 9)
    expected = extrapolate_pixels(detail[..., None], ring)[..., 0]
    # A texture has detail at most pixels, unlike the outline of an object that was completed.
    is_dense = ndimage.uniform_filter((fine_detail > 2).astype(np.float32), 15) > 0.6
    is_foreign = (detail > 2 * expected + 2) & is_dense & filled & ~pasted
    return bool(ring.any() and is_foreign.sum() > MAX_PATTERN_FRACTION * filled.sum())


def find_edge_defect(
    edited: Image.Image, filled: Mask, mask: Mask, pasted: Mask, neighbors: Mask
) -> str | None:
    """Name the edges in the `filled` region that its surroundings do not explain, if any.

    `mask` is the removed object, and the outlines of `pasted` and `neighbors` are not defects.
    """
    box = compute_bounding_box(filled)
    assert box
    region = get_box_slices(box.pad_by(20))
    filled, mask, neighbors = filled[region], mask[region], neighbors[region]
    visible = ~dilate_mask(pasted[region] | neighbors, 6)
    pixels = np.asarray(edited, np.float32)[region]
    dy, dx = (
        ndimage.gaussian_filter(pixels, 1.5, order, axes=(0, 1)) for order in ((1, 0), (0, 1))
    )
    magnitude = compute_channel_max(np.hypot(dx, dy))
    ring = dilate_mask(filled, 14) & ~dilate_mask(filled, 6) & visible
    if ring.sum() < MIN_CONTOUR_AREA:
        return None
    min_gradient = np.clip(4 * np.quantile(magnitude[ring], 0.75), *EDGE_GRADIENT_RANGE)
    is_edge = magnitude > min_gradient
    # A table edge or a door frame that passes the region may coincide with its outline.
    for axis, derivative in ((1, dy), (0, dx)):
        is_parallel = is_edge & (compute_channel_max(derivative) > 0.95 * magnitude)
        count = (is_parallel & ring).sum(axis=axis, keepdims=True)
        is_line = count > 0.3 * ring.sum(axis=axis, keepdims=True)
        is_edge &= ~(is_parallel & dilate_mask(is_line, 3))

    for name, outlined in (("a seam", filled), ("an outline of the object", mask)):
        distance = ndimage.gaussian_filter(
            ndimage.distance_transform_edt(~outlined) - ndimage.distance_transform_edt(outlined), 2
        )
        normal_y, normal_x = (component[..., None] for component in np.gradient(distance))
        is_aligned = is_edge & (
            compute_channel_max(dx * normal_x + dy * normal_y) > 0.9 * magnitude
        )
        for offset in CONTOUR_OFFSETS:
            band = (distance > offset) & (distance <= offset + 3) & visible
            if band.sum() >= MIN_CONTOUR_AREA and (
                is_aligned[band].mean() - is_aligned[ring].mean() > MAX_SEAM_FRACTION
            ):
                return name
    interior = erode_mask(filled, 2) & visible
    # An editor may complete a neighbor that the object occluded.
    is_isolated = not (dilate_mask(mask, 4) & neighbors).any()
    is_smooth = is_isolated and magnitude[ring].max() < 2 * EDGE_GRADIENT_RANGE[0]
    if is_smooth and is_edge[interior].sum() > max(
        MAX_BLOCK_FRACTION * interior.sum(), MIN_CONTOUR_AREA
    ):
        return "a block on a smooth surface"
    return None
