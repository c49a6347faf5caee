"""Estimates an object's dominant surface color across its lit and shaded pixels."""

from typing import NamedTuple

import numpy as np
from skimage.color import rgb2lab

from redraft.imaging.canvas import Cutout
from redraft.imaging.color_classification import (
    COLOR_NAMES,
    classify_pixels,
    compute_foreground_likelihood,
    get_dominant_color_name,
)
from redraft.imaging.io import downscale_image
from redraft.imaging.masks import Mask
from redraft.scene.categories import (
    CONTAINER_CLASSES,
    GARMENT_CLASSES,
    VEHICLE_CLASSES,
    WHEELED_CLASSES,
)

MIN_HUE_CHROMA = 14  # The Lab chroma from which a color is chromatic.
MIN_TINT_CHROMA = 3
MIN_SATURATED_CHROMATICITY = 0.45
LIGHTNESS_QUANTILE = 0.7
MIN_HUE_SPAN, MAX_HUE_SPAN = 24, 60  # Degrees of hue, to either side.
# In Lab, the hue of a saturated blue turns toward cyan where it is lighter.
BLUE_HUES, MIN_BLUE_HUE_SPAN = (-95, -55), 45
HUE_BIN_WIDTH = 6
WARM_HUES = (58, 110)  # Degrees.
MAX_WARM_BLACK_CHROMA = 22
MAX_CREAM_CHROMATICITY = 0.3
MAX_SURFACE_TINT_DISTANCE = 0.13
MIN_LIGHT_PAINT_LIGHTNESS = 45
MIN_LIGHT_PAINT_FRACTION = 0.3
LAB_WEIGHTS = np.array([0.8, 1.4, 1.4])  # Shading changes the lightness of a surface.
ONE_MATERIAL_CLASSES = {
    "apple", "armchair", "backpack", "bag", "ball", "balloon", "bench", "chair", "couch",
    "cushion", "handbag", "hydrant", "pear", "pillow", "sofa", "suitcase", "umbrella", "vase",
}  # fmt: skip
CHASSIS_COLORS = np.isin(COLOR_NAMES, ["black", "gray", "brown"])


class DominantColor(NamedTuple):
    lab: np.ndarray  # Of the lit pixels.
    hue_span: tuple[float, float]  # The degrees of hue below and above `lab` that belong to it.

    @property
    def is_chromatic(self) -> bool:
        """Whether its hue identifies the surface. Warm light tints white and black too."""
        chromaticity = compute_chromaticity(self.lab)
        is_warm = WARM_HUES[0] < np.angle(chromaticity, deg=True) < WARM_HUES[1]
        max_chroma = max(MAX_CREAM_CHROMATICITY * (self.lab[0] + 25), MAX_WARM_BLACK_CHROMA)
        return has_hue(self.lab) and not (is_warm and np.hypot(*self.lab[1:]) < max_chroma)

    def compute_tint_distance(self, lab: np.ndarray) -> np.ndarray:
        """Return the chromaticity distances from the range of neutral to twice this tint."""
        chromaticity, tint = compute_chromaticity(lab), compute_chromaticity(self.lab) + 1e-6
        distance = np.abs(chromaticity - (chromaticity / tint).real.clip(0, 2) * tint)
        if has_hue(self.lab):
            # Interreflection makes the shaded parts of a cream surface much more saturated.
            distance *= 1 - self.compute_hue_match(lab.reshape(-1, 3)).reshape(distance.shape)
        # The chromaticity of dark pixels is mostly noise.
        return np.asarray(distance * np.interp(lab[..., 0], [0, 30], [0.45, 1]))

    def is_distinct_from(self, pixels: np.ndarray) -> bool:
        """Test whether the color has a hue that most of the (N, 3) RGB `pixels` lack."""
        lab = rgb2lab(pixels)
        matching = self.compute_hue_match(lab) * (np.hypot(*lab[:, 1:].T) > 2 * MIN_TINT_CHROMA)
        return self.is_chromatic and bool(matching.sum() < 0.25 * len(lab))

    def compute_hue_match(self, lab: np.ndarray) -> np.ndarray:
        """Return 1 for each (N, 3) `lab` color within `hue_span`, falling to 0 beyond it."""
        low, high = self.hue_span
        return np.interp(
            _compute_hue_offsets(lab, self.lab), [-low - 20, -low, high, high + 20], [0, 1, 1, 0]
        )


NEUTRAL_COLOR = DominantColor(np.array([50.0, 0, 0]), (0, 0))


def has_hue(lab: np.ndarray) -> bool:
    return bool(np.hypot(*lab[1:]) >= MIN_HUE_CHROMA)


def has_windows(noun: str) -> bool:
    """Test whether `noun` has glass or tires, which a recoloring must keep."""
    return noun.split()[-1] in VEHICLE_CLASSES


