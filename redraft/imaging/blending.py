"""Pastes an editor's output back into the source image."""

import numpy as np
from PIL import Image

from redraft.imaging.canvas import Canvas
from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    compute_channel_max,
    dilate_mask,
    extrapolate_pixels,
    feather_mask,
    get_box_slices,
)
from redraft.scene.box import Box

FEATHER_RADIUS = 2.5  # In working pixels.
MAX_COLOR_DRIFT = 32  # Levels of 255.


def match_boundary_color(edited: Image.Image, original: Image.Image, mask: Mask) -> Image.Image:
    """Remove from `edited` the color drift against `original`, measured just outside `mask`."""
    border = dilate_mask(mask, 4) & ~dilate_mask(mask, 1)
    if not (box := compute_bounding_box(border)):
        return edited
    region, pixels = get_box_slices(box.pad_by(2)), np.asarray(edited, np.float32).copy()
    drift = np.asarray(original, np.float32)[region] - pixels[region]
    # A larger difference is changed content, not color drift.
    pixels[region] += extrapolate_pixels(
        drift, border[region] & (compute_channel_max(drift) < MAX_COLOR_DRIFT)
    )
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def paste_back(canvas: Canvas, edited: Image.Image, mask: Mask, crop_box: Box) -> None:
    """Match the colors of `edited` to `canvas`, and composite it under the feathered `mask`.

    `edited` is an editor's output for `crop_box` of the working image, at that size. `mask` has
    the shape of the working image. Pixels beyond `FEATHER_RADIUS` from `mask` do not change,
    whether or not the editor was given the mask.
    """
    working_image = canvas.get_working_image()
    original = working_image.crop(crop_box.pixel_xyxy)
    matched = match_boundary_color(edited, original, mask[get_box_slices(crop_box)])
    working_image.paste(matched, crop_box.pixel_xyxy[:2])
    canvas.paste_working_image(working_image, feather_mask(mask, FEATHER_RADIUS))
