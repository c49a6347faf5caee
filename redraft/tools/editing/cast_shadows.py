"""Detects the distinct shadow that an object casts along the ground, however far it extends."""

import numpy as np
from PIL import Image
from scipy import ndimage

from redraft.imaging.masks import (
    Mask,
    Weights,
    compute_bounding_box,
    create_box_mask,
    dilate_mask,
    get_box_slices,
)
from redraft.scene.box import Box

MAX_LENGTH_RATIO = 2  # Of the object's longer side.
MAX_AREA_RATIO = 2.5  # Of the object's area.
BASE_HEIGHT_RATIO = 0.15  # The part of the object's height at which a shadow starts.
BRIGHTNESS_RANGE = (0.15, 0.84)  # Relative to the lit ground. A darker region is an object.
MAX_TINT = 0.3  # The spread of that ratio over the color channels. Skylight is slightly blue.
MIN_GROUND_FRACTION = 0.7  # Of the pixels around a shadow.
MIN_ELONGATION = 2
MIN_SURFACE_FILL_RATIO = 0.92


def compute_search_box(box: Box) -> Box:
    """Return the region in which the shadow of the object in `box` must end."""
    length = MAX_LENGTH_RATIO * max(box.width, box.height)
    return Box.of(box.left - length, box.top, box.right + length, box.bottom + 0.6 * length)


def detect_cast_shadow(image: Image.Image, mask: Mask, neighbors: Mask) -> Mask:
    """Return the dark region that starts at the base of `mask` and is surrounded by lit ground.

    A region that touches the mask of `neighbors` may be their shadow too, and is not returned.
    """
    shadow = np.zeros_like(mask)
    if not (box := compute_bounding_box(mask)):
        return shadow
    region = get_box_slices(compute_search_box(box))
    base_box = Box.of(box.left, box.bottom - BASE_HEIGHT_RATIO * box.height, *box.xyxy[2:])
    base = create_box_mask(base_box.pad_by(3), mask.shape)[region]
    sample = create_box_mask(base_box.pad_by(0.3 * box.area**0.5), mask.shape)
    sample[: int(base_box.top)] = False
    occupied = dilate_mask(mask[region] | neighbors[region], 2)
    if not (sample := sample[region] & ~occupied).any():
        return shadow
    ratio = _compute_ground_ratio(np.asarray(image, np.float32)[region], occupied, sample)
    channels = np.moveaxis(ratio, 2, 0).copy()  # Reducing the last axis is ten times slower.
    brightness, tint = channels.mean(axis=0), np.ptp(channels, axis=0)
    is_dark = ndimage.binary_opening((brightness < BRIGHTNESS_RANGE[1]) & ~occupied)
    is_ground = ~is_dark & (brightness < 1.25) & (tint < 0.2)
    labels, _ = ndimage.label(is_dark, np.ones((3, 3)))
    for label in np.unique(labels[base & dilate_mask(mask[region], 5) & is_dark]):
        component = labels == label
        surroundings = dilate_mask(component, 6)
        ring = surroundings & ~dilate_mask(component, 2) & ~occupied
        if (
            ring.any()
            and is_ground[ring].mean() >= MIN_GROUND_FRACTION
            and np.median(brightness[component]) > BRIGHTNESS_RANGE[0]
            and np.median(tint[component]) < MAX_TINT
            and not (surroundings & neighbors[region]).any()
            and _has_shadow_shape(component, mask[region])
        ):
            shadow[region] |= component
    return shadow


def is_supporting_surface(component: Mask, mask: Mask) -> bool:
    """Test whether `component` is a shelf or a mat: a rectangle that extends past both sides."""
    box, object_box = compute_bounding_box(component), compute_bounding_box(mask)
    if not (box and object_box):
        return False
    overhang = min(object_box.left - box.left, box.right - object_box.right)
    fill_ratio = (component | dilate_mask(mask, 3))[get_box_slices(box)].mean()
    return bool(overhang > 0.1 * object_box.width and fill_ratio > MIN_SURFACE_FILL_RATIO)


def _compute_ground_ratio(pixels: Weights, occupied: Mask, sample: Mask) -> Weights:
    """Divide the denoised `pixels` by the color of the brighter half of `sample`."""
    weights = (~occupied).astype(np.float32)[..., None]
    smooth = ndimage.uniform_filter(pixels * weights, (3, 3, 1)) / (
        ndimage.uniform_filter(weights, (3, 3, 1)) + 1e-6
    )
    colors = smooth[sample] + 4
    luminance = colors.sum(axis=1)
    return (smooth + 4) / np.median(colors[luminance >= np.median(luminance)], axis=0)


def _has_shadow_shape(component: Mask, mask: Mask) -> bool:
    """Test whether `component` is bounded, and lies on the ground instead of standing on it."""
    sides = (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1])
    border_length = sum(component[side].sum() for side in sides)
    if border_length > 0.02 * mask.sum() ** 0.5 or component.sum() > MAX_AREA_RATIO * mask.sum():
        return False
    if is_supporting_surface(component, mask):
        return False
    if np.logical_or.accumulate(mask)[component].mean() > 0.5:
        return True
    rows, columns = np.nonzero(component)
    variances, axes = np.linalg.eigh(np.cov(columns, rows))
    is_upright = abs(axes[1, 1]) > 0.8 and rows.mean() < np.nonzero(mask)[0].max()
    return bool(variances[1] > MIN_ELONGATION**2 * variances[0] and not is_upright)