def has_one_material(noun: str) -> bool:
    """Test whether every part of `noun` may have the same color."""
    return noun.split()[-1] in CONTAINER_CLASSES | GARMENT_CLASSES | ONE_MATERIAL_CLASSES


def is_container(noun: str) -> bool:
    return noun.split()[-1] in CONTAINER_CLASSES


def get_outer_wall(mask: Mask) -> Mask:
    """Return the lower part of a container's `mask`. The inner wall often has another color."""
    return np.asarray(mask & (mask.cumsum().reshape(mask.shape) > 0.6 * mask.sum()))


def compute_chromaticity(lab: np.ndarray) -> np.ndarray:
    """Return a* + b* i over the lightness, which shading leaves nearly constant."""
    return np.asarray((lab[..., 1] + 1j * lab[..., 2]) / (lab[..., 0] + 25))


def find_dominant_color(cutout: Cutout, noun: str) -> DominantColor:
    """Estimate the dominant color, ignoring background seen through a wheel or a handle."""
    downscaled = downscale_image(cutout.image, 128)
    alpha = np.asarray(cutout.alpha.resize(downscaled.size))
    inside, name_indices = alpha >= 0.7 * alpha.max(), classify_pixels(downscaled)
    object_lab = rgb2lab(np.asarray(downscaled)[inside])
    inside = get_outer_wall(inside) if is_container(noun) else inside
    likelihood = compute_foreground_likelihood(downscaled, inside, alpha == 0)[inside]
    color_weights = np.bincount(name_indices[inside], likelihood, len(COLOR_NAMES)).astype(float)
    if noun.split()[-1] in WHEELED_CLASSES:
        color_weights[CHASSIS_COLORS] *= 0.3
    lab = rgb2lab(np.asarray(downscaled)[inside])
    dominant = name_indices[inside] == COLOR_NAMES.index(get_dominant_color_name(color_weights))
    median_lab = np.median(lab[dominant], axis=0)
    chroma, hue_offsets = np.hypot(*lab[:, 1:].T), _compute_hue_offsets(lab, median_lab)
    # A deeply shaded pixel is classified as black, but it keeps its hue.
    tinted = chroma > np.maximum(MIN_TINT_CHROMA, 0.15 * (lab[:, 0] + 16))
    hue_span = _compute_hue_span(-hue_offsets[tinted]), _compute_hue_span(hue_offsets[tinted])
    if BLUE_HUES[0] < np.angle(compute_chromaticity(median_lab), deg=True) < BLUE_HUES[1]:
        hue_span = max(hue_span[0], MIN_BLUE_HUE_SPAN), hue_span[1]
    matching = tinted & (-hue_span[0] < hue_offsets) & (hue_offsets < hue_span[1])
    if matching.mean() > max(dominant.mean(), 0.4):
        median_lab = np.median(lab[matching & (lab[:, 0] >= np.median(lab[matching, 0]))], axis=0)
    if matching.mean() > 0.3:
        dominant |= matching
    color, surface = DominantColor(median_lab, hue_span), lab[dominant, 0]
    if not color.is_chromatic:
        surface = _select_neutral_lightness(object_lab, color, noun)
    # Use the lightness of the lit pixels. That of shaded ones would overexpose the new color.
    return color._replace(lab=np.array([np.quantile(surface, LIGHTNESS_QUANTILE), *median_lab[1:]]))


def _select_neutral_lightness(lab: np.ndarray, color: DominantColor, noun: str) -> np.ndarray:
    """Return the L* values of a neutral surface, which uneven light spreads from black to white."""
    distances = color.compute_tint_distance(lab)
    lightness = lab[distances <= max(MAX_SURFACE_TINT_DISTANCE, distances.min()), 0]
    light_paint = lightness[lightness > MIN_LIGHT_PAINT_LIGHTNESS]
    if has_windows(noun) and len(light_paint) > MIN_LIGHT_PAINT_FRACTION * len(lab):
        return np.asarray(light_paint)
    # Much lighter pixels are labels or highlights.
    return np.asarray(lightness[lightness < np.median(lightness) + 30])


def _compute_hue_offsets(lab: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return np.angle((lab[:, 1:] @ [1, 1j]) * (origin[1:] @ [1, -1j]), deg=True)


def _compute_hue_span(hue_offsets: np.ndarray) -> float:
    """Return the offset in degrees of the first gap in the hue histogram.

    A continuous gradient, such as an apple's red to yellow, is one color. A stripe is not.
    """
    counts, edges = np.histogram(
        hue_offsets, np.arange(MIN_HUE_SPAN - HUE_BIN_WIDTH, MAX_HUE_SPAN + 1, HUE_BIN_WIDTH)
    )
    gaps = np.flatnonzero(counts < 0.01 * len(hue_offsets) + 1)
    return float(max(int(edges[gaps[0]]), MIN_HUE_SPAN) if len(gaps) else MAX_HUE_SPAN)
