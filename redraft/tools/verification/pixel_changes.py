"""Verifies on pixels what boxes and color names cannot show: flips, lightness and shape."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from redraft.imaging.color_classification import compute_foreground_likelihood
from redraft.imaging.masks import compute_local_range
from redraft.scene.box import Box
from redraft.scene.layout import SceneObject

SAMPLE_SIDE = 48
SYMMETRY_TOLERANCE = 1.0  # The mean error, of 255, that resampling a symmetric object causes.
MIN_LEVEL_CHANGE = 3.0  # Of 255.
MIN_SHIFT_FRACTION = 0.4  # Of the requested change.
MIN_EDGE_CONTRAST = 16  # Of 255.
MIN_KEPT_CONTRAST_RATIO = 0.35
MIN_KEPT_EDGE_FRACTION = 0.85


def compare_pixels(
    source: Image.Image, edited: Image.Image, before: SceneObject, after: SceneObject
) -> tuple[bool, str]:
    """Return whether `edited` shows `after.flip` and `after.lightness_shift`, and the evidence."""
    old_pixels, new_pixels = _sample_box(source, before.box), _sample_box(edited, after.box)
    old_weights = new_weights = _compute_object_weights(source, before.box)
    checks: list[tuple[bool, str]] = []
    if after.flip:
        axis = int(after.flip == "horizontal")
        new_weights = np.flip(old_weights, axis)
        is_flipped = _measure_error(new_pixels, np.flip(old_pixels, axis), new_weights) <= (
            _measure_error(new_pixels, old_pixels, new_weights) + SYMMETRY_TOLERANCE
        )
        checks.append((is_flipped, f"Its pixels are {'' if is_flipped else 'not '}flipped."))
    if shift := after.lightness_shift:
        old_level = np.average(old_pixels.mean(axis=2), weights=old_weights)
        new_level = np.average(new_pixels.mean(axis=2), weights=new_weights)
        expected_change = abs(shift) * (old_level if shift < 0 else (255 - old_level) / 2)
        min_change = max(MIN_SHIFT_FRACTION * expected_change, MIN_LEVEL_CHANGE)
        evidence = f"Its mean level went from {old_level:.0f} to {new_level:.0f} of 255."
        checks.append((bool(np.sign(shift) * (new_level - old_level) >= min_change), evidence))
    return all(is_met for is_met, _ in checks), " ".join(evidence for _, evidence in checks)


def has_same_edges(source: Image.Image, edited: Image.Image, box: Box) -> bool:
    """Test whether `edited` has the edges of `source` around `box`, whatever their contrast."""
    old_edges, new_edges = (
        compute_local_range(_sample_box(image, box.scale_about_center(1.2)).astype(np.uint8))
        for image in (source, edited)
    )
    is_strong = old_edges >= max(np.quantile(old_edges, 0.8), MIN_EDGE_CONTRAST)
    is_kept = new_edges[is_strong] > MIN_KEPT_CONTRAST_RATIO * old_edges[is_strong]
    return bool(is_kept.sum() > MIN_KEPT_EDGE_FRACTION * is_strong.sum())


def _sample_box(image: Image.Image, box: Box) -> NDArray[np.float64]:
    xyxy = box.clip_to(Box.of(0, 0, *image.size)).xyxy
    return np.asarray(image.resize((SAMPLE_SIDE, SAMPLE_SIDE), box=xyxy), float)


def _measure_error(
    first: NDArray[np.float64], second: NDArray[np.float64], weights: NDArray[np.float64]
) -> float:
    return float(np.average(np.abs(first - second).mean(axis=2), weights=weights))


def _compute_object_weights(image: Image.Image, box: Box) -> NDArray[np.float64]:
    """Weight each sample of `box` by how rare its color is in the surroundings."""
    image_bounds = Box.of(0, 0, *image.size)
    box = box.clip_to(image_bounds)
    window = box.scale_about_center(1.5).clip_to(image_bounds)
    scale_x, scale_y = SAMPLE_SIDE / box.width, SAMPLE_SIDE / box.height
    left, top = int((box.left - window.left) * scale_x), int((box.top - window.top) * scale_y)
    size = round(window.width * scale_x), round(window.height * scale_y)
    region = np.s_[top : top + SAMPLE_SIDE, left : left + SAMPLE_SIDE]
    inside = np.zeros(size[::-1], bool)
    inside[region] = True
    sample = image.resize(size, box=window.xyxy)
    return compute_foreground_likelihood(sample, inside, ~inside)[region] ** 2
