"""Maps the colors of a shaded surface to those that it would have in another color."""

import numpy as np
from PIL import Image, ImageFilter
from skimage.color import rgb2lab

from redraft.imaging.color_classification import COLOR_NAMES, classify_pixels
from redraft.imaging.io import downscale_image
from redraft.imaging.masks import compute_channel_max
from redraft.scene.colors import BASIC_COLOR_RGB, Rgb
from redraft.tools.editing.dominant_color import DominantColor, compute_chromaticity

LUT_SIZE = 33
LUMA_WEIGHTS = np.array([0.3, 0.59, 0.11])
LIT_QUANTILE = 0.85
NOISE_LIGHTNESS = 9  # Added to L*, so that noise in dark pixels is not read as shading.
# The lowest lightness of a median pixel, relative to its color's, at which that keeps its name.
MIN_SHADING = {"white": 0.89, "yellow": 0.86, "orange": 0.86, "pink": 0.86, "gray": 0.86}
DEFAULT_MIN_SHADING = 0.72
MIN_EXACT_SHADING = 0.96  # For a shade name or a hex code, which covers a narrow range.
MAX_SPREAD_DARKENING = 0.12  # Below those, if the lit side is much lighter than the median.
MAX_DIFFUSE_GAIN = 1.08
SHADOW_GAIN_RANGE = (0.6, 2.6)  # Of differences in L*.
HIGHLIGHT_RANGE = 0.85  # Of the distance in L* from a color to white.
WHITE_LIGHTNESS = 88  # Of white paint in full light.
MIN_SHADED_WHITE_LIGHTNESS = 45
MAX_DARK_LIGHTNESS, SHADOW_LIGHTNESS = 20, (4, 10)
MAX_HAZE = 0.12  # The fraction of gray in the color of a shaded surface. Flat art has none.


def estimate_exposure(image: Image.Image) -> float:
    """Return a scale for the target color: 1 in a bright image, down to 0.65 in a dark one."""
    highlight_level = np.quantile(compute_channel_max(np.asarray(downscale_image(image, 128))), 0.9)
    return float(np.interp(highlight_level, [60, 220], [0.65, 1]))


def create_color_table(
    source_color: DominantColor, surface_lightness: np.ndarray, color: Rgb, exposure: float
) -> ImageFilter.Color3DLUT:
    """Map a surface of `source_color`, whose L* values are `surface_lightness`, to `color`."""
    levels = np.linspace(0, 1, LUT_SIZE)
    rgb = np.stack(np.meshgrid(levels, levels, levels, indexing="ij")[::-1], axis=-1).reshape(-1, 3)
    lab = rgb2lab(rgb)
    median, lit = np.quantile(surface_lightness, [0.5, LIT_QUANTILE])
    if median < MIN_SHADED_WHITE_LIGHTNESS:
        # A dark surface is often in shadow too, where the full color would seem to glow.
        exposure = min(exposure, np.interp(lit, [10, MIN_SHADED_WHITE_LIGHTNESS], [0.78, 1]))
    elif not source_color.is_chromatic:
        exposure = min(exposure, max(lit / WHITE_LIGHTNESS, 0.8))
    painted = _shade_color(lab[:, 0], median, lit - median, color, exposure)
    if source_color.is_chromatic:
        # Highlights and soft edges are less saturated, and stay so in the target color.
        saturation = np.maximum(
            np.hypot(*lab[:, 1:].T) / np.hypot(*source_color.lab[1:]),
            np.abs(compute_chromaticity(lab) / compute_chromaticity(source_color.lab)),
        )
        # A tinted highlight must not be darker than the new color around it.
        highlight = (lab[:, 0] > lit) * np.interp(saturation, [0.05, 0.2], [0, 1])
        gray = rgb @ LUMA_WEIGHTS
        gray = (gray + highlight * (painted @ LUMA_WEIGHTS - gray).clip(0))[:, None]
        # The hue of a dark surface is lost in its shadows.
        shadow = np.interp(lab[:, 0], SHADOW_LIGHTNESS, [1, 0]) * (median < MAX_DARK_LIGHTNESS)
        saturation = np.maximum(np.interp(saturation, [0.05, 0.65], [0, 1]), shadow)
        hue_match = np.maximum(source_color.compute_hue_match(lab), shadow)
        painted = rgb + hue_match[:, None] * (gray + saturation[:, None] * (painted - gray) - rgb)
    return ImageFilter.Color3DLUT(LUT_SIZE, painted.clip(0, 1).astype(np.float32))


def _shade_color(
    lightness: np.ndarray, median: float, spread: float, color: Rgb, exposure: float
) -> np.ndarray:
    """Return `color` as (N, 3) values from 0 to 1, with the contrast of `lightness` to `median`.

    `spread` is the distance in L* from `median` to the lit level.
    """
    name = COLOR_NAMES[classify_pixels(Image.new("RGB", (1, 1), color))[0, 0]]
    rgb = np.array(color) / 255
    rgb += MAX_HAZE * min(spread / 4, 1) * (rgb @ LUMA_WEIGHTS - rgb)
    full_level = rgb2lab(rgb)[0]
    is_basic = color in BASIC_COLOR_RGB.values()
    min_shading = MIN_SHADING.get(name, DEFAULT_MIN_SHADING) if is_basic else MIN_EXACT_SHADING
    level = max(exposure, min_shading) * full_level
    if name not in ("black", "white"):
        level = max(level - 0.4 * spread, (min_shading - MAX_SPREAD_DARKENING) * full_level)
    # The same shadow lowers the lightness of a lighter color by more.
    shadow_gain = np.clip(
        (level + NOISE_LIGHTNESS) / (median + NOISE_LIGHTNESS), *SHADOW_GAIN_RANGE
    )
    # Full contrast on a lighter color would turn mixed edge pixels into halos.
    highlight_gain = min(shadow_gain, 1.5 * (100 - level) / (101 - median), 1)
    offset = lightness - median
    offset *= np.where(offset > 0, highlight_gain, shadow_gain)
    headroom = np.where(offset > 0, HIGHLIGHT_RANGE * (100.1 - level), level + 0.1)
    shaded = level + headroom * np.tanh(offset / headroom)
    # Shadow scales the color toward black, and a highlight blends it toward white.
    steps = np.linspace(0, 1, 32)[:, None]
    rgb *= min((level + 5 + spread) / (full_level + 5), MAX_DIFFUSE_GAIN, 1 / rgb.max(initial=0.01))
    ramp = np.vstack([steps * rgb, rgb + steps * (1 - rgb)])
    if name == "yellow":
        # A darker yellow looks green unless it turns toward orange.
        ramp[:, 1] *= np.minimum(ramp[:, 0] / (color[0] / 255), 1) ** 0.3
    return np.column_stack([np.interp(shaded, rgb2lab(ramp)[:, 0], each) for each in ramp.T])
