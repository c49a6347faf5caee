"""Restricts an editor's changes to its targets and their shadows."""

from typing import NamedTuple

import cv2
import numpy as np

from redraft.imaging.change_map import ChangeMap, grow_mask, merge_boxes
from redraft.imaging.masks import Mask
from redraft.scene.box import Box

# Margins around a target's box, as fractions of the square root of its area.
BOX_MARGIN = 0.08
OVERHANG_MARGIN = 0.6
SHADOW_MARGIN = 1.2
MIN_INSIDE_FRACTION = 0.7  # Of a connected change, from which its overhang is part of the target.
# In pixels of the change map.
CLOSING_RADIUS = 3
SAFETY_RADIUS = 2


class Selection(NamedTuple):
    mask: Mask  # The pixels to take from the editor's output.
    content: Mask  # The part of `mask` that is the targets themselves.
    seam_fraction: float  # Of the outline of `mask`, where it cuts through changed content.
    # The length along which `content` touches a bystander's change, over the root of its area.
    contact_ratio: float


def select_changes(
    changes: ChangeMap, target_boxes: list[Box], bystanders: Mask, crop_border: Mask
) -> Selection:
    """Select the changes in `target_boxes` and the connected shading.

    `bystanders`, with the shading that is nearest to them, and `crop_border` are never selected.
    """
    protected = bystanders | crop_border

    def pad_boxes(margin: float) -> Mask:
        boxes = [box.pad_by(margin * box.area**0.5 + 2) for box in target_boxes]
        return merge_boxes(boxes, changes.shape) & ~protected

    inside, strong = pad_boxes(BOX_MARGIN), changes.strong & ~protected
    content = strong & inside | _find_overhangs(strong, inside) & pad_boxes(OVERHANG_MARGIN)
    shading = changes.smooth & pad_boxes(SHADOW_MARGIN)
    shading &= ~grow_mask(strong & ~content & ~changes.find_shading(shading & strong), 4)
    if bystanders.any():
        shading &= _compute_distances(content) < _compute_distances(bystanders)
    faint = inside & (changes.smooth | (changes.levels > changes.strong_level / 2))
    mask = _select_connected(content | faint | shading, content)
    mask = ~grow_mask(~grow_mask(mask, CLOSING_RADIUS + SAFETY_RADIUS), CLOSING_RADIUS)
    mask = (mask | _find_holes(mask) & inside) & ~protected & changes.covered
    outline = grow_mask(mask, 1) & ~mask
    is_cut = grow_mask(strong & mask, 1) & strong
    contact = grow_mask(content, 1) & bystanders & grow_mask(changes.strong & bystanders, 1)
    return Selection(
        mask,
        content | _find_holes(content) & mask,
        int(is_cut[outline].sum()) / max(int(outline.sum()), 1),
        int(contact.sum()) / max(int(content.sum()), 1) ** 0.5,
    )


def _compute_distances(mask: Mask) -> np.ndarray:
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)


def _label_components(mask: Mask) -> tuple[int, np.ndarray]:
    return cv2.connectedComponents(mask.astype(np.uint8))


def _find_overhangs(changed: Mask, inside: Mask) -> Mask:
    """Return the components of `changed` that are mostly `inside`: a box may miss thin parts."""
    count, labels = _label_components(changed)
    total_areas = np.bincount(labels[changed], minlength=count)
    inside_areas = np.bincount(labels[changed & inside], minlength=count)
    return (inside_areas > MIN_INSIDE_FRACTION * total_areas)[labels]


def _select_connected(mask: Mask, seeds: Mask) -> Mask:
    """Return the components of `mask` that contain any of `seeds`, a subset of `mask`."""
    count, labels = _label_components(mask)
    return (np.bincount(labels[seeds], minlength=count) > 0)[labels]


def _find_holes(mask: Mask) -> Mask:
    _, labels = cv2.connectedComponents(
        np.pad(~mask, 1, constant_values=True).astype(np.uint8), connectivity=4
    )
    return (labels[1:-1, 1:-1] != labels[0, 0]) & ~mask
