"""Classifies an object's color from its pixels, relative to the other basic colors."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from redraft.imaging.masks import Mask
from redraft.scene.box import Box
from redraft.scene.colors import (
    BASIC_COLOR_RGB,
    CONFUSABLE_COLORS,
    UNDECIDED_PROBABILITY,
    Rgb,
    Shade,
    get_shade,
)

COLOR_NAMES = list(BASIC_COLOR_RGB)
SAMPLE_SIDE = 64
CONTEXT_SCALE = 1.5
# The largest difference in any channel, of 255, from a shade's main value and from its variants.
SHADE_TOLERANCE = 60
VARIANT_TOLERANCE = 32
MIN_CHROMA_RATIO = 0.4
# In shade, skylight tints a white or gray surface blue, up to this HSV saturation.
MAX_SKYLIGHT_SATURATION = 0.36
MIN_SHADED_WHITE_VALUE = 0.45
# The lower hue boundary of each color, in degrees.
HUE_BOUNDARIES = {0: "red", 14: "orange", 42: "yellow", 69: "green", 172: "blue", 256: "purple",
        304: "pink", 342: "red"}  # fmt: skip
# Down-weights the colors of shadows, tires, windows and highlights, which occur on any object.
SALIENCE_WEIGHTS = np.array(
    [
        {"black": 0.4, "white": 0.5, "gray": 0.25, "brown": 0.6}.get(name, 1.0)
        for name in COLOR_NAMES
    ]
)


def classify_pixels(image: Image.Image) -> NDArray[np.intp]:
    """Return each pixel's index into `COLOR_NAMES`, as an array of shape (height, width)."""
    hue, saturation, value = np.moveaxis(np.asarray(image.convert("HSV")) / 255, -1, 0)
    index_by_hue = np.array([COLOR_NAMES.index(name) for name in HUE_BOUNDARIES.values()])
    name_indices = index_by_hue[np.digitize(hue * 360, list(HUE_BOUNDARIES)) - 1]
    red, orange, yellow = (
        name_indices == COLOR_NAMES.index(name) for name in ("red", "orange", "yellow")
    )
    achromatic = (saturation < 0.17) | (saturation * value < 0.1)
    rules = {
        "black": (value < 0.17) | ((value < 0.33) & (saturation < 0.45)),
        "white": (value > 0.74) & (achromatic | (orange | yellow) & (saturation < 0.24)),
        "gray": achromatic,
        "brown": orange & ((value < 0.6) | (saturation < 0.42) & (value < 0.8))
        | yellow & (value < 0.42)
        | red & (value < 0.55) & (saturation < 0.5),
        "pink": red & (saturation < 0.48) & (value > 0.7),
        "purple": (name_indices == COLOR_NAMES.index("pink")) & (value < 0.55),
    }
    return np.select(
        list(rules.values()), [COLOR_NAMES.index(name) for name in rules], name_indices
    )


def get_dominant_color_name(fractions: NDArray[np.floating]) -> str:
    """Return the most salient color, given the pixel `fractions` in `COLOR_NAMES` order."""
    return COLOR_NAMES[int((fractions * SALIENCE_WEIGHTS).argmax())]


