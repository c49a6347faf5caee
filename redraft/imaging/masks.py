"""Operations on boolean masks and float weights, both of shape (height, width)."""

from collections.abc import Iterable
from functools import reduce

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from redraft.scene.box import Box

Mask = NDArray[np.bool_]
Weights = NDArray[np.float32]
MAX_KERNEL_RADIUS = 4  # Up to this radius, a kernel is faster than a distance transform.


def dilate_mask(mask: Mask, radius: float) -> Mask:
    """Dilate `mask` with a disk of `radius` pixels."""
    if radius > MAX_KERNEL_RADIUS:
        return feather_mask(mask, radius + 0.01) > 0
    padding, dilated = int(radius), np.zeros(mask.shape, bool)
    if box := compute_bounding_box(mask):
        region = get_box_slices(box.pad_by(padding))
        kernel = np.hypot(*np.indices((2 * padding + 1,) * 2) - padding) <= radius
        dilated[region] = cv2.dilate(mask[region].astype(np.uint8), kernel.astype(np.uint8))
    return dilated


def feather_mask(mask: Mask, radius: float) -> Weights:
    """Return weights that are 1 on `mask` and fall linearly to 0 at `radius` pixels from it."""
    weights = np.zeros(mask.shape, np.float32)
    if box := compute_bounding_box(mask):
        region = get_box_slices(box.pad_by(radius + 1))
        weights[region] = (1 - ndimage.distance_transform_edt(~mask[region]) / radius).clip(0, 1)
    return weights


def erode_mask(mask: Mask, radius: float) -> Mask:
    """Erode `mask` with a disk of `radius` pixels. The array's border does not erode it."""
    if not (box := compute_bounding_box(mask)):
        return mask
    region, eroded = get_box_slices(box.pad_by(1)), np.zeros_like(mask)
    eroded[region] = ~dilate_mask(~mask[region], radius)
    return eroded


def merge_masks(masks: Iterable[Mask], shape: tuple[int, ...]) -> Mask:
    """Return the union of `masks`, which may be empty. `shape` is (height, width)."""
    return reduce(np.logical_or, masks, np.zeros(shape, bool))


def compute_bounding_box(mask: Mask) -> Box | None:
    xyxy = Image.fromarray(mask).getbbox()
    return Box.of(*xyxy) if xyxy else None


def get_box_slices(box: Box) -> tuple[slice, slice]:
    """Return the row and column slices of `box`, clipped at 0."""
    left, top, right, bottom = (max(edge, 0) for edge in box.pixel_xyxy)
    return slice(top, bottom), slice(left, right)


def create_box_mask(box: Box, shape: tuple[int, ...]) -> Mask:
    """Return a mask that is True inside `box`. `shape` starts with height and width."""
    mask = np.zeros(shape[:2], bool)
    mask[get_box_slices(box)] = True
    return mask


def resize_mask(mask: Mask, size_wh: tuple[int, int]) -> Mask:
    """Resize `mask`. An output pixel is True if any source pixel that it samples is True."""
    return (
        np.asarray(Image.fromarray(mask).convert("L").resize(size_wh, Image.Resampling.BILINEAR))
        > 0
    )


def downscale_array(values: np.ndarray, scale: float) -> Weights:
    """Resize (height, width[, channels]) `values` by `scale`, averaging the pixels."""
    size_wh = [max(round(side * scale), 1) for side in values.shape[1::-1]]
    resized = cv2.resize(values.astype(np.float32), size_wh, interpolation=cv2.INTER_AREA)
    return np.asarray(resized, np.float32)


def compute_inscribed_radius(mask: Mask) -> float:
    """Return the radius in pixels of the largest disk inside `mask`."""
    box = compute_bounding_box(mask)
    return (
        float(ndimage.distance_transform_edt(np.pad(mask[get_box_slices(box)], 1)).max())
        if box
        else 0
    )


def cluster_mask(mask: Mask, gap: float) -> list[Mask]:
    """Split `mask` into clusters that are more than `gap` pixels apart."""
    labels, cluster_count = ndimage.label(dilate_mask(mask, gap / 2))
    return [mask & (labels == label) for label in range(1, cluster_count + 1)]


def compute_channel_max(differences: np.ndarray) -> np.ndarray:
    """Return the largest absolute value on the last axis. `np.max` is slow on so short an axis."""
    return reduce(np.maximum, np.moveaxis(np.abs(differences), -1, 0))


def compute_norm(vectors: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm on the last axis. `np.linalg.norm` is slow on so short an axis."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def apply_blur(values: Weights, sigma: float, known: Mask | None = None) -> Weights:
    """Apply a Gaussian filter to (height, width[, channels]) `values`, or only to `known` ones.

    At a large `sigma`, OpenCV's is much faster than SciPy's.
    """
    if known is None:
        blurred = cv2.GaussianBlur(values, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
        return np.asarray(blurred, np.float32).reshape(values.shape)
    weights = known.astype(np.float32).reshape(*known.shape, *[1] * (values.ndim - 2))
    return apply_blur(values * weights, sigma) / (apply_blur(weights, sigma) + 1e-6)


def compute_local_range(pixels: NDArray[np.uint8]) -> np.ndarray:
    """Return the range of each 3 x 3 neighborhood, in the channel where it is largest."""
    return compute_channel_max(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3))))


def _sum_blocks(values: np.ndarray) -> np.ndarray:
    """Sum each 2 x 2 block."""
    return values[::2, ::2] + values[::2, 1::2] + values[1::2, ::2] + values[1::2, 1::2]


def extrapolate_pixels(values: NDArray[np.floating], known: Mask) -> Weights:
    """Fill (height, width, channels) `values` smoothly outside `known`, by push-pull filtering."""
    if known.all() or not known.any():
        return values.astype(np.float32) * known.any()
    height, width = known.shape
    weight = np.pad(known, ((0, height % 2), (0, width % 2))).astype(np.float32)
    sums = np.pad(values * known[..., None], ((0, height % 2), (0, width % 2), (0, 0)))
    weight, sums = _sum_blocks(weight), _sum_blocks(sums)
    coarse = extrapolate_pixels(sums / np.maximum(weight, 1)[..., None], weight > 0)
    smooth = ndimage.uniform_filter(coarse.repeat(2, 0).repeat(2, 1), (3, 3, 1), mode="nearest")
    return np.where(known[..., None], values, smooth[:height, :width]).astype(np.float32)
