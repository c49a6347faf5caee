"""Decodes a user's mask file in the conventions that image editors use to save one."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from redraft.errors import InputError
from redraft.imaging.io import DecodedImage, load_image
from redraft.imaging.masks import Mask, compute_channel_max

# Fractions of the image border that the conventional foreground covers. Between the two, the
# polarity is ambiguous. Above them, the mask is inverted.
MAX_FOREGROUND_BORDER, MIN_BACKGROUND_BORDER = 0.6, 0.8
MAX_LABEL = 8  # Up to this contrast, the levels are class labels, such as 0 and 1.
MAX_NOISE = 0.15  # Of the contrast, from either extreme.
MAX_INTERMEDIATE_FRACTION = 0.5
MAX_COPY_DIFFERENCE = 12  # Of 255. It allows for JPEG compression.
MIN_COLOR_CHROMA = 24  # Of 255, between a pixel's channels.
# A component is a stray mark if it is below both limits.
MAX_STRAY_RATIO = 0.02  # Of the largest component's area.
MAX_STRAY_IMAGE_FRACTION = 5e-5
MIN_COMPONENT_PIXELS = 10
SAMPLE_SIDE = 256
FORMAT_ADVICE = "Use white on black, or strokes on a transparent layer."


def read_mask(path: Path, source: DecodedImage) -> Image.Image:
    """Return the region of `source` that the file marks, as 255 in a binary mode-L image.

    Raises InputError if the file has another size, marks nothing, or is ambiguous.
    """
    image, name = load_image(path), f"`target` {path.name}"
    if image.rgb.size != source.rgb.size:
        raise InputError(
            f"The mask is {image.rgb.size} but the image is {source.rgb.size}. "
            f"Resize {name} to match."
        )
    mask = _decode_alpha(image, source, name)
    mask = _remove_stray_marks(_decode_levels(image, source, name) if mask is None else mask)
    if not mask.any():
        raise InputError(
            f"The mask is empty: {name} marks no region of {MIN_COMPONENT_PIXELS} pixels or more. "
            f"{FORMAT_ADVICE}"
        )
    return Image.fromarray(mask).convert("L")


def _decode_alpha(image: DecodedImage, source: DecodedImage, name: str) -> Mask | None:
    """Return the mask in the alpha channel, or None if that channel is opaque."""
    if image.alpha is None:
        return None
    alpha = np.asarray(image.alpha)
    if not alpha.any():
        return np.zeros(alpha.shape, bool)
    is_opaque = alpha > alpha.max() // 2  # A translucent brush never reaches 255.
    if is_opaque.all():
        return None
    if _is_copy(image, source):
        source_alpha = np.asarray(source.alpha) if source.alpha else np.uint8(255)
        is_erased = (source_alpha > 127) & (alpha <= source_alpha // 2)
        if source.alpha and not _get_border(np.asarray(source.alpha)).all():
            return is_erased
        return _resolve_polarity(is_erased, name, "transparent")
    mask = _resolve_polarity(is_opaque, name, "opaque")
    # On a layer with both white and black strokes, the black ones are corrections.
    levels = np.asarray(image.rgb.convert("L"))
    is_white, is_black = mask & is_opaque & (levels > 224), mask & is_opaque & (levels < 32)
    has_corrections = min(is_white.sum(), is_black.sum()) > 0.01 * mask.sum()
    return mask & (levels > 127) if has_corrections else mask


def _decode_levels(image: DecodedImage, source: DecodedImage, name: str) -> Mask:
    pixels = np.asarray(image.rgb)
    if image.samples and not pixels.any():
        pixels = image.samples.levels[..., :3].astype(np.uint8)  # 16-bit labels.
    # Strokes of any color differ from black in their highest channel, and from white in the lowest.
    levels = compute_channel_max(pixels)
    inverted = compute_channel_max(255 - pixels)
    if np.median(_get_border(inverted)) < 32:
        levels = 255 - inverted
    low, high = int(levels.min()), int(levels.max())
    if low == high:
        return levels > (0 if high <= MAX_LABEL else 127)
    is_bright = levels > (low if high <= MAX_LABEL else (low + high) // 2)
    noise = MAX_NOISE * (high - low)
    intermediate_fraction = ((levels > low + noise) & (levels < high - noise)).mean()
    is_colored = np.ptp(_sample_pixels(image.rgb), axis=2).max() > MIN_COLOR_CHROMA
    if (is_colored or intermediate_fraction > 0.05) and _is_copy(image, source):
        raise InputError(
            f"The mask is ambiguous: {name} is a copy of the image with no erased area. "
            f"{FORMAT_ADVICE}"
        )
    if intermediate_fraction > MAX_INTERMEDIATE_FRACTION:
        raise InputError(
            f"The mask is ambiguous: {intermediate_fraction:.0%} of the pixels of {name} are "
            f"neither black nor white. {FORMAT_ADVICE}"
        )
    return _resolve_polarity(is_bright, name, "white")


def _resolve_polarity(foreground: Mask, name: str, description: str) -> Mask:
    """Return `foreground`, or its complement if it surrounds the image as a background does."""
    border_fraction = _get_border(foreground).mean()
    if MAX_FOREGROUND_BORDER < border_fraction < MIN_BACKGROUND_BORDER:
        raise InputError(
            f"The mask is ambiguous: {border_fraction:.0%} of the border of {name} is "
            f"{description}, so that may be the object or the background. Leave the outermost "
            "pixels unmarked, or give `target` a box."
        )
    return ~foreground if border_fraction >= MIN_BACKGROUND_BORDER else foreground


def _get_border(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _sample_pixels(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((SAMPLE_SIDE, SAMPLE_SIDE), Image.Resampling.NEAREST), int)


def _is_copy(image: DecodedImage, source: DecodedImage) -> bool:
    """Test whether most opaque pixels of `image` equal those of `source`, in details too.

    A mask may share the color of a plain background.
    """
    pixels = _sample_pixels(source.rgb)
    is_equal = compute_channel_max(_sample_pixels(image.rgb) - pixels) <= MAX_COPY_DIFFERENCE
    alpha = _sample_pixels(image.alpha) if image.alpha else np.ones(is_equal.shape)
    is_opaque = alpha >= alpha.max() / 2
    is_detail = compute_channel_max(pixels - np.median(pixels, (0, 1))) > MAX_COPY_DIFFERENCE
    return all(
        is_equal[region].sum() >= min_fraction * region.sum()
        for region, min_fraction in ((is_opaque, 0.8), (is_opaque & is_detail, 0.5))
    )


def _remove_stray_marks(mask: Mask) -> Mask:
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(labels[mask], minlength=1)
    min_area = min(MAX_STRAY_RATIO * areas.max(), MAX_STRAY_IMAGE_FRACTION * mask.size)
    is_kept: Mask = areas >= max(min_area, MIN_COMPONENT_PIXELS)
    return is_kept[labels]