def classify_object_colors(
    image: Image.Image, box: Box, color_names: list[str], mask: Mask | None = None
) -> dict[str, float]:
    """Return the probability that the object in `box` has each of `color_names`.

    Unknown names are omitted. If no probability exceeds 0.5, the dominant color is included too.
    `mask`, of the image's shape, restricts the pixels that count.
    """
    sample, weights = _sample_object_pixels(image, box, mask)
    name_indices = classify_pixels(sample)
    fractions = np.bincount(name_indices.ravel(), weights.ravel(), len(COLOR_NAMES)) + 1e-9
    strength = dict(zip(COLOR_NAMES, fractions * SALIENCE_WEIGHTS, strict=True))

    may_be_shaded_neutral = get_dominant_color_name(fractions) == "blue" and _has_skylight_tint(
        sample, weights * (name_indices == COLOR_NAMES.index("blue"))
    )

    def compute_basic_probability(name: str) -> float:
        strongest_other = max(weight for other, weight in strength.items() if other != name)
        confusable = sum(
            weight for other, weight in strength.items() if {name, other} in CONFUSABLE_COLORS
        )
        odds = (strength[name] / strongest_other) ** 3
        uncertainty_floor = (
            UNDECIDED_PROBABILITY
            * min(2 * strength[name] / strongest_other, 1)
            * min(confusable / strongest_other, 1)
        )
        if may_be_shaded_neutral and name in ("white", "gray"):
            uncertainty_floor = UNDECIDED_PROBABILITY
        return float(np.clip(max(odds / (1 + odds), uncertainty_floor), 0.01, 0.99))

    def compute_shade_probability(shade: Shade) -> float:
        """Score above 0.5 only near a value of `shade`, and below only outside its families."""
        family = COLOR_NAMES[classify_pixels(Image.new("RGB", (1, 1), shade.rgb))[0, 0]]
        families = {family, *shade.families}
        strongest_other = max(weight for other, weight in strength.items() if other not in families)
        odds = (sum(strength[name] for name in families) / strongest_other) ** 3
        family_probability = float(np.clip(odds / (1 + odds), 0.01, 0.99))
        if any(is_close_to(value, families, VARIANT_TOLERANCE) for value in shade.variants):
            return family_probability
        main_probability = (
            compute_basic_probability(family)
            if is_close_to(shade.rgb, {family}, SHADE_TOLERANCE)
            else 0
        )
        return max(
            main_probability, min(max(family_probability, compute_basic_probability(family)), 0.5)
        )

    def is_close_to(value: Rgb, families: set[str], tolerance: int) -> bool:
        """Test whether the mean of the object's pixels in `families` is close to `value`."""
        selected = np.isin(name_indices, [COLOR_NAMES.index(name) for name in families])
        mean = np.average(np.asarray(sample), (0, 1), weights * selected + 1e-9)
        # White is within the tolerance of cream, but has no tint.
        is_tinted = np.ptp(mean) >= MIN_CHROMA_RATIO * np.ptp(value)
        return bool(is_tinted and np.abs(mean - value).max() < tolerance)

    probabilities = {
        name: compute_basic_probability(name)
        if name in BASIC_COLOR_RGB
        else compute_shade_probability(shade)
        for name in color_names
        if (shade := get_shade(name))
    }
    if max(probabilities.values(), default=0) <= 0.5:
        dominant_name = get_dominant_color_name(fractions)
        probabilities.setdefault(dominant_name, compute_basic_probability(dominant_name))
    return {name: round(value, 3) for name, value in probabilities.items()}


def _has_skylight_tint(sample: Image.Image, blue_weights: NDArray[np.float64]) -> bool:
    """Test whether most blue pixels of `sample` are as pale as a neutral surface in shade."""
    _, saturation, value = np.moveaxis(np.asarray(sample.convert("HSV")) / 255, -1, 0)
    is_pale = (saturation < MAX_SKYLIGHT_SATURATION) & (value > MIN_SHADED_WHITE_VALUE)
    return bool(blue_weights[is_pale].sum() > 0.5 * blue_weights.sum())


def _sample_object_pixels(
    image: Image.Image, box: Box, mask: Mask | None
) -> tuple[Image.Image, NDArray[np.float64]]:
    """Return a `SAMPLE_SIDE` square sample around `box`, and each pixel's object weight.

    A pixel has a high weight if it is central and its color is rare around `box`. This needs no
    segmenter pass, and handles thin structures such as a bicycle frame.
    """
    window = box.scale_about_center(CONTEXT_SCALE).clip_to(Box.of(0, 0, *image.size))
    sample = image.resize((SAMPLE_SIDE, SAMPLE_SIDE), Image.Resampling.NEAREST, window.xyxy)
    centers = (np.arange(SAMPLE_SIDE) + 0.5) / SAMPLE_SIDE
    x = (window.left + centers * window.width - box.x)[None] / box.width * 2
    y = (window.top + centers * window.height - box.y)[:, None] / box.height * 2
    inside = (np.abs(x) < 1) & (np.abs(y) < 1)
    likelihood = compute_foreground_likelihood(sample, inside, ~inside)
    if mask is not None:
        mask_image = Image.fromarray(mask)
        inside &= np.asarray(mask_image.resize(sample.size, Image.Resampling.NEAREST, window.xyxy))
    return sample, inside * likelihood**2 * np.exp(-(x**2 + y**2))


def compute_foreground_likelihood(
    sample: Image.Image, inside: Mask, outside: Mask
) -> NDArray[np.float64]:
    """Score each pixel near 1 if its color occurs `inside` and not `outside`, else near 0."""
    bins = (np.asarray(sample) // 32).astype(np.intp) @ np.array([64, 8, 1])
    inside_histogram, outside_histogram = (
        np.bincount(bins[region], minlength=512) / max(int(region.sum()), 1)
        for region in (inside, outside)
    )
    return (1 - outside_histogram / (inside_histogram + 1e-9)).clip(0.08)[bins]
