"""Replaces a low-resolution fill with a mosaic of full-resolution regions of the same image."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy import sparse
from scipy.sparse.linalg import splu

from redraft.imaging.graph_cut import list_grid_edges
from redraft.imaging.masks import (
    Mask,
    Weights,
    apply_blur,
    compute_bounding_box,
    compute_inscribed_radius,
    compute_norm,
    dilate_mask,
    downscale_array,
    extrapolate_pixels,
    get_box_slices,
    resize_mask,
)
from redraft.imaging.shift_map import ShiftMap, compute_shift_map
from redraft.scene.box import Box
from redraft.tools.meter import check_limits

# The shift map is computed at a scale at which neither area is exceeded.
MAX_MASK_AREA = 2000
MAX_REGION_AREA = 22000
TEXTURE_WEIGHT = 8
MAX_COLOR_STEP = 30  # Levels of 255. A larger difference is an edge, and is not blended.
GUIDE_COLOR_WEIGHT = 0.002
RING_COLOR_WEIGHT = 0.5
# In the pixels of the shift map.
SEAM_SIGMA = 0.8
SHADING_SIGMA = 6
MAX_DETAIL_GRADIENT = 6  # Levels of 255 per pixel.


class Mosaic(NamedTuple):
    """The arrays cover one region of an image, at a low resolution."""

    shift_map: ShiftMap
    mask: Mask
    known: Mask
    guide: Weights
    corrections: Weights  # Added to the copied colors, so that they are continuous at the seams.


def compute_mosaic_region(mask: Mask) -> Box:
    """Return the box around `mask` from which regions are copied. It is wider than it is high."""
    bounds, margin = Box.of(0, 0, *mask.shape[::-1]), max(compute_inscribed_radius(mask), 8)
    xyxy = (compute_bounding_box(mask) or bounds).xyxy + margin * np.array([-5, -3, 5, 3])
    return Box.of(*Box.of(*xyxy).clip_to(bounds).pixel_xyxy)


def plan_mosaic(image: Image.Image, mask: Mask, keep_out: Mask, seed: int) -> Mosaic:
    """Plan to replace the blurry fill of `image` in `mask`. `keep_out` is never copied."""
    scale = min(1, (MAX_MASK_AREA / mask.sum()) ** 0.5, (MAX_REGION_AREA / mask.size) ** 0.5)
    gray = np.asarray(image.convert("L"), np.float32)
    contrast = np.dstack([np.abs(cv2.Sobel(gray, -1, x, 1 - x)) / 8 for x in (0, 1)])
    mask, excluded = downscale_array(mask, scale) > 0, downscale_array(keep_out, scale) > 0
    known = ~(mask | excluded)
    contrast = downscale_array(contrast, scale)
    # The mask should have the texture that surrounds it, and the edges that the fill has.
    contrast = np.maximum(
        extrapolate_pixels(apply_blur(contrast, 1.5, known), known),
        apply_blur(contrast, 1.5, ~excluded) * mask[..., None],
    )
    texture = TEXTURE_WEIGHT * (np.sqrt(contrast + 0.5) - 0.5**0.5)
    guide = extrapolate_pixels(downscale_array(np.asarray(image), scale), ~excluded)
    shift_map = compute_shift_map(guide, texture, mask, known, seed, check_limits)
    return Mosaic(shift_map, mask, known, guide, _solve_corrections(shift_map, guide, mask))


def _solve_corrections(shift_map: ShiftMap, guide: Weights, mask: Mask) -> Weights:
    """Return the offsets that keep each copy's gradients and join it to its neighbors' colors."""
    domain = shift_map.labels >= 0
    labels, positions, edges = (
        shift_map.labels[domain],
        np.argwhere(domain),
        list_grid_edges(domain),
    )

    def get_colors(labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
        sources = (positions + shift_map.offsets[labels]).clip(0, np.subtract(mask.shape, 1))
        return guide[sources[..., 0], sources[..., 1]]

    def compute_weights(differences: np.ndarray) -> np.ndarray:
        return 1 / (1 + (compute_norm(differences) / MAX_COLOR_STEP) ** 2)

    first, second = (get_colors(each, positions[edges]) for each in labels[edges])
    steps, errors = (second - first).mean(axis=0), guide[domain] - get_colors(labels, positions)
    identity = sparse.eye_array(len(labels), format="csr")
    difference = identity[edges[0]] - identity[edges[1]]
    weighted = difference.T @ sparse.diags_array(compute_weights(steps))
    weights = np.where(mask[domain], GUIDE_COLOR_WEIGHT, RING_COLOR_WEIGHT)
    weights *= compute_weights(errors) ** 2
    system = weighted @ difference + sparse.diags_array(weights)
    corrections = np.zeros_like(guide)
    corrections[domain] = splu(system.tocsc()).solve(weighted @ steps + weights[:, None] * errors)
    return corrections


def measure_unmatched_detail(mosaic: Mosaic, covered: Mask) -> float:
    """Return the guide's gradient where no copy replaces it, averaged over the visible mask.

    The guide mixes unrelated surfaces there, which appears as a smear or a bent edge. `covered`
    marks the hidden pixels of the region, at any resolution.
    """
    visible = mosaic.mask & ~resize_mask(covered, mosaic.mask.shape[::-1])
    smooth = apply_blur(mosaic.guide, 1)
    # Shading is not detail: its gradient vanishes in the high-pass image.
    gradient = np.minimum(
        *(
            compute_norm(np.hypot(*(cv2.Sobel(each, -1, x, 1 - x) / 8 for x in (0, 1))))
            for each in (smooth, smooth - apply_blur(smooth, SHADING_SIGMA))
        )
    )
    unmatched = visible & (mosaic.shift_map.labels == 0)
    return float(np.minimum(gradient[unmatched], MAX_DETAIL_GRADIENT).sum() / max(visible.sum(), 1))


def render_mosaic(image: Image.Image, mosaic: Mosaic) -> Image.Image:
    """Apply `mosaic` to `image`, which shows its region at any resolution."""
    (labels, offsets), source, result = mosaic.shift_map, np.asarray(image), np.array(image)
    scale_xy = np.divide(image.size, labels.shape[::-1])
    total_weights = np.full(labels.shape, 1e-6, np.float32)
    for label in np.unique(labels[labels >= 0]):
        check_limits()
        region = labels == label
        weights = apply_blur(region.astype(np.float32), SEAM_SIGMA) ** 3
        if label:
            weights *= np.roll(mosaic.known, -offsets[label], axis=(0, 1))
        total_weights += weights
        if not (label and (box := compute_bounding_box(dilate_mask(region, 2)))):
            continue
        box = Box.of(*(box.xyxy * np.tile(scale_xy, 2))).clip_to(Box.of(0, 0, *image.size))
        target = result[get_box_slices(box)]
        corner, size_wh = np.array(box.pixel_xyxy[:2]), target.shape[1::-1]
        layers = np.dstack([apply_blur(mosaic.corrections, 1, region), weights / total_weights])
        layers = _resample_array(layers, (corner + 0.5) / scale_xy - 0.5, 1 / scale_xy, size_wh)
        shift_xy = (offsets[label, ::-1] * scale_xy).round()
        copy = _resample_array(source, corner + shift_xy, np.ones(2), size_wh) + layers[..., :3]
        target[:] = (target + layers[..., 3:] * (copy - target)).round().clip(0, 255)
    return Image.fromarray(result)


def _resample_array(
    values: np.ndarray, origin_xy: np.ndarray, step_xy: np.ndarray, size_wh: tuple[int, ...]
) -> np.ndarray:
    """Sample `values` bilinearly on a grid of `size_wh` points, which may leave the array."""
    return cv2.warpAffine(
        values,
        np.column_stack([np.diag(step_xy), origin_xy]),
        size_wh,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
