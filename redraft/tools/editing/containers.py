"""Adjusts a container's recoloring mask: with its handle, and without its contents."""

import numpy as np
from PIL.Image import Image
from scipy import ndimage
from skimage.morphology import remove_small_holes

from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    compute_channel_max,
    dilate_mask,
    erode_mask,
    extrapolate_pixels,
    get_box_slices,
)
from redraft.scene.box import Box
from redraft.tools.roles import Segmenter

MAX_BOX_FILL_RATIO = 0.85  # An ellipse fills 79% of its box.
HANDLED_CLASSES = {"cup", "mug", "teacup"}
HANDLE_REACH = 0.25  # Of the longer side of the container.
MIN_HANDLE_DEPTH = 0.22  # Of the height, from the top.
MIN_RETAINED_FRACTION = 0.85
MAX_AREA_GROWTH = 1.45
MIN_CONTENTS_CONTRAST = 28  # Levels of 255, across their outline. A groove has none.


def include_handle(working_image: Image, mask: Mask, noun: str, segmenter: Segmenter) -> Mask:
    """Add the part that the segmenter finds beside or below `mask`, which a box often omits."""
    if noun.split()[-1] not in HANDLED_CLASSES or not (box := compute_bounding_box(mask)):
        return mask
    left, top, right, bottom = box.xyxy
    reach = HANDLE_REACH * max(box.width, box.height)
    extensions = [(left - reach, top, right, bottom), (left, top, right + reach, bottom)]
    extensions.append((left, top, right, bottom + reach))
    boxes = [Box.of(*xyxy).clip_to(Box.of(0, 0, *working_image.size)) for xyxy in extensions]
    body = ndimage.binary_fill_holes(mask)  # A hole is the contents.
    is_addable = ~body & (np.arange(len(mask)) > top + MIN_HANDLE_DEPTH * box.height)[:, None]
    candidates = [
        candidate & is_addable
        for candidate in segmenter.segment(working_image, boxes)
        if candidate[mask].mean() > MIN_RETAINED_FRACTION
        and candidate.sum() < MAX_AREA_GROWTH * body.sum()
    ]
    complete = ndimage.binary_propagation(mask, mask=np.logical_or.reduce([mask, *candidates]))
    return np.asarray(remove_small_holes(complete, max_size=int(0.01 * body.sum())))


def exclude_contents(working_image: Image, mask: Mask, segmenter: Segmenter) -> Mask:
    """Subtract from `mask` a separate object that the segmenter finds in its upper center."""
    if not (box := compute_bounding_box(mask)):
        return mask
    prompt_box = Box.from_center(
        box.x, box.top + 0.4 * box.height, 0.62 * box.width, 0.45 * box.height
    )
    (contents,) = segmenter.segment(working_image, [prompt_box])
    if (
        not (contents_box := compute_bounding_box(contents))
        or (contents & dilate_mask(~mask, 2)).any()
    ):
        return mask
    # With no contents, the segmenter returns the prompt box, or a region with no edge.
    if contents.sum() > MAX_BOX_FILL_RATIO * contents_box.area:
        return mask
    region = get_box_slices(box)
    pixels, inside = np.asarray(working_image, np.float32)[region], contents[region]
    inner, outer = (extrapolate_pixels(pixels, erode_mask(side, 3)) for side in (inside, ~inside))
    contrast = compute_channel_max(inner - outer)[inside & dilate_mask(~inside, 1)]
    return mask & ~contents if np.median(contrast) > MIN_CONTENTS_CONTRAST else mask
