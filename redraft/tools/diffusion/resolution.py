"""Working resolutions and latent masks."""

from collections.abc import Callable
from math import floor, inf, prod, sqrt

import numpy as np
from PIL.Image import Resampling, fromarray

from redraft.imaging.masks import Mask

Size = tuple[int, int]  # Width and height in pixels.


def compute_mean_side(size_wh: Size) -> float:
    """Return the geometric mean of the width and height."""
    return sqrt(size_wh[0] * size_wh[1])


def compute_working_size(
    size_wh: Size, side: float, size_multiple: int, max_area: int | None = None
) -> Size:
    """Scale `size_wh` to an area of `side` squared, rounded to multiples of `size_multiple`.

    The sides are rounded down if the area would otherwise exceed `max_area`.
    """
    side = min(side, sqrt(max_area or inf))
    # Cap the long side, which for a thin strip would far exceed the training resolution.
    factor = min(side / compute_mean_side(size_wh), 2 * side / max(size_wh))

    def scale_size(round_units: Callable[[float], int]) -> Size:
        width, height = (
            max(round_units(length * factor / size_multiple), 1) * size_multiple
            for length in size_wh
        )
        return width, height

    rounded_size_wh = scale_size(round)
    return rounded_size_wh if prod(rounded_size_wh) <= (max_area or inf) else scale_size(floor)


def compute_latent_mask(mask: Mask, size_wh: Size, size_multiple: int) -> Mask:
    """Downsample `mask` to one value per `size_multiple` pixels of an image of `size_wh`.

    A value is True if any pixel of its block is masked. The result has shape (height, width).
    """
    latent_size_wh = (size_wh[0] // size_multiple, size_wh[1] // size_multiple)
    return np.asarray(fromarray(mask.astype(np.float32)).resize(latent_size_wh, Resampling.BOX)) > 0
