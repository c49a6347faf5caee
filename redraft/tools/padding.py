"""Pads an editor's input to an aspect ratio that models accept, and aligns the output with it."""

from collections.abc import Callable
from math import ceil

import numpy as np
from PIL.Image import Image, Resampling, fromarray

MAX_ASPECT_RATIO = 3


def clamp_aspect_ratio(width: int, height: int) -> tuple[int, int]:
    """Return (width, height) with the short side extended to satisfy `MAX_ASPECT_RATIO`."""
    min_side = ceil(max(width, height) / MAX_ASPECT_RATIO)
    return max(width, min_side), max(height, min_side)


def pad_array(array: np.ndarray) -> np.ndarray:
    """Repeat the bottom or right edge of an image or a mask to satisfy `MAX_ASPECT_RATIO`."""
    height, width = array.shape[:2]
    padded_width, padded_height = clamp_aspect_ratio(width, height)
    padding = [(0, padded_height - height), (0, padded_width - width), (0, 0)]
    return np.pad(array, padding[: array.ndim], "edge")


def edit_with_padding(image: Image, edit_padded_image: Callable[[Image], Image]) -> Image:
    """Return the edit at the size of `image`. `edit_padded_image` may rescale, but not crop."""
    padded_image = fromarray(pad_array(np.asarray(image)))
    output = edit_padded_image(padded_image).resize(padded_image.size, Resampling.LANCZOS)
    return output.crop((0, 0, *image.size))
