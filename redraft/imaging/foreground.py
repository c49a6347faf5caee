"""Segments objects on a uniform background by color contrast, without a model."""

from functools import partial

import numpy as np
from PIL.Image import Image
from scipy import ndimage

from redraft.imaging.cache import ImageCache
from redraft.imaging.io import downscale_image
from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    compute_channel_max,
    create_box_mask,
    dilate_mask,
    extrapolate_pixels,
)
from redraft.scene.box import Box

MIN_FLAT_FRACTION = 0.667  # Of the pixels. About 1% of photos reach it.
MAX_CLIP_ART_SIDE = 256
MAX_FLAT_GRADIENT = 3  # Levels of 255 between adjacent pixels.
EDGE_THRESHOLD = 9  # Above the gradient of a blurred horizon.
CONTRAST_THRESHOLD = 28  # Levels of 255 from the background.
MIN_BACKGROUND_FRACTION = 0.05  # This and the next two are fractions of the image area.
MIN_UNDETECTED_FRACTION = 0.005
MIN_COMPONENT_FRACTION = 0.0005
MAX_LOW_CONTRAST_RATIO = 0.15  # Of the object's mask area.


def has_uniform_background(image: Image) -> bool:
    return bool(
        (_compute_gradient(downscale_image(image, 192)) <= MAX_FLAT_GRADIENT).mean()
        >= MIN_FLAT_FRACTION
    )


def is_clip_art(image: Image) -> bool:
    return max(image.size) <= MAX_CLIP_ART_SIDE and has_uniform_background(image)


def segment_foreground(image: Image) -> list[Mask]:
    """Return a mask for each connected foreground component. Touching objects share one."""
    return _find_components(
        _compute_background_contrast(image) > CONTRAST_THRESHOLD, MIN_COMPONENT_FRACTION
    )


def compute_search_mask(box: Box, image: Image) -> Mask:
    """Return the region that can hold the object's pixels: `box` plus a small margin."""
    return create_box_mask(box.pad_by(0.05 * max(box.width, box.height) + 1), image.size[::-1])


def extract_object_mask(image: Image, box: Box) -> Mask | None:
    """Return the mask of the object in `box`, or None if it touches another or lacks contrast."""
    search_mask = compute_search_mask(box, image)
    components = [
        component for component in segment_foreground(image) if search_mask[component].mean() > 0.85
    ]
    mask = np.logical_or.reduce([np.zeros_like(search_mask), *components])
    low_contrast = (
        search_mask
        & (_compute_background_contrast(image) > CONTRAST_THRESHOLD / 2)
        & ~dilate_mask(_compute_background_contrast(image) > CONTRAST_THRESHOLD, 2)
    )
    # Fill holes, because a highlight can match the background color.
    mask, mask_box = (
        ~np.logical_or.reduce(_find_components(~mask, MIN_COMPONENT_FRACTION)),
        compute_bounding_box(mask),
    )
    return (
        mask
        if mask_box
        and mask_box.compute_iou(box) > 0.6
        and low_contrast.sum() < MAX_LOW_CONTRAST_RATIO * mask.sum()
        else None
    )


def find_undetected_objects(image: Image, detected_boxes: list[Box]) -> list[Box]:
    """Return the boxes of the foreground components outside `detected_boxes`."""
    undetected = _compute_background_contrast(image) > CONTRAST_THRESHOLD
    for box in detected_boxes:
        undetected &= ~compute_search_mask(box, image)
    opened = ndimage.binary_opening(undetected, iterations=2)
    return list(
        filter(None, map(compute_bounding_box, _find_components(opened, MIN_UNDETECTED_FRACTION)))
    )


@partial(ImageCache, size=4)
def _compute_background_contrast(image: Image) -> np.ndarray:
    """Return each pixel's distance from the background: flat regions that reach the border."""
    background = np.zeros(image.size[::-1], bool)
    for component in _find_components(
        _compute_gradient(image) < EDGE_THRESHOLD, MIN_BACKGROUND_FRACTION, connectivity=1
    ):
        if component[[0, -1]].any() or component[:, [0, -1]].any():
            background |= component
    pixels = np.asarray(image, np.float32)
    return compute_channel_max(pixels - extrapolate_pixels(pixels, ~dilate_mask(~background, 2)))


def _compute_gradient(image: Image) -> np.ndarray:
    """Return each pixel's largest channel difference from its upper or left neighbor."""
    pixels = np.asarray(image, np.int16)
    vertical = np.diff(pixels, axis=0, prepend=pixels[:1])
    horizontal = np.diff(pixels, axis=1, prepend=pixels[:, :1])
    return np.maximum(compute_channel_max(vertical), compute_channel_max(horizontal))


def _find_components(mask: Mask, min_fraction: float, connectivity: int = 2) -> list[Mask]:
    """Return the connected components that cover at least `min_fraction` of the image.

    With `connectivity=1`, a component cannot cross a one-pixel diagonal line.
    """
    labels, _ = ndimage.label(mask, ndimage.generate_binary_structure(2, connectivity))
    large_labels = np.flatnonzero(np.bincount(labels.ravel()) >= min_fraction * mask.size)
    return [labels == label for label in large_labels if label]
