"""Fills a mask row by row, which continues horizontal bands such as a horizon or a table's edge."""

import numpy as np
from scipy import ndimage

from redraft.imaging.masks import (
    Mask,
    Weights,
    compute_channel_max,
    compute_inscribed_radius,
    dilate_mask,
    extrapolate_pixels,
)

MIN_SAMPLE_COUNT = 8  # Pixels at the end of a run, whose median is its color.
RING_WIDTH = 6
DENOISING_SIGMA = 2  # Pixels, along a row.
MAX_HORIZONTAL_GRADIENT = 0.9  # Levels of 255 per pixel.
MAX_ROW_DIFFERENCE = 16  # Levels of 255, between the two ends of a gap.


def interpolate_rows(pixels: Weights, mask: Mask, known: Mask) -> Weights:
    """Return `pixels` with `mask` interpolated between the runs of `known` pixels in each row."""
    sample_count = max(round(compute_inscribed_radius(mask) / 2), MIN_SAMPLE_COUNT)
    result = np.where(mask[..., None], extrapolate_pixels(pixels, known), pixels)
    for y in np.flatnonzero(mask.any(axis=1) & known.any(axis=1)):
        sources, targets = np.flatnonzero(known[y]), np.flatnonzero(mask[y])
        runs = np.split(sources, np.flatnonzero(np.diff(sources) > 1) + 1)
        ends = [end for run in runs for end in (run[:sample_count], run[-sample_count:])]
        positions = [(end[0] + end[-1]) / 2 for end in ends]
        # On so few values, `np.median` is ten times slower.
        colors = np.transpose([np.sort(pixels[y, end], axis=0)[len(end) // 2] for end in ends])
        result[y, targets] = np.transpose([np.interp(targets, positions, each) for each in colors])
    return result


def has_uniform_rows(pixels: Weights, mask: Mask, known: Mask) -> bool:
    """Test whether the `known` pixels around `mask` are plain horizontal bands."""
    ring = dilate_mask(mask, RING_WIDTH) & known
    weights = ndimage.gaussian_filter1d(known.astype(np.float32), DENOISING_SIGMA, axis=1)
    smooth = ndimage.gaussian_filter1d(pixels * known[..., None], DENOISING_SIGMA, axis=1)
    smooth /= weights[..., None] + 1e-6
    gradient = compute_channel_max(np.diff(smooth, axis=1, append=smooth[:, -1:]))
    if not ring.any() or np.quantile(gradient[ring], 0.98) > MAX_HORIZONTAL_GRADIENT:
        return False
    for y in np.flatnonzero(mask.any(axis=1)):
        sources = np.flatnonzero(known[y])
        steps = np.diff(smooth[y, sources], axis=0)[np.diff(sources) > 1]
        if not len(sources) or np.abs(steps).max(initial=0) > MAX_ROW_DIFFERENCE:
            return False
    return True
