"""Tests for physical contact between two objects, from their masks and boxes."""

import numpy as np
from skimage.morphology import convex_hull_image

from redraft.imaging.masks import Mask, compute_bounding_box, dilate_mask, erode_mask
from redraft.scene.box import Box

CONTACT_RADIUS = 4  # In working pixels.
MIN_HELD_CONTACT = 0.4  # Of the held object's contour.
MIN_HAND_HEIGHT_RATIO = 0.25  # Of the person's height.
MIN_OCCLUSION_RATIO = 0.4  # A contact's length, over the square root of the occluded object's area.
MIN_OCCLUSION_LENGTH = 10
MIN_NOTCH_RATIO = 0.015  # A notch's area, over the square of the contact's length.


def is_held_object(mask: Mask, box: Box, holder_mask: Mask, holder_box: Box) -> bool:
    """Test whether the holder holds the object. One that extends as low is in front of it."""
    is_raised = box.bottom <= holder_box.bottom - 0.05 * holder_box.height
    if not (is_raised and 0 < mask.sum() < holder_mask.sum()):
        return False
    contour = mask & dilate_mask(~mask, 1)
    return bool(dilate_mask(holder_mask, CONTACT_RADIUS)[contour].mean() >= MIN_HELD_CONTACT)


def may_be_in_hand(mask: Mask, person_mask: Mask) -> bool:
    """Test whether the much smaller `mask` touches `person_mask`, and ends well above the feet."""
    box, person_box = compute_bounding_box(mask), compute_bounding_box(person_mask)
    return bool(
        box
        and person_box
        and box.bottom < person_box.bottom - MIN_HAND_HEIGHT_RATIO * person_box.height
        and mask.sum() < 0.5 * person_mask.sum()
        and dilate_mask(person_mask, CONTACT_RADIUS)[mask].any()
    )


def is_on_surface(box: Box, surface_box: Box) -> bool:
    """Test whether `box` is mostly inside the much larger `surface_box`."""
    return box.compute_containment_ratio(surface_box) > 0.6 and surface_box.area > 3 * box.area


def is_supported_by(mask: Mask, support: Mask) -> bool:
    """Test whether the base of `mask` rests on the upper half of `support`."""
    box, support_box = compute_bounding_box(mask), compute_bounding_box(support)
    if not (box and support_box and box.bottom < support_box.y):
        return False
    base = mask.copy()
    base[: int(box.bottom - 0.1 * box.height)] = False
    return bool(dilate_mask(support, CONTACT_RADIUS + 0.1 * box.height)[base].mean() > 0.9)


def find_occlusion_boundary(mask: Mask, occluder: Mask) -> Mask:
    """Return the pixels at which `mask` passes behind `occluder`: none if they only touch.

    The evidence is a notch in `mask`, or a long contact with an occluder whose base is lower.
    """
    box, occluder_box = compute_bounding_box(mask), compute_bounding_box(occluder)
    boundary = mask & dilate_mask(occluder, CONTACT_RADIUS)
    if not (box and occluder_box):
        return boundary
    boundary[int(box.bottom - 0.1 * box.height) :] = False  # There it may rest on `occluder`.
    length = (boundary & ~dilate_mask(occluder, CONTACT_RADIUS - 1)).sum()
    if length < max(MIN_OCCLUSION_RATIO * mask.sum() ** 0.5, MIN_OCCLUSION_LENGTH):
        return np.zeros_like(mask)
    hull = convex_hull_image(mask & dilate_mask(boundary, max(length / 4, 6)))
    is_notched = (hull & erode_mask(occluder, 1)).sum() > MIN_NOTCH_RATIO * length**2
    is_behind = box.bottom < occluder_box.bottom - 0.1 * min(box.height, occluder_box.height)
    return boundary & bool(is_notched or is_behind)
