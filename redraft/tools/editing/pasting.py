"""Pastes a cutout and its shadow among the objects at its destination."""

import numpy as np
from PIL import Image

from redraft.imaging.canvas import Cutout
from redraft.imaging.masks import Mask, dilate_mask
from redraft.scene.box import Box
from redraft.scene.layout import SceneObject
from redraft.tools.editing.matting import compute_alpha_matte
from redraft.tools.editing.removal import is_enlarged
from redraft.tools.editing.session import EditSession
from redraft.tools.editing.shadows import extract_contact_shadow

MIN_HIDDEN_FRACTION = 0.92  # Of an enlarged object's former mask.
SAME_DEPTH_RATIO = 0.15  # Of an object's height, between its base and a neighbor's.


def merge_footprints(session: EditSession, footprints: dict[int, Mask]) -> Mask:
    """Return the pixels at which a fill does not show, since objects are pasted over it.

    The strips that an enlarged object leaves uncovered are too narrow for a defect to show.
    """
    covered = session.merge_masks([*footprints.values()])
    masks = [session.masks[key] for key in footprints if key in session.masks]
    return covered | session.merge_masks(
        [dilate_mask(mask, 3) for mask in masks if covered[mask].mean() > MIN_HIDDEN_FRACTION]
    )


def create_shadow(session: EditSession, source: SceneObject, box: Box, covered: Mask) -> Cutout:
    """Return the shadow of `source` to paste at `box`. `covered` is from `merge_footprints`."""
    mask = session.masks[source.id]
    shadow = extract_contact_shadow(session.canvas, mask, source.box)
    if not (is_enlarged(mask, covered) and source.box.compute_containment_ratio(box) > 0.5):
        return shadow
    # The old shadow stays under an enlarged object, so only the missing opacity is added.
    scale, (x, y) = box.width / source.box.width, (shadow.box.x, shadow.box.bottom)
    coefficients = scale, 0, x * (1 - scale), 0, scale, y * (1 - scale)
    old = shadow.alpha.transform(
        shadow.alpha.size, Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR
    )
    transmission = (255 - np.asarray(shadow.alpha)) / (255 - np.asarray(old)).clip(1)
    return shadow._replace(alpha=Image.fromarray(np.uint8(255 * (1 - transmission).clip(0))))


def paste_object(
    session: EditSession, cutout: Cutout, scene_object: SceneObject, vacated: Mask
) -> None:
    """Paste `cutout`, behind any smaller neighbor that is closer to the camera.

    A neighbor's mask may overlap `vacated`, which shows a fill by now.
    """
    canvas = session.canvas
    image = canvas.get_working_image()
    min_bottom = scene_object.box.bottom - SAME_DEPTH_RATIO * scene_object.box.height
    occluders = [
        (
            canvas.extract_cutout(
                compute_alpha_matte(image, session.masks[other.id] & ~vacated), other.box
            ),
            other.box,
        )
        for other in session.neighbors
        if other.box.area < scene_object.box.area and other.box.bottom > min_bottom
        if other.box.compute_containment_ratio(scene_object.box) > 0.2
    ]
    for layer, box in [(cutout, scene_object.box), *occluders]:
        canvas.paste_cutout(layer, box)
