"""Detects an object's mirror image on water or on a polished surface below it."""

import numpy as np
from PIL import Image

from redraft.imaging.masks import (
    Mask,
    Weights,
    apply_blur,
    compute_bounding_box,
    compute_norm,
    dilate_mask,
    get_box_slices,
)
from redraft.scene.box import Box

SAMPLED_HEIGHT = 32  # Of the object, in the pixels at which it is compared with its reflection.
AXIS_RANGE = (0.8, 1.1)  # From the object's top, as a fraction of its height.
MIN_VISIBLE_RATIO = 0.4  # Of the object's area.
MIN_CORRELATION = 0.55
MIN_CONTRAST = 25  # Levels of 255.
MAX_SURROUNDING_CONTRAST_RATIO = 0.45
MAX_REFLECTANCE = 1.25  # Above 1, since the surface itself has some contrast.
RIPPLE_RATIO = 0.06  # Of the object's height.


def detect_reflection(image: Image.Image, mask: Mask, neighbors: Mask) -> Mask:
    """Return `mask` mirrored near its base if a plain surface shows it there, or an empty mask."""
    reflection = np.zeros_like(mask)
    if not (box := compute_bounding_box(mask)):
        return reflection
    margin, step = 0.3 * box.width + 4, max(round(box.height / SAMPLED_HEIGHT), 1)
    region = get_box_slices(
        Box.of(box.left - margin, box.top, box.right + margin, box.bottom + 1.3 * box.height)
    )
    pixels = apply_blur(np.asarray(image, np.float32)[region], 0.7 * step)[::step, ::step]
    body, occupied = mask[region][::step, ::step], (mask | neighbors)[region][::step, ::step]
    is_flank = ~body.any(axis=0)
    if not (is_flank[0] and is_flank[-1]):
        return reflection
    deviations = pixels - np.median(pixels[:, is_flank], axis=1, keepdims=True)
    row_sums = range(*(round(2 * ratio * box.height / step) for ratio in AXIS_RANGE))
    correlation, row_sum = max(
        ((_correlate_mirrored(deviations, body, occupied, each), each) for each in row_sums),
        default=(0, 0),
    )
    if correlation < MIN_CORRELATION:
        return reflection
    rows, mirrored_rows = _list_mirrored_rows(row_sum * step, len(mask[region]))
    reflection[region][rows] = mask[region][mirrored_rows]
    return dilate_mask(reflection, RIPPLE_RATIO * box.height)


def _list_mirrored_rows(row_sum: int, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows below the axis at `row_sum` / 2, and their mirror images."""
    rows = np.arange(row_sum // 2 + 1, min(row_sum + 1, row_count))
    return rows, row_sum - rows


def _correlate_mirrored(deviations: Weights, body: Mask, occupied: Mask, row_sum: int) -> float:
    """Return the correlation with the mirrored `body`, or 0 unless that stands out alone."""
    rows, mirrored_rows = _list_mirrored_rows(row_sum, len(body))
    mirrored = np.zeros_like(body)
    mirrored[rows] = body[mirrored_rows]
    is_free = ~dilate_mask(occupied, 1)
    inside = mirrored & is_free
    outside = dilate_mask(mirrored, 6) & ~dilate_mask(mirrored, 2) & is_free
    outside[: row_sum // 2 + 1] = False
    if inside.sum() <= MIN_VISIBLE_RATIO * body.sum() or not outside.any():
        return 0
    contrast, surrounding_contrast = (
        np.sqrt((compute_norm(deviations[each]) ** 2).mean()) for each in (inside, outside)
    )
    if contrast < max(MIN_CONTRAST, surrounding_contrast / MAX_SURROUNDING_CONTRAST_RATIO):
        return 0
    expected = (deviations * body[..., None])[mirrored_rows][is_free[rows]]
    actual = deviations[rows][is_free[rows]]
    expected_norm, actual_norm = np.linalg.norm(expected), np.linalg.norm(actual)
    if actual_norm > MAX_REFLECTANCE * expected_norm:
        return 0
    return float(np.vdot(expected, actual) / (expected_norm * actual_norm))
