"""Assigns a user's mask to the objects that it selects, and confines their edits to it."""

from collections.abc import Generator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageChops

from redraft.imaging.canvas import Canvas
from redraft.imaging.masks import Mask, compute_bounding_box, dilate_mask, feather_mask
from redraft.scene.layout import Layout
from redraft.tools.editing.session import EditSession

# In working pixels. The margin covers an object's antialiased edge.
MARGIN_RADIUS, FEATHER_RADIUS = 1.5, 2.5
MIN_OBJECT_FRACTION = 0.4  # Of a loose mask's area.
MAX_SHARED_OUTLINE = 0.25  # Of a loose mask's outline, on the object.


def split_user_mask(mask: Image.Image, layout: Layout) -> dict[int, Image.Image]:
    """Assign each pixel of `mask` to the selected object with the nearest box, by object id."""
    objects = sorted(
        (each for each in layout.things if each.is_user_selected), key=lambda each: each.box.area
    )
    if len(objects) < 2:
        return {each.id: mask for each in objects}
    rows, columns = (indices.astype(np.float32) for indices in np.nonzero(np.asarray(mask)))
    min_distances, owner_ids = np.full(len(rows), np.inf), np.zeros(len(rows), int)
    for scene_object in objects:
        left, top, right, bottom = scene_object.box.xyxy
        distances = np.hypot(columns - columns.clip(left, right), rows - rows.clip(top, bottom))
        owner_ids[distances < min_distances] = scene_object.id
        min_distances = np.minimum(distances, min_distances)
    is_marked, masks_by_id = np.asarray(mask) > 0, {}
    for scene_object in objects:
        own_mask = np.zeros_like(is_marked)
        own_mask[is_marked] = owner_ids == scene_object.id
        masks_by_id[scene_object.id] = Image.fromarray(own_mask).convert("L")
    return masks_by_id


def trim_loose_mask(session: EditSession, mask: Mask) -> Mask:
    """Return the object in `mask` if a margin of background surrounds it, and otherwise `mask`.

    A recoloring or a move would make that margin visible.
    """
    if not (box := compute_bounding_box(mask)):
        return mask
    segmenter = session.edit_context.backends.segmenter
    (segmented,) = segmenter.segment(session.canvas.get_working_image(), [box])
    outline = mask & dilate_mask(~mask, 1)
    is_loose = (
        outline.any()
        and segmented[mask].mean() > MIN_OBJECT_FRACTION
        and segmented[outline].mean() < MAX_SHARED_OUTLINE
    )
    return segmented & mask if is_loose else mask


@contextmanager
def confine_changes(canvas: Canvas, masks: list[Image.Image | None]) -> Generator[None]:
    """Revert the block's changes outside the feathered `masks`, unless one of them is None."""
    if not masks or not all(masks):
        yield
        return
    window_xyxy = canvas.window.pixel_xyxy

    def list_layers() -> list[Image.Image]:
        return [layer for layer in (canvas.image, canvas.alpha, canvas.changed) if layer]

    snapshots = [layer.crop(window_xyxy) for layer in list_layers()]
    yield
    region = np.logical_or.reduce([np.asarray(canvas.get_working_image(m)) > 127 for m in masks])
    weights = feather_mask(dilate_mask(region, MARGIN_RADIUS), FEATHER_RADIUS)
    outside = ImageChops.invert(Image.fromarray((255 * weights).round().astype(np.uint8)))
    outside = outside.resize(snapshots[0].size, Image.Resampling.BILINEAR)
    for layer, snapshot in zip(list_layers(), snapshots, strict=True):
        is_binary = layer is canvas.changed
        layer.paste(
            snapshot, window_xyxy, outside.point([0] * 255 + [255], "1") if is_binary else outside
        )
