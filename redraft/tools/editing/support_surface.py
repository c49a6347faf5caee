"""Checks that a pasted object has a supporting surface, and that a copy has a plausible scale."""

import numpy as np
from PIL.Image import Image, Resampling
from scipy import ndimage
from skimage.color import rgb2lab

from redraft.errors import CannotEditError
from redraft.imaging.foreground import is_clip_art
from redraft.imaging.io import downscale_image
from redraft.imaging.masks import Mask, create_box_mask, get_box_slices
from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.placement import find_vacated_edges, has_same_scale, is_airborne
from redraft.tools.editing.context import GENERAL_MODEL_ADVICE, find_copy_sources
from redraft.tools.editing.dominant_color import LAB_WEIGHTS

MAX_GROUND_DISTANCE = 14  # In Lab units.
MAX_BACKDROP_DISTANCE = 32  # Larger, because of clouds and the gradient toward the horizon.
# Of the object's height. Higher up, the same color is more likely a wall or a tree.
MAX_RISE_RATIO = 0.3
# Of the source's height. Further down, perspective would enlarge a copy.
MAX_DESCENT_RATIO = 0.5
MIN_SUPPORTED_FRACTION = 0.75  # Of the pixels below each half of a copy's base.
SHADOW_DEPTH_RATIO = 0.3  # Of an object's height, in front of its base.
MIN_SHADOW_CONTRAST = 6  # In L* units.
TEXTURE_SIGMA = 1.2
MIN_GROUND_LIGHTNESS = 12  # All darker surfaces have about the same color.
MIN_EDGE_GRADIENT = 3  # Lab units per pixel.
MAX_EDGE_FRACTION = 0.15
MAX_FLANK_DISTANCE = 22
MIN_FLAT_COLOR_FRACTION = 0.5
BAND_COUNT = 3
BUILT_IN_CLASSES = {"bed", "dining table", "microwave", "oven", "refrigerator", "sink", "toilet"}
# These stand on a pole or a track that their masks omit.
POLE_CLASSES = {"parking meter", "stop sign", "traffic light", "train"}
WALL_CLASSES = {"clock", "tv"}
BASE_FRACTION = 0.2
ANALYSIS_SIDE = 256


