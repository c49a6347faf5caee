"""Measures how unlike its surroundings a fill is, which reveals broken lines and blocks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from redraft.imaging.masks import (
    Mask,
    Weights,
    apply_blur,
    compute_norm,
    dilate_mask,
    downscale_array,
)

# Patches are compared at a scale at which neither area is exceeded.
MAX_MASK_AREA = 1500
MAX_REGION_AREA = 16500
PATCH_SIDE = 7
RING_WIDTH = 8
MEAN_COLOR_WEIGHT = 0.3
MIN_MASKED_FRACTION = 0.3  # Of a patch that is measured.
ALIASING_TOLERANCE = 0.15  # Of a patch's contrast. An edge's subpixel position is no error.
MIN_GRAIN = 1.5  # Levels of 255.
MIN_RING_DISTANCE = 0.5
FILL_QUANTILE, RING_QUANTILE = 0.92, 0.2


def measure_patch_novelty(pixels: Weights, mask: Mask, excluded: Mask, covered: Mask) -> float:
    """Return how far the worst patches in `mask` are from their nearest patch outside it.

    An irregular surface hides an error, so the result is relative to the same distance for the
    patches around `mask`. Patches with a pixel of `excluded` are ignored, and those with a pixel of
    `covered` are not measured.
    """
    scale = min(1, (MAX_MASK_AREA / mask.sum()) ** 0.5, (MAX_REGION_AREA / mask.size) ** 0.5)
    if scale * min(mask.shape) < PATCH_SIDE:
        return 0

    def extract_patches(values: np.ndarray) -> np.ndarray:
        return sliding_window_view(downscale_array(values, scale), (PATCH_SIDE,) * 2, (0, 1))

    masked_fractions = (extract_patches(mask) > 0.5).mean(axis=(2, 3))
    is_usable = ~extract_patches(excluded).any(axis=(2, 3))
    is_source = is_usable & (masked_fractions == 0)
    is_ring = is_source & dilate_mask(masked_fractions > 0, RING_WIDTH)
    is_fill = is_usable & (masked_fractions > MIN_MASKED_FRACTION)
    is_fill &= ~extract_patches(covered).any(axis=(2, 3))
    if not (is_ring.any() and is_fill.any()):
        return 0
    patches = extract_patches(pixels)
    patches = patches - (1 - MEAN_COLOR_WEIGHT) * patches.mean(axis=(3, 4), keepdims=True)
    patches = patches.reshape(*is_source.shape, -1)
    grain = extract_patches(compute_norm(pixels - apply_blur(pixels, 1.5)))
    sources, (source_rows, source_columns) = patches[is_source], np.nonzero(is_source)

    def compute_distances(positions: np.ndarray, excludes_overlap: bool) -> np.ndarray:
        """Return the RMS distances, divided by each patch's fine texture."""
        rows, columns = positions.T
        targets = patches[rows, columns]
        costs = (sources**2).sum(axis=1) - 2 * targets @ sources.T
        if excludes_overlap:
            is_overlapping = np.abs(rows[:, None] - source_rows) < PATCH_SIDE
            costs[is_overlapping & (np.abs(columns[:, None] - source_columns) < PATCH_SIDE)] = (
                np.inf
            )
        distances = np.sqrt(((targets - sources[costs.argmin(axis=1)]) ** 2).mean(axis=1))
        contrast = targets.reshape(len(targets), 3, -1).std(axis=2).mean(axis=1)
        distances = np.maximum(distances - ALIASING_TOLERANCE * contrast, 0)
        return distances / (np.quantile(grain[rows, columns], 0.3, axis=(1, 2)) + MIN_GRAIN)

    fill_distances = compute_distances(np.argwhere(is_fill)[::2], excludes_overlap=False)
    ring_distances = compute_distances(np.argwhere(is_ring)[::4], excludes_overlap=True)
    ring_distance = np.quantile(ring_distances, RING_QUANTILE) + MIN_RING_DISTANCE
    return float(np.quantile(fill_distances, FILL_QUANTILE) / ring_distance)
