"""Detects an object's ground shadow, so that it is removed or moved with the object."""

import numpy as np
from PIL import Image, ImageChops
from scipy import ndimage

from redraft.imaging.canvas import Canvas, Cutout
from redraft.imaging.masks import (
    Mask,
    Weights,
    compute_bounding_box,
    create_box_mask,
    dilate_mask,
    extrapolate_pixels,
    feather_mask,
    get_box_slices,
)
from redraft.scene.box import Box
from redraft.tools.editing.cast_shadows import detect_cast_shadow, is_supporting_surface

MAX_SHADOW_BRIGHTNESS = 0.85
MIN_BENEATH_FRACTION = 0.4  # An upright dark region beside an object is another object.
NEGLIGIBLE_AREA_RATIO = 0.03
MAX_SHADOW_OPACITY = 0.6
CONTACT_SHADOW_EXTENT = 0.14  # Of the square root of the object's box area.
SOFT_SHADOW_EXTENT = 0.25  # Of the square root of the mask's area.
MAX_SHADING_ERROR = 5  # Levels of 255, between a smooth surface and its quadratic fit.
MIN_HALO_BRIGHTNESS = 0.6


def detect_shadow(image: Image.Image, mask: Mask, box: Box) -> Mask:
    """Return the mask of the ground at the base of `box` that is darker than its surroundings."""
    base_box = _compute_base_box(box)
    region = get_box_slices(base_box.pad_by(6))
    search_mask, object_mask = create_box_mask(base_box, mask.shape)[region], mask[region]
    ratio = _compute_illumination_ratio(image, region, ~search_mask & ~object_mask)
    flank_ratio = _compute_flank_ratio(image, region, ~search_mask.any(axis=0)[None])
    darker = (
        (np.maximum(ratio.mean(axis=2), flank_ratio) < MAX_SHADOW_BRIGHTNESS)
        & (np.ptp(ratio, axis=2) < 0.3)
        & search_mask
        & ~object_mask
    )
    labels, _ = ndimage.label(darker)
    beneath, search_border = np.logical_or.accumulate(object_mask), dilate_mask(~search_mask, 2)
    under_object = create_box_mask(box.pad_by(0.04 * box.height), mask.shape)[region] & beneath
    shadow = np.zeros_like(mask)
    for label in np.unique(labels[dilate_mask(object_mask, 2) & darker]):
        component = labels == label
        is_beside = beneath[component].mean() < MIN_BENEATH_FRACTION and not _is_horizontal(
            component
        )
        if is_beside and component.sum() > NEGLIGIBLE_AREA_RATIO * mask.sum():
            continue
        if is_supporting_surface(component, object_mask):
            continue
        # A dark region that extends beyond the search area belongs to the scene.
        is_bounded = (
            component & search_border
        ).sum() <= 0.06 * base_box.width and component.sum() < 0.8 * mask.sum()
        shadow[region] |= component if is_bounded else component & under_object
    return shadow


def _is_horizontal(component: Mask) -> bool:
    return bool(component.any(axis=0).sum() > 2.5 * component.any(axis=1).sum())


def extract_contact_shadow(canvas: Canvas, mask: Mask, box: Box) -> Cutout:
    """Return the contact and cast shadows as a black cutout whose alpha darkens the ground."""
    working_box = canvas.to_working_coordinates(box)
    radius, region = (
        CONTACT_SHADOW_EXTENT * working_box.area**0.5 + 2,
        get_box_slices(_compute_base_box(working_box).pad_by(6)),
    )
    object_mask = dilate_mask(mask, 1)[region]
    proximity = feather_mask(object_mask, radius)
    rows = np.indices(object_mask.shape)[0] + region[0].start
    vertical_weight = np.interp(
        rows, [working_box.bottom - 2 * radius, working_box.bottom - radius], [0, 1]
    )
    working_image = canvas.get_working_image()
    ratio = _compute_illumination_ratio(working_image, region, proximity == 0, object_mask)
    columns = object_mask.any(axis=0)[None]
    is_flank = dilate_mask(columns, radius) & ~dilate_mask(columns, 0.7 * radius)
    flank_ratio = _compute_flank_ratio(working_image, region, is_flank)
    flank_ratio = extrapolate_pixels(flank_ratio[..., None], ~dilate_mask(object_mask, 2))[..., 0]
    brightness = np.maximum(ratio.mean(axis=2), flank_ratio)
    opacity = (1 - brightness).clip(0, MAX_SHADOW_OPACITY)
    weights = np.zeros(canvas.shape, np.float32)
    weights[region] = (
        ndimage.gaussian_filter(opacity, radius / 8)
        * vertical_weight
        * np.minimum(2 * proximity, 1)
    )
    weights = np.maximum(weights, _compute_cast_shadow_opacity(working_image, mask))
    image, alpha, box = canvas.extract_cutout(weights, box)
    return Cutout(ImageChops.constant(image, 0).convert("RGB"), alpha, box)


