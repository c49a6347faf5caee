"""Extracts objects as cutouts with soft alpha mattes."""

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage
from skimage.morphology import skeletonize

from redraft.imaging.canvas import Canvas, Cutout
from redraft.imaging.color_classification import compute_foreground_likelihood
from redraft.imaging.masks import (
    Mask,
    Weights,
    compute_bounding_box,
    compute_channel_max,
    dilate_mask,
    extrapolate_pixels,
    get_box_slices,
)
from redraft.scene.box import Box
from redraft.scene.categories import TEXT_BEARING_CLASSES
from redraft.tools.editing.removal_mask import include_thin_parts

TRUNCATION_MESSAGE = "the object is truncated by the image border."
MAX_TRUNCATED_EDGE_RATIO = 0.15  # Of the square root of the mask's area.
MAX_RETREAT_RATIO = 0.008  # Of the image width.
SURROUND_WIDTH = 16
MIN_OPAQUE_LIKELIHOOD = 0.65
ROTATION_DEGREES = (0, 4, -4, -3, 3)


def cut_out_object(canvas: Canvas, mask: Mask, box: Box, other_masks: Mask) -> Cutout:
    working_image = canvas.get_working_image()
    complete_mask = mask | include_thin_parts(
        working_image, mask, canvas.to_working_coordinates(box)
    ) & ~dilate_mask(other_masks, 1.5)
    return canvas.extract_cutout(compute_alpha_matte(working_image, complete_mask), box)


def fill_opaque_holes(image: Image.Image, mask: Mask) -> Mask:
    """Fill the holes of `mask` whose colors are not those around it: a label, but not a gap."""
    if not (box := compute_bounding_box(mask)):
        return mask
    crop_box = box.pad_by(SURROUND_WIDTH).clip_to(Box.of(0, 0, *image.size))
    region, filled = get_box_slices(crop_box), mask.copy()
    whole = ndimage.binary_fill_holes(mask[region])
    holes, surround = whole & ~mask[region], ~dilate_mask(whole, 2)
    labels, label_count = ndimage.label(holes)
    likelihood = compute_foreground_likelihood(image.crop(crop_box.pixel_xyxy), whole, surround)
    means = np.asarray(ndimage.mean(likelihood, labels, np.arange(label_count + 1)))
    filled[region] |= holes & (means[labels] > MIN_OPAQUE_LIKELIHOOD)
    return filled


def is_truncation_exposed(canvas: Canvas, mask: Mask, before: Box, after: Box) -> bool:
    """Test whether moving from `before` to `after` shows where the image border cuts `mask`.

    A box at the border may be missing only a negligible tip, or nothing.
    """
    border_contacts = [
        strip.any(axis=0) for strip in (mask.T[:4], mask[:4], mask.T[-4:], mask[-4:])
    ]
    max_length = MAX_TRUNCATED_EDGE_RATIO * mask.sum() ** 0.5
    # The mask may reach the border though the detected box ends short of it.
    is_at_border = np.equal(canvas.window.xyxy, canvas.image_bounds.xyxy)
    retreats = np.subtract(after.xyxy, before.xyxy) * [1, 1, -1, -1]
    is_vacated = is_at_border & (retreats > MAX_RETREAT_RATIO * canvas.image_bounds.width)
    return any(border_contacts[side].sum() > max_length for side in np.flatnonzero(is_vacated))


def compute_alpha_matte(image: Image.Image, mask: Mask) -> Weights:
    """Return a halo-free matte: an edge pixel's alpha is its similarity to the object's color."""
    weights = np.zeros(mask.shape, np.float32)
    if not (box := compute_bounding_box(mask)):
        return weights
    region = get_box_slices(box.pad_by(6))
    mask, pixels = mask[region], np.asarray(image, np.float32)[region]
    core, support = ~dilate_mask(~mask, 2), dilate_mask(mask, 1.5)
    # A stem or a leg has only edge pixels, and often a different color.
    core |= skeletonize(mask) & ~dilate_mask(core, 3)
    background = extrapolate_pixels(pixels, ~dilate_mask(mask, 2.5))
    contrast = extrapolate_pixels(pixels, core) - background
    squared_contrast = (contrast**2).sum(axis=2)
    color_alpha = np.linalg.norm(pixels - background, axis=2) / np.sqrt(squared_contrast + 1)
    shape_alpha = ndimage.gaussian_filter(mask.astype(np.float32), 0.8) * 2 - 1
    color_weight = np.interp(squared_contrast, [25**2, 60**2], [0, 1]) * (
        _measure_background_smoothness(pixels, background, mask)
    )
    edge_alpha = color_weight * np.interp(color_alpha, [0.2, 0.85], [0, 1]) + (
        1 - color_weight
    ) * shape_alpha.clip(0)
    weights[region] = np.where(core, 1, edge_alpha * support)
    return weights


def _measure_background_smoothness(pixels: Weights, background: Weights, mask: Mask) -> float:
    """Return 1 if the background is smooth enough for color-based matting, down to 0 if not."""
    border = dilate_mask(mask, 5) & ~dilate_mask(mask, 2.5)
    roughness = compute_channel_max(pixels - ndimage.uniform_filter(background, (5, 5, 1)))[border]
    return float(np.interp(roughness.mean(), [5, 12], [1, 0])) if border.any() else 0


def augment_cutout(cutout: Cutout, index: int, noun: str) -> Cutout:
    """Mirror or slightly rotate `cutout`, so that the copy differs from its source."""
    image, alpha, box = cutout
    layer = Image.merge("RGBA", (*image.split(), alpha))
    has_text = noun.split()[-1] in TEXT_BEARING_CLASSES
    if index % 2 == 0 and not has_text:
        layer, box = ImageOps.mirror(layer), box.translate_by(image.width - 2 * box.x, 0)
    angle = ROTATION_DEGREES[index % len(ROTATION_DEGREES)] or 2 * has_text
    layer = layer.rotate(angle, Image.Resampling.BICUBIC, expand=True)
    box = box.translate_by((layer.width - image.width) / 2, (layer.height - image.height) / 2)
    return Cutout(layer.convert("RGB"), layer.getchannel("A"), box)
