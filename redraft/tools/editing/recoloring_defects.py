"""Finds what a viewer would object to in a recolored object, from its pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab

from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    dilate_mask,
    erode_mask,
    extrapolate_pixels,
)
from redraft.scene.box import Box
from redraft.scene.categories import ANIMATE_CLASSES
from redraft.tools.editing.dominant_color import (
    MIN_SATURATED_CHROMATICITY,
    compute_chromaticity,
    get_outer_wall,
    has_hue,
    has_one_material,
    has_windows,
    is_container,
)

ANALYSIS_SIDE = 200
# In Lab units.
MIN_CHANGE_DISTANCE = 10
MAX_SAME_SURFACE_DISTANCE = 5
MIN_OUTLINE_CONTRAST = 8
OUTLINE_WEIGHTS = np.array([0.6, 1.2, 1.2])  # Lighting changes L* along an outline.
# Fractions of the object's mask.
MIN_COVERAGE, MIN_VEHICLE_COVERAGE, MIN_OUTER_WALL_COVERAGE = 0.55, 0.35, 0.75
MIN_NEUTRAL_COVERAGE, MIN_NEUTRAL_VEHICLE_COVERAGE = 0.86, 0.7
NEUTRAL_PIXEL_WEIGHT = 0.5
# Of the recolored area, for unchanged pixels of any saturated color and of the source color.
MAX_RESIDUAL_RATIO, MAX_SOURCE_COLOR_RATIO = 0.5, 0.1
MAX_SAME_HUE_OFFSET = 20  # Degrees.
MIN_HUED_CHROMATICITY = 0.3
MAX_FALSE_CONTOUR_RATIO = 0.35  # Of the square root of the recolored area.
MAX_INVISIBLE_OUTLINE_FRACTION = 0.25
# In L* units.
MIN_CLIPPING_LIFT = 15
MAX_FLAT_SPREAD = 8


class RecoloringDefect(NamedTuple):
    description: str  # A predicate, such as "left patches".
    is_incomplete: bool = False  # Whether recoloring more of the mask may repair it.


def find_recoloring_defect(
    source: Image.Image, edited: Image.Image, mask: Mask, noun: str
) -> RecoloringDefect | None:
    """Return the first defect of the object in `mask`, or None."""
    if not (box := compute_bounding_box(mask)):
        return None
    box = box.scale_about_center(1.3).clip_to(Box.of(0, 0, *source.size))
    scale = ANALYSIS_SIDE / max(box.width, box.height)
    size = max(round(scale * box.width), 1), max(round(scale * box.height), 1)
    before, after, mask_pixels = (
        np.asarray(image.resize(size, box=box.xyxy))
        for image in (source, edited, Image.fromarray(mask).convert("L"))
    )
    recoloring = _Recoloring(rgb2lab(before), rgb2lab(after), mask_pixels > 127, noun)
    if description := recoloring.describe_missing_part():
        return RecoloringDefect(description, is_incomplete=True)
    if recoloring.has_invisible_outline():
        return RecoloringDefect("gave it an outline that does not follow the object")
    if recoloring.is_shading_clipped():
        return RecoloringDefect("made it flat, since much of its shading is clipped to black")
    return None


@dataclass
class _Recoloring:
    """The Lab pixels around an object before and after its recoloring, and its mask."""

    lab: np.ndarray
    edited_lab: np.ndarray
    mask: Mask
    noun: str

    @cached_property
    def changed(self) -> Mask:
        return np.asarray(np.linalg.norm(self.edited_lab - self.lab, axis=2) > MIN_CHANGE_DISTANCE)

    @cached_property
    def is_done(self) -> Mask:
        """The pixels that changed, or that had the new color already."""
        distances = np.linalg.norm(
            self.lab - np.median(self.edited_lab[self.changed], axis=0), axis=2
        )
        return np.asarray(self.changed | (distances < 2 * MIN_CHANGE_DISTANCE))

    def describe_missing_part(self) -> str | None:
        if not (self.changed & self.mask).any():
            return "changed only 0% of it"
        surface = get_outer_wall(self.mask) if is_container(self.noun) else self.mask
        is_done = self.is_done[surface]
        is_saturated = np.abs(compute_chromaticity(self.lab[surface])) > MIN_SATURATED_CHROMATICITY
        # Unchanged neutral pixels are often outlines, markings or shadows, so they count less.
        importance = np.where(is_done | is_saturated, 1, NEUTRAL_PIXEL_WEIGHT)
        if is_done.sum() < self._get_min_coverage() * importance.sum():
            return f"changed only {is_done.mean():.0%} of it"
        if (is_saturated & ~is_done).sum() > MAX_RESIDUAL_RATIO * is_done.sum():
            return "left a large part in another color"
        if self._measure_source_color() > MAX_SOURCE_COLOR_RATIO:
            return "left a part in the original color"
        if self._measure_false_contour() > MAX_FALSE_CONTOUR_RATIO:
            return "left patches"
        return None

    def _get_min_coverage(self) -> float:
        if is_container(self.noun):
            return MIN_OUTER_WALL_COVERAGE
        # The neutral part of a many-colored mask is often the background that shows through it.
        chromaticity = np.median(np.abs(compute_chromaticity(self.lab[self.changed])))
        is_neutral = chromaticity < MIN_HUED_CHROMATICITY
        if has_windows(self.noun):
            return MIN_NEUTRAL_VEHICLE_COVERAGE if is_neutral else MIN_VEHICLE_COVERAGE
        has_markings = has_one_material(self.noun) or self.noun.split()[-1] in ANIMATE_CLASSES
        return MIN_NEUTRAL_COVERAGE if is_neutral and not has_markings else MIN_COVERAGE

    def _measure_source_color(self) -> float:
        """Return the unchanged area that has the former hue, relative to the changed area."""
        changed = self.changed & self.mask
        if not has_hue(source_lab := np.median(self.lab[changed], axis=0)):
            return 0
        unchanged = self.lab[self.mask & ~self.is_done]
        ratios = compute_chromaticity(unchanged) / compute_chromaticity(source_lab)
        hue_offsets = np.abs(np.angle(ratios, deg=True))
        is_same = (hue_offsets < MAX_SAME_HUE_OFFSET) & (np.abs(ratios) > 0.7)
        return float(is_same.sum() / changed.sum())

    def _measure_false_contour(self) -> float:
        """Measure the new outline inside the mask that had the same color on both sides."""
        sides = [erode_mask(region, 1) for region in (self.changed, ~self.is_done)]
        weights = [ndimage.gaussian_filter(side.astype(float), 2.5) for side in sides]
        inner, outer = (
            ndimage.gaussian_filter(self.lab * side[..., None], 2.5, axes=(0, 1))
            / (weight[..., None] + 1e-9)
            for side, weight in zip(sides, weights, strict=True)
        )
        contour = self.changed & dilate_mask(~self.is_done, 1) & erode_mask(self.mask, 2)
        contour &= np.minimum(*weights) > 0.05
        is_false = np.linalg.norm(inner - outer, axis=2)[contour] < MAX_SAME_SURFACE_DISTANCE
        return float(is_false.sum() / self.changed.sum() ** 0.5)

    def has_invisible_outline(self) -> bool:
        """Test whether the source color continues across much of the new color's outline.

        The mask is then a guess, or a part of the object.
        """
        inner, outer = (
            extrapolate_pixels(self.lab, erode_mask(side, radius))
            for side, radius in [(self.changed, 2), (~self.changed, 3)]
        )
        outline = self.changed & dilate_mask(~self.changed, 1) & ~erode_mask(self.mask, 3)
        contrast = np.linalg.norm((inner - outer)[outline] * OUTLINE_WEIGHTS, axis=1)
        invisible_length = (contrast < MIN_OUTLINE_CONTRAST).sum()
        return bool(invisible_length > MAX_INVISIBLE_OUTLINE_FRACTION * outline.sum())

    def is_shading_clipped(self) -> bool:
        """Test whether a shaded surface was too dark to keep its shape in a much lighter color."""
        old, new = (lab[self.changed & self.mask, 0] for lab in (self.lab, self.edited_lab))
        lift, (low, high) = np.median(new) - np.median(old), np.quantile(old, [0.25, 0.85])
        # A flat drawing has no shading to lose, and a generative editor may add its own.
        is_flat = np.ptp(np.quantile(new[old <= low], [0.25, 0.75])) < MAX_FLAT_SPREAD
        return bool(lift > MIN_CLIPPING_LIFT and low < 2 + lift / 9 and high - low > 1 and is_flat)