def _compute_cast_shadow_opacity(image: Image.Image, mask: Mask) -> Weights:
    opacity = np.zeros(mask.shape, np.float32)
    shadow = dilate_mask(detect_cast_shadow(image, mask, np.zeros_like(mask)), 3)
    if box := compute_bounding_box(shadow):
        region = get_box_slices(box.pad_by(8))
        occluded = dilate_mask(mask[region], 1)
        ratio = _compute_illumination_ratio(image, region, ~shadow[region] & ~occluded, occluded)
        opacity[region] = (1 - ratio.mean(axis=2)).clip(0, MAX_SHADOW_OPACITY) * shadow[region]
    return opacity


def detect_soft_shadow(image: Image.Image, mask: Mask, neighbors: Mask) -> Mask:
    """On a smooth surface, return the faint halo around `mask`, such as a picture's on a wall."""
    shadow, radius = np.zeros_like(mask), SOFT_SHADOW_EXTENT * mask.sum() ** 0.5 + 6
    if not (box := compute_bounding_box(mask)):
        return shadow
    region = get_box_slices(box.pad_by(radius))
    distances = ndimage.distance_transform_edt(~mask[region]) / radius
    is_free = ~dilate_mask(neighbors[region], 3)
    if (ring := (distances > 0.75) & (distances <= 1) & is_free).sum() < 50:
        return shadow
    gray = ndimage.gaussian_filter(np.asarray(image.convert("L"), np.float32)[region], 1.2)
    y, x = np.indices(gray.shape, np.float32) / max(gray.shape)
    terms, inliers = np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y]), ring
    for _ in range(3):
        shading = terms @ np.linalg.lstsq(terms[inliers], gray[inliers])[0]
        error = np.abs(gray - shading)
        inliers = ring & (error <= np.quantile(error[ring], 0.8))
    if (noise := error[inliers].max()) > MAX_SHADING_ERROR:
        return shadow
    is_darker = (gray < shading - max(noise, 2)) & (distances > 0) & is_free
    labels, _ = ndimage.label(is_darker)
    for label in np.unique(labels[is_darker & (distances * radius < 2)]):
        component = labels == label
        is_faint = np.quantile(gray[component] / shading[component], 0.1) > MIN_HALO_BRIGHTNESS
        if is_faint and not is_supporting_surface(component, mask[region]):
            is_bounded = (component & ring).sum() < 0.1 * component.sum()
            shadow[region] |= component & (distances < 0.9) & is_bounded
    return shadow


def _compute_base_box(box: Box) -> Box:
    return Box.from_center(box.x, box.bottom, 2 * box.width, 0.6 * min(box.height, 1.5 * box.width))


def _compute_flank_ratio(
    image: Image.Image, region: tuple[slice, slice], is_flank: Mask
) -> Weights:
    """Return the luminance in `region`, divided by its row's maximum in the columns of `is_flank`.

    What is as dark on both sides of an object is a surface, such as a shelf, and not a shadow.
    """
    gray = ndimage.gaussian_filter(np.asarray(image.convert("L"), np.float32)[region], 1.5) + 4
    return gray / np.where(is_flank if is_flank.any() else True, gray, 0).max(axis=1, keepdims=True)


def _compute_illumination_ratio(
    image: Image.Image, region: tuple[slice, slice], lit: Mask, occluded: Mask | None = None
) -> Weights:
    """Return the ground's RGB values in `region`, divided by those extrapolated from `lit`."""
    pixels = np.asarray(image, np.float32)[region]
    ground = pixels if occluded is None else extrapolate_pixels(pixels, ~occluded)
    ground = ndimage.gaussian_filter(ground, (1.5, 1.5, 0)) + 4
    return ground / (extrapolate_pixels(ground, lit) + 1)