class SupportSurfaceChecker:
    """Requires the surface under a pasted object to match the surface under its source."""

    def __init__(self, image: Image, layout: Layout) -> None:
        self._layout, self._lab = layout, rgb2lab(np.asarray(downscale_image(image, ANALYSIS_SIDE)))
        self._scale = min(self._lab.shape[0] / image.height, self._lab.shape[1] / image.width)
        self.has_perspective = _has_perspective(image)
        self._smoothed = ndimage.gaussian_filter(self._lab, TEXTURE_SIGMA, axes=(0, 1))
        self._is_edge = (
            np.linalg.norm(
                ndimage.gaussian_gradient_magnitude(self._lab, TEXTURE_SIGMA, axes=(0, 1)), axis=2
            )
            > MIN_EDGE_GRADIENT
        )
        self._ground_masks: dict[Box, Mask] = {}

    def is_supported(self, before: SceneObject | None, after: SceneObject) -> bool:
        """Test whether the position of `after` is supported. `before` is None for a copy."""
        if before and find_vacated_edges(before.box, after.box, self._layout.image_bounds):
            return False
        sources = [before] if before else find_copy_sources(after, self._layout)
        is_suitable = self._has_similar_backdrop if is_airborne(after) else self._has_similar_ground
        needs_context = before is None and self.has_perspective
        return not sources or any(
            is_suitable(after.box, origin.box)
            and (not needs_context or self._is_plausible_copy(after, origin.box))
            for origin in sources
        )

    def validate_operations(self, operations: list[Operation]) -> None:
        for operation in operations:
            if (operation.is_move or operation.kind == "add") and not self.is_supported(
                operation.before, operation.scene_object
            ):
                raise CannotEditError(
                    f"Cannot {operation}: no supporting surface under "
                    f"box={operation.scene_object.box} for an object of that scale. "
                    f"{GENERAL_MODEL_ADVICE}"
                )

    def _is_plausible_copy(self, copy: SceneObject, origin: Box) -> bool:
        """Test whether `copy` has the size, the depth and the surroundings of its source."""
        box = copy.box
        if is_airborne(copy):
            return self._is_isolated(origin)
        return (
            copy.noun not in BUILT_IN_CLASSES | POLE_CLASSES | WALL_CLASSES
            and has_same_scale(box, origin)
            and box.bottom - origin.bottom <= MAX_DESCENT_RATIO * origin.height
            and self._is_on_same_ground(box, origin)
            and self._has_similar_flanks(box, origin)
            and self._is_clear(box)
        )

    def _is_clear(self, box: Box) -> bool:
        """Test whether the lower half of `box` lacks the edges of an undetected object."""
        lower_half = Box.of(box.left, box.y, box.right, box.bottom).scale_coordinates(self._scale)
        return bool(self._is_edge[get_box_slices(lower_half)].mean() <= MAX_EDGE_FRACTION)

    def _is_isolated(self, origin: Box) -> bool:
        """Test whether only backdrop surrounds `origin`, as in flight and not on a perch."""
        surround = self._sample_surround(origin)
        distances = np.linalg.norm(surround - np.median(surround, axis=0), axis=1)
        return bool(np.quantile(distances, 0.95) <= MAX_BACKDROP_DISTANCE)

    def _is_on_same_ground(self, box: Box, origin: Box) -> bool:
        """Test whether both halves of `box` stand on ground that is connected to `origin`."""
        if origin not in self._ground_masks:
            ground_color, sampled_box = self._find_ground(origin)
            difference = (self._smoothed - ground_color) * LAB_WEIGHTS
            is_ground = np.linalg.norm(difference, axis=2) <= MAX_GROUND_DISTANCE
            is_ground &= ground_color[0] > MIN_GROUND_LIGHTNESS
            seeds = np.zeros_like(is_ground)
            seeds[self._get_base_slices(sampled_box, 0)] = True
            self._ground_masks[origin] = ndimage.binary_propagation(
                seeds & is_ground, mask=is_ground
            )
        support = self._ground_masks[origin][self._get_base_slices(box, BASE_FRACTION / 2)]
        return all(
            half.size and half.mean() >= MIN_SUPPORTED_FRACTION
            for half in np.array_split(support, 2, axis=1)
        )

    def _has_similar_flanks(self, box: Box, origin: Box) -> bool:
        """Test whether each band of `box` covers what is beside the same band of `origin`."""
        flanks = [
            origin.translate_by(side * origin.width, 0).shift_into(self._layout.image_bounds)
            for side in (-1, 1)
        ]
        covered, *flank_colors = map(self._compute_band_colors, [box, *flanks])
        distances = np.linalg.norm((np.array(flank_colors) - covered) * LAB_WEIGHTS, axis=2)
        return bool((distances.min(axis=0) <= MAX_FLANK_DISTANCE).all())

    def _compute_band_colors(self, box: Box) -> np.ndarray:
        """Return the (BAND_COUNT, 3) mean Lab colors of `box`, from top to bottom."""
        rows = self._lab[get_box_slices(box.scale_coordinates(self._scale))].mean(axis=1)
        return np.array(
            [band.mean(axis=0) for band in np.array_split(rows.repeat(BAND_COUNT, 0), BAND_COUNT)]
        )

    def _sample_surround(self, box: Box) -> np.ndarray:
        outer, inner = (
            create_box_mask(each.scale_coordinates(self._scale), self._lab.shape)
            for each in (box.scale_about_center(1.5), box)
        )
        return np.asarray(self._lab[outer & ~inner])

    def _has_similar_backdrop(self, box: Box, origin: Box) -> bool:
        """Compare backdrops, since an airborne class such as a bird may also be perched."""
        backdrop = self._lab[get_box_slices(box.scale_coordinates(self._scale))].reshape(-1, 3)
        distances = np.linalg.norm(
            backdrop - np.median(self._sample_surround(origin), axis=0), axis=1
        )
        return bool(np.quantile(distances, 0.8) <= MAX_BACKDROP_DISTANCE)

    def _has_similar_ground(self, box: Box, origin: Box) -> bool:
        if origin.bottom - box.bottom > MAX_RISE_RATIO * origin.height:
            return False
        ground, _ = self._find_ground(origin)
        # The area behind the object's base must match too, or it may be another object.
        distances = np.linalg.norm(self._sample_base_colors(box, BASE_FRACTION) - ground, axis=1)
        return bool(np.quantile(distances, 0.6) <= MAX_GROUND_DISTANCE)

    def _find_ground(self, origin: Box) -> tuple[np.ndarray, Box]:
        """Return the Lab color of the ground at `origin`, and the box below which it was sampled.

        The strip just below an object is often its shadow. It is skipped if lighter ground of the
        same tint lies in front of it and continues to one side, which a shelf's wall does not.
        """
        front = origin.translate_by(0, SHADOW_DEPTH_RATIO * origin.height)
        sides = [origin.translate_by(side * origin.width, 0) for side in (-1, 1)]
        base_color, front_color, *side_colors = (
            np.median(self._sample_base_colors(box, 0), axis=0) for box in (origin, front, *sides)
        )
        lightness_gain, *tint_change = front_color - base_color
        is_shadow = (
            lightness_gain > MIN_SHADOW_CONTRAST
            and np.hypot(*tint_change) <= MAX_GROUND_DISTANCE
            and np.linalg.norm(side_colors - front_color, axis=1).min() <= MAX_GROUND_DISTANCE
        )
        return (front_color, front) if is_shadow else (base_color, origin)

    def _sample_base_colors(self, box: Box, height_fraction: float) -> np.ndarray:
        """Return the (N, 3) Lab colors just below `box` and in its lowest `height_fraction`."""
        return self._lab[self._get_base_slices(box, height_fraction)].reshape(-1, 3)

    def _get_base_slices(self, box: Box, height_fraction: float) -> tuple[slice, slice]:
        top, depth = box.bottom - height_fraction * box.height, max(0.15 * box.height, 4)
        strip = Box.of(box.left, top, box.right, box.bottom + depth).shift_into(
            self._layout.image_bounds
        )
        return get_box_slices(strip.scale_coordinates(self._scale))


def is_detached_from_mount(image: Image, scene_object: SceneObject, destination: Box) -> bool:
    """Test whether pasting a fixture at `destination` would separate it from what holds it."""
    origin = scene_object.box
    is_displaced = abs(destination.x - origin.x) > 0.1 * origin.width
    return (
        scene_object.noun in BUILT_IN_CLASSES
        or (scene_object.noun in POLE_CLASSES and is_displaced)
    ) and _has_perspective(image)


def _has_perspective(image: Image) -> bool:
    return not (is_clip_art(image) or _is_flat_drawing(image))


def _is_flat_drawing(image: Image) -> bool:
    """Test whether one exact color fills most of `image`, which then shows no depth."""
    color_counts = image.resize((64, 64), Resampling.NEAREST).getcolors(64**2) or []
    return max(count for count, _ in color_counts) > MIN_FLAT_COLOR_FRACTION * 64**2
