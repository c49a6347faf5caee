"""Size constraints of the Images API, in pixels."""

from math import ceil, floor, prod, sqrt

from redraft.tools.padding import MAX_ASPECT_RATIO, clamp_aspect_ratio

SIDE_MULTIPLE = 16
MAX_SIDE = 3840
MIN_PIXELS = 655_360
MAX_PIXELS = 8_294_400


def find_valid_size(width: int, height: int, max_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """Return the valid (width, height) that is closest in aspect ratio and area."""
    sides = max(width, height / MAX_ASPECT_RATIO), max(height, width / MAX_ASPECT_RATIO)
    area = prod(sides)
    min_scale = max(1, sqrt(MIN_PIXELS / area))
    scale = min(min_scale, sqrt(max_pixels / area), MAX_SIDE / max(sides))
    round_side = ceil if area < 2 * MIN_PIXELS else floor  # Round away from the closer area limit.
    width_units, height_units = clamp_aspect_ratio(
        *(round_side(side * scale / SIDE_MULTIPLE) for side in sides)
    )
    return width_units * SIDE_MULTIPLE, height_units * SIDE_MULTIPLE
