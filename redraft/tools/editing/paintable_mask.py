"""Finds the pixels of an object that a recoloring may change."""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.morphology import remove_small_objects

from redraft.imaging.canvas import Cutout
from redraft.imaging.masks import Mask, dilate_mask, merge_masks
from redraft.scene.box import Box
from redraft.scene.categories import GARMENT_CLASSES, VEHICLE_CLASSES
from redraft.tools.editing.containers import exclude_contents, include_handle
from redraft.tools.editing.dominant_color import (
    LAB_WEIGHTS,
    MIN_SATURATED_CHROMATICITY,
    DominantColor,
    compute_chromaticity,
    find_dominant_color,
    has_windows,
    is_container,
)
from redraft.tools.editing.mask_growth import MIN_PART_CONTRAST, measure_outline_contrast
from redraft.tools.registry import BackendSet

# The parts that keep their color, by the classes whose masks may include them.
PROTECTED_PARTS = [
    (VEHICLE_CLASSES, ["wheel", "windshield", "window"]),
    (GARMENT_CLASSES - {"cap", "hat", "helmet"}, ["head", "hand"]),
    ({"computer", "laptop", "monitor", "phone", "television", "tv"}, ["screen"]),
]
MIN_PART_SCORE = 0.15
MIN_PAINT_CHROMA_RATIO = 0.5
MAX_SPECK_FRACTION = 0.02
MAX_PART_COUNT = 12
MAX_PART_FRACTION = 0.5  # Of the object's mask. A larger part is the object under another name.
MIN_HELD_OVERLAP = 0.4  # Of a neighbor's mask.
MAX_EXTENSION_DISTANCE = 16  # In Lab units.


def find_paintable_mask(
    image: Image.Image, mask: Mask, box: Box, noun: str, neighbors: list[Mask], backends: BackendSet
) -> tuple[Mask, Mask]:
    """Return the paintable pixels of the object in `mask`, and those of its protected parts.

    `box` is its detected box in `image`. Smaller `neighbors` lie on it, as a bag does on a chair.
    """
    segmenter = backends.segmenter
    mask = _drop_foreign_parts(image, mask, segmenter.segment(image, [box])[0])
    mask |= include_handle(image, mask, noun, segmenter) & ~merge_masks(neighbors, mask.shape)
    mask = exclude_smaller_masks(mask, neighbors)
    if is_container(noun):
        mask = exclude_contents(image, mask, segmenter)
    parts = _segment_protected_parts(image, mask, box, noun, backends)
    return mask & ~parts, parts


def exclude_smaller_masks(mask: Mask, others: list[Mask]) -> Mask:
    """Subtract the smaller `others` that lie on `mask`. One that only overlaps it lies under it."""
    smaller = [
        other
        for other in others
        if MIN_HELD_OVERLAP * other.sum() < mask[other].sum() < MAX_PART_FRACTION * mask.sum()
    ]
    return mask & ~merge_masks(smaller, mask.shape)


def _drop_foreign_parts(image: Image.Image, mask: Mask, body: Mask) -> Mask:
    """Drop the parts of `mask` outside `body` that have another color, and stray specks.

    A tail stays, and a stand does not. A speck has no visible outline, unlike an occluded sleeve.
    """
    pixels, result = np.asarray(image), mask & body
    if not result.any():
        return mask.copy()
    body_lab = rgb2lab(np.median(pixels[result], axis=0) / 255)
    labels, _ = ndimage.label(mask & ~body, np.ones((3, 3)))
    for label, region in enumerate(ndimage.find_objects(labels), start=1):
        part = labels[region] == label
        part_lab = rgb2lab(np.median(pixels[region][part], axis=0) / 255)
        result[region] |= part & _is_same_material(part_lab, body_lab)
    core = remove_small_objects(result, max_size=int(MAX_SPECK_FRACTION * result.sum()))
    labels, label_count = ndimage.label(result & ~core, np.ones((3, 3)))
    for part in (labels == label for label in range(1, label_count + 1)):
        result[part] = measure_outline_contrast(image, part, core) > MIN_PART_CONTRAST
    return result


def _is_same_material(lab: np.ndarray, body_lab: np.ndarray) -> bool:
    """Test whether two Lab colors are close, or are one saturated color in different light."""
    chromaticity, body_chromaticity = compute_chromaticity(lab), compute_chromaticity(body_lab)
    return bool(
        np.linalg.norm((lab - body_lab) * LAB_WEIGHTS) < MAX_EXTENSION_DISTANCE
        or abs(body_chromaticity)
        > max(MIN_SATURATED_CHROMATICITY, 2 * abs(chromaticity - body_chromaticity))
    )


def _segment_protected_parts(
    image: Image.Image, mask: Mask, box: Box, noun: str, backends: BackendSet
) -> Mask:
    names = next((names for nouns, names in PROTECTED_PARTS if noun.split()[-1] in nouns), [])
    detections = [
        each
        for each in (backends.detector.detect(image, names) if names else [])
        if each.noun in names and each.score >= MIN_PART_SCORE
        if each.box.compute_intersection_area(box) and each.box.area < MAX_PART_FRACTION * box.area
    ]
    detections.sort(key=lambda each: -each.score)
    boxes = [each.box for each in detections[:MAX_PART_COUNT]]
    parts = backends.segmenter.segment(image, boxes) if boxes else []
    protected = merge_masks(
        (part for part in parts if part[mask].mean() < MAX_PART_FRACTION), mask.shape
    )
    if protected.any() and has_windows(noun):
        paint = find_dominant_color(Cutout(image, Image.fromarray(mask).convert("L"), box), noun)
        # A wheel's mask may include a painted fender.
        protected &= ~dilate_mask(_find_paint(image, protected, paint), 2)
    return protected


def _find_paint(image: Image.Image, region: Mask, paint: DominantColor) -> Mask:
    """Return the pixels of `region` that have the hue of `paint`, if it has one."""
    is_paint, lab = np.zeros_like(region), rgb2lab(np.asarray(image)[region])
    is_saturated = np.hypot(*lab[:, 1:].T) > MIN_PAINT_CHROMA_RATIO * np.hypot(*paint.lab[1:])
    is_paint[region] = is_saturated & (paint.compute_hue_match(lab) == 1) & paint.is_chromatic
    return is_paint
