"""The geometry of a moved object, and a test for its support at the destination."""

import numpy as np
from PIL import Image

from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    compute_channel_max,
    create_box_mask,
    dilate_mask,
    get_box_slices,
)
from redraft.scene.box import Box
from redraft.scene.layout import FlipAxis

# Levels of 255.
MIN_SURFACE_CONTRAST = 35
MAX_BACKDROP_DISTANCE = 12
PEDESTAL_REACH = 3  # In widths of the base, at which a pedestal has ended.


def transform_image(
    image: Image.Image, origin: Box, destination: Box, flip: FlipAxis | None, inverse: bool = False
) -> Image.Image:
    """Move `image` as `Canvas.paste_cutout` moves an object from `origin` to `destination`."""
    scale = min(destination.width / origin.width, destination.height / origin.height)
    scale_x, scale_y = (-scale if flip == axis else scale for axis in ("horizontal", "vertical"))
    center_y = destination.bottom - scale * origin.height / 2
    matrix = np.array(
        [
            [scale_x, 0, destination.x - scale_x * origin.x],
            [0, scale_y, center_y - scale_y * origin.y],
            [0, 0, 1],
        ]
    )
    # Pillow takes the map from output to input pixels.
    coefficients = (matrix if inverse else np.linalg.inv(matrix))[:2].ravel().tolist()
    return image.transform(
        image.size, Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR
    )


def transform_mask(mask: Mask, origin: Box, destination: Box, flip: FlipAxis | None) -> Mask:
    layer = Image.fromarray(mask).convert("L")
    return np.asarray(transform_image(layer, origin, destination, flip)) > 127


def is_hovering(source: Image.Image, edited: Image.Image, mask: Mask, moved_mask: Mask) -> bool:
    """Test whether an object that stood on a surface has only its backdrop beneath it now."""
    before, after = _sample_surroundings(source, mask), _sample_surroundings(edited, moved_mask)
    if before is None or after is None:
        return False
    (surface, old_backdrop), (beneath, backdrop) = before, after
    return bool(
        np.abs(surface - old_backdrop).max() > MIN_SURFACE_CONTRAST
        and np.abs(surface - beneath).max() > MIN_SURFACE_CONTRAST
        and np.abs(beneath - backdrop).max() < MAX_BACKDROP_DISTANCE
        and np.abs(beneath - old_backdrop).max() < MAX_BACKDROP_DISTANCE
    )


def has_left_pedestal(source: Image.Image, mask: Mask, moved_mask: Mask) -> bool:
    """Test whether an object stood on a narrow support, such as a stand, and is now beside it."""
    base, moved_base = _find_base_strip(mask), _find_base_strip(moved_mask)
    if not (base and moved_base) or moved_base.compute_containment_ratio(base) > 0.9:
        return False
    pixels = np.asarray(source, np.float32)

    def measure_match(strip: Box) -> float:
        """Return the fraction of `strip` that has the color of the support."""
        sample = pixels[get_box_slices(strip)]
        is_same = compute_channel_max(sample - support) < MIN_SURFACE_CONTRAST
        return float(is_same.mean()) if is_same.size else 1

    support = np.median(pixels[get_box_slices(base)], axis=(0, 1))
    flanks = [base.translate_by(side * PEDESTAL_REACH * base.width, 0) for side in (-1, 1)]
    # A darker region below an object is its shadow, which moves with it.
    is_lighter = support.mean() > pixels[get_box_slices(Box.from_union(flanks))].mean()
    return bool(is_lighter) and max(map(measure_match, [*flanks, moved_base])) < 0.6 * (
        measure_match(base)
    )


def _find_base_strip(mask: Mask) -> Box | None:
    """Return the strip just below the lowest part of `mask`, or None if it is out of view."""
    if not (box := compute_bounding_box(mask)):
        return None
    depth = 0.1 * box.area**0.5 + 2
    if box.bottom + depth > len(mask):
        return None
    columns = np.flatnonzero(mask[int(box.bottom - 0.1 * box.height) :].any(axis=0)).tolist()
    return Box.of(columns[0], box.bottom + 1, columns[-1] + 1, box.bottom + depth)


def _sample_surroundings(image: Image.Image, mask: Mask) -> np.ndarray | None:
    """Return the median colors below `mask` and around its upper half, or None if out of view."""
    if not (box := compute_bounding_box(mask)):
        return None
    # The depth reaches past a contact shadow.
    depth = 0.25 * box.area**0.5 + 4
    below = create_box_mask(Box.of(box.left, box.bottom, box.right, box.bottom + depth), mask.shape)
    around = dilate_mask(mask, 10) & ~dilate_mask(mask, 4)
    around[int(box.y) :] = False
    if not (below.any() and around.any()):
        return None
    return np.array([np.median(np.asarray(image)[each], axis=0) for each in (below, around)])
