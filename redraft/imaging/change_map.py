"""Finds where an editor's output differs from its input, after registration and color matching."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from redraft.imaging.color_matching import match_colors
from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    compute_channel_max,
    create_box_mask,
    get_box_slices,
    resize_mask,
)
from redraft.imaging.registration import register_image
from redraft.scene.box import Box

MAX_MAP_SIDE = 512
# Levels of 255.
MIN_STRONG_LEVEL = 18
MAX_STRONG_LEVEL = 36
MIN_SMOOTH_LEVEL = 5
NOISE_MULTIPLE = 5  # Of the median difference outside the targets.
MAX_SHADOW_TINT = 0.25  # The spread of a shadow's log gain over the color channels.
MAX_SHADOW_LOG_GAIN = 1.2


@dataclass(frozen=True)
class Region:
    """A connected group of changed pixels."""

    box: Box
    magnitude: float  # The sum of the pixels' differences, in levels.


class ChangeMap:
    """The comparison of two images. Masks and boxes are at map resolution, `scale` of `source`."""

    def __init__(self, source: Image.Image, output: Image.Image, target_boxes: list[Box]) -> None:
        """`target_boxes`, in the pixels of `source`, are where changes are expected."""
        self.source, self.scale = source, min(MAX_MAP_SIDE / max(source.size), 1)
        width, height = (max(round(side * self.scale), 1) for side in source.size)
        self.size, self.shape = (width, height), (height, width)
        ignored = merge_boxes(target_boxes, source.size[::-1])
        registration = register_image(output, source, ignored)
        self.registration_score = registration.score
        self.output_bounds = registration.bounds.scale_coordinates(self.scale)
        source_pixels = np.asarray(source)
        matched = match_colors(registration.pixels, source_pixels, registration.covered & ~ignored)
        self.registered = Image.fromarray(registration.pixels)
        self.matched = Image.fromarray(matched)
        self.color_drift = float(
            compute_channel_max(
                cv2.absdiff(matched[::8, ::8], registration.pixels[::8, ::8])
            ).mean()
        )
        self.covered = ~resize_mask(~registration.covered, self.size)
        self._background = self.covered & ~resize_mask(ignored, self.size)
        self._before, self._after = (
            cv2.GaussianBlur(cv2.resize(pixels, self.size, interpolation=cv2.INTER_AREA), (3, 3), 0)
            for pixels in (source_pixels, matched)
        )

    @cached_property
    def levels(self) -> np.ndarray:
        """The difference of each pixel that a shift by one pixel cannot explain."""
        kernel = np.ones((3, 3), np.uint8)
        excesses = [
            cv2.max(
                cv2.subtract(first, cv2.dilate(second, kernel)),
                cv2.subtract(cv2.erode(second, kernel), first),
            )
            for first, second in ((self._before, self._after), (self._after, self._before))
        ]
        return compute_channel_max(cv2.max(*excesses)) * self.covered

    def _estimate_noise(self, levels: np.ndarray) -> float:
        samples = levels[::4, ::4][self._background[::4, ::4]]
        return NOISE_MULTIPLE * float(np.median(samples)) if samples.size else 0

    @cached_property
    def strong_level(self) -> float:
        return min(max(self._estimate_noise(self.levels), MIN_STRONG_LEVEL), MAX_STRONG_LEVEL)

    @cached_property
    def strong(self) -> Mask:
        """The pixels whose content changed."""
        return self.levels > self.strong_level

    @cached_property
    def smooth(self) -> Mask:
        """The pixels whose neighborhood changed in mean color, as under a soft shadow."""
        blurred = [cv2.blur(pixels, (9, 9)) for pixels in (self._before, self._after)]
        levels = compute_channel_max(cv2.absdiff(*blurred))
        threshold = min(max(0.7 * self._estimate_noise(levels), MIN_SMOOTH_LEVEL), MIN_STRONG_LEVEL)
        return (levels > threshold) & self.covered

    @cached_property
    def changed_fraction(self) -> float:
        """The fraction of the pixels outside the targets that are in `strong`."""
        return float(self.strong[self._background].mean()) if self._background.any() else 0

    def find_shading(self, within: Mask) -> Mask:
        """Return the pixels of `within` that changed in brightness and kept their hue."""
        before, after = (
            pixels[within].astype(np.float32) + 10 for pixels in (self._before, self._after)
        )
        log_gains, shading = np.log(after / before), within.copy()
        shading[within] = (
            compute_channel_max(log_gains - np.roll(log_gains, 1, axis=1)) < MAX_SHADOW_TINT
        ) & (compute_channel_max(log_gains) < MAX_SHADOW_LOG_GAIN)
        return shading

    def compute_changed_ratio(self, box: Box) -> float:
        pixels = self.strong[get_box_slices(box)]
        return float(pixels.mean()) if pixels.size else 0

    def list_regions(self, gap: float, within: Mask) -> list[Region]:
        """Group the changes in `within` that are under `gap` pixels apart, largest first."""
        # Slivers along an edge are local misalignment.
        changed = self.strong & within
        solid = cv2.morphologyEx(changed.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) > 0
        _, labels, stats, _ = cv2.connectedComponentsWithStats(
            grow_mask(solid, gap / 2).astype(np.uint8)
        )
        regions = []
        for label, (left, top, width, height, _) in enumerate(stats[1:], start=1):
            slices = slice(top, top + height), slice(left, left + width)
            pixels = (labels[slices] == label) & changed[slices]
            if box := compute_bounding_box(pixels):
                magnitude = float(self.levels[slices][pixels].sum())
                regions.append(Region(box.translate_by(left, top), magnitude))
        return sorted(regions, key=lambda region: -region.magnitude)


def merge_boxes(boxes: list[Box], shape: tuple[int, ...]) -> Mask:
    """Return the mask of the union of `boxes`."""
    return np.logical_or.reduce(
        [np.zeros(shape, bool), *(create_box_mask(box, shape) for box in boxes)]
    )


def grow_mask(mask: Mask, radius: float) -> Mask:
    """Dilate `mask` with a square, which is much faster than the disk of `dilate_mask`."""
    side = 2 * round(radius) + 1
    return cv2.dilate(mask.astype(np.uint8), np.ones((side, side), np.uint8)) > 0
