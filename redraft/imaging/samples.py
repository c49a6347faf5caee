"""16-bit pixel data, which Pillow reduces to 8 bits, and its merging with an 8-bit edit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MAX_LEVEL = 65535
# The conventional white levels of floating-point, signed and 32-bit data, whose files state none.
WHITE_LEVELS = (1, 255, MAX_LEVEL, 2**32 - 1)
MAX_OVERSHOOT = 2
# An edit of a grayscale image stays grayscale if its channels differ by at most this, of 255.
GRAY_TOLERANCE = 12


@dataclass(frozen=True, eq=False)
class Samples:
    levels: NDArray[np.uint16]  # Height x width x channels: L, LA, RGB or RGBA.
    profile: bytes | None = None  # The ICC profile of `levels`.

    @property
    def is_gray(self) -> bool:
        return self.levels.shape[2] < 3

    @property
    def has_alpha(self) -> bool:
        return self.levels.shape[2] in (2, 4)

    def to_images(self) -> tuple[Image.Image, Image.Image | None]:
        """Return the high bytes as an RGB image and an alpha channel."""
        high_bytes = (self.levels >> 8).astype(np.uint8)
        rgb = Image.fromarray(high_bytes[..., 0] if self.is_gray else high_bytes[..., :3]).convert(
            "RGB"
        )
        return rgb, Image.fromarray(high_bytes[..., -1]) if self.has_alpha else None

    def merge_edit(self, rgb: Image.Image, alpha: Image.Image | None) -> Self:
        """Take `rgb` and `alpha` where they differ from `to_images`, and keep all other bits."""
        color = self.levels[..., : 1 if self.is_gray else 3].copy()
        edited = np.asarray(rgb)
        changed = (edited != color >> 8).any(axis=2)
        pixels, profile = edited[changed], self.profile
        if self.is_gray and np.ptp(pixels, axis=1).max(initial=0) <= GRAY_TOLERANCE:
            pixels = pixels.mean(axis=1, keepdims=True).round()
        elif self.is_gray:
            color, profile = color.repeat(3, axis=2), None
        color[changed] = pixels.astype(np.uint16) * 257
        if alpha is None:
            return replace(self, levels=color, profile=profile)
        opacity, original = np.asarray(alpha, np.uint16), self.levels[..., -1]
        merged = np.where(opacity == original >> 8, original, opacity * 257)
        return replace(self, levels=np.dstack([color, merged]), profile=profile)


def convert_to_uint16(levels: NDArray) -> NDArray[np.uint16]:
    """Scale `levels` from the smallest white level that fits them. uint16 is not scaled."""
    if levels.dtype.kind == "u" and levels.dtype.itemsize == 2:
        return levels.astype(np.uint16, copy=False)
    levels = levels.astype(np.float32)
    positive = levels[np.isfinite(levels) & (levels > 0)]
    # A percentile, because a few HDR highlights must not darken the whole image.
    peak = np.percentile(positive, 99) if positive.size else 0
    white_level = next(
        (level for level in WHITE_LEVELS if peak <= level * MAX_OVERSHOOT), WHITE_LEVELS[-1]
    )
    scaled = np.nan_to_num(levels).clip(0, white_level) * np.float32(MAX_LEVEL / white_level)
    return scaled.round().astype(np.uint16)


def apply_orientation(levels: NDArray[np.uint16], orientation: int) -> NDArray[np.uint16]:
    """Rotate and flip `levels` upright, given their EXIF `orientation`."""
    if orientation in (5, 6, 7, 8):
        levels = levels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        levels = levels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        levels = levels[::-1]
    return levels
