"""Applies an edit plan: extracts cutouts, removes, recolors, pastes and inpaints."""

import numpy as np
from PIL import Image
from scipy import ndimage

from redraft.errors import CannotEditError
from redraft.imaging.canvas import Cutout
from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import create_box_mask, dilate_mask
from redraft.scene.colors import get_rgb, has_rgb
from redraft.scene.inflection import add_article
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.placement import has_same_scale, is_airborne, is_enlargement
from redraft.tools.editing.adjustments import flip_cutout, shift_lightness
from redraft.tools.editing.color_transfer import estimate_exposure
from redraft.tools.editing.context import GENERAL_MODEL_ADVICE, EditContext, find_copy_sources
from redraft.tools.editing.dominant_color import find_dominant_color
from redraft.tools.editing.matting import (
    TRUNCATION_MESSAGE,
    augment_cutout,
    compute_alpha_matte,
    cut_out_object,
    fill_opaque_holes,
    is_truncation_exposed,
)
from redraft.tools.editing.object_generation import generate_cutout
from redraft.tools.editing.occlusion import (
    attach_held_objects,
    is_occluded,
)
from redraft.tools.editing.paintable_mask import exclude_smaller_masks, find_paintable_mask
from redraft.tools.editing.pasting import create_shadow, merge_footprints, paste_object
from redraft.tools.editing.recoloring import recolor_cutout, recolor_region
from redraft.tools.editing.removal import remove_objects
from redraft.tools.editing.session import EditSession
from redraft.tools.editing.support_surface import is_detached_from_mount
from redraft.tools.editing.user_masks import confine_changes, trim_loose_mask
from redraft.tools.roles import get_capabilities

RESTYLE_STRENGTH = 0.8
SEAM_STRENGTH = 0.1  # A higher strength regenerates thin parts such as stems.


def apply_edit_plan(
    image: DecodedImage,
    operations: list[Operation],
    layout: Layout,
    edit_context: EditContext,
    seed: int,
    user_masks: dict[int, Image.Image] | None = None,
) -> tuple[DecodedImage, Image.Image]:
    """Return the edited image, and a one-bit mask outside which it equals `image`.

    `user_masks` maps object ids to full-resolution masks, which confine the changes at those
    objects. For an object with `has_user_mask`, it also replaces the segmenter's mask. Raises
    CannotEditError rather than returning an image with artifacts.
    """
    user_masks = user_masks or {}
    edit_context.validate_operations(operations, layout)
    pasted = [
        operation
        for operation in operations
        if (
            not edit_context.supports_object_inpainting
            if _is_insertion(operation)
            else operation.is_move
        )
    ]
    sources = {
        operation.scene_object.id: _select_source(operation, index, layout)
        for index, operation in enumerate(pasted)
    }
    edited_objects = [
        scene_object
        for scene_object in [*(operation.before for operation in operations), *sources.values()]
        if scene_object
    ]
    destinations = [operation.scene_object.box for operation in operations]
    drawn_masks = {
        each.id: user_masks[each.id]
        for each in edited_objects
        if each.has_user_mask and each.id in user_masks
    }
    session = EditSession(
        image, layout, edited_objects, destinations, edit_context, seed, drawn_masks
    )
    for operation in operations:
        object_id = operation.scene_object.id
        if object_id in drawn_masks and (operation.is_move or operation.is_recoloring):
            session.masks[object_id] = trim_loose_mask(session, session.masks[object_id])
    removals = [
        operation
        for operation in operations
        if operation.kind == "delete" or operation.is_move or operation in pasted
    ]
    for scene_object in [*(operation.before for operation in removals), *sources.values()]:
        if scene_object and scene_object.id not in drawn_masks:
            attach_held_objects(session, scene_object)

    cutouts = {
        operation.scene_object.id: _create_cutout(
            session, operation, sources[operation.scene_object.id], index
        )
        for index, operation in enumerate(pasted)
    }
    is_uniform = edit_context.is_uniform_generation(image.opaque_rgb)
    footprints = {
        operation.scene_object.id: session.canvas.compute_footprint(
            cutouts[operation.scene_object.id], operation.scene_object.box
        )
        for operation in pasted
    }
    covered = merge_footprints(session, footprints)
    shadows = [
        (create_shadow(session, source, box, covered), box)
        for operation in pasted
        if (source := sources[operation.scene_object.id])
        and not (is_airborne(source) or is_uniform)
        for box in [operation.scene_object.box]
    ]
    removed_objects = [operation.before for operation in removals if operation.before]
    with confine_changes(session.canvas, [user_masks.get(each.id) for each in removed_objects]):
        remove_objects(session, removed_objects, covered)
    vacated = session.merge_masks([session.masks[each.id] for each in removed_objects])
    for operation in removals:
        session.masks.pop(operation.scene_object.id, None)
    session.masks |= footprints
    for shadow, box in shadows:
        session.canvas.paste_cutout(shadow, box, opaque=False)

    seams = session.merge_masks([])
    # Paste larger objects first, so that they cannot occlude smaller ones.
    for operation in sorted(operations, key=lambda operation: -operation.scene_object.box.area):
        scene_object = operation.scene_object
        is_recolored = operation.kind == "change" and (
            any(map(has_rgb, operation.added_attributes)) or bool(scene_object.lightness_shift)
        )
        user_mask = None if operation.is_move else user_masks.get(scene_object.id)
        with confine_changes(session.canvas, [user_mask]):
            if operation in pasted:
                paste_object(session, cutouts[scene_object.id], scene_object, vacated)
            elif is_recolored:
                _recolor_object(session, operation)
            if edit_context.supports_object_inpainting and _needs_inpainting(operation):
                _inpaint_object(session, operation, user_mask)
        if (operation in pasted or is_recolored) and not user_mask:
            mask = session.masks[scene_object.id]
            seams = seams & ~mask | dilate_mask(mask, 2) & dilate_mask(~mask, 1)

    # Low-strength denoising blends pasted edges. It is not worth a paid call, and on a uniform
    # background the edges are already clean, so it would only erode stems and handles.
    is_paid = get_capabilities(edit_context.editor).paid
    if not (edit_context.copies_pixels or is_paid or is_uniform):
        phrases = dict.fromkeys(
            add_article(operation.scene_object.phrase)
            for operation in operations
            if operation.after
        )
        session.inpaint_region(seams, " and ".join(phrases), SEAM_STRENGTH)
    return session.canvas.get_result(), session.canvas.changed


def _is_insertion(operation: Operation) -> bool:
    return operation.kind in ("add", "replace")


def _needs_inpainting(operation: Operation) -> bool:
    is_restyled = operation.kind == "change" and not operation.is_recoloring
    return is_restyled or _is_insertion(operation) or operation.kind == "repaint"


def _select_source(operation: Operation, index: int, layout: Layout) -> SceneObject | None:
    """Return the object whose pixels are pasted, or None if they must be generated."""
    if not _is_insertion(operation):
        return operation.before
    candidates = find_copy_sources(operation.scene_object, layout)
    box = operation.scene_object.box
    # Enlarging a distant instance would blur it, and another pose would not fill the box.
    candidates = [each for each in candidates if has_same_scale(box, each.box)] or candidates
    return candidates[index % len(candidates)] if candidates else None


def _create_cutout(
    session: EditSession, operation: Operation, source: SceneObject | None, index: int
) -> Cutout:
    scene_object = operation.scene_object
    if source is None:
        return generate_cutout(
            scene_object, session.edit_context.backends, session.seed + scene_object.id
        )
    if _is_insertion(operation) and is_occluded(session, source):
        raise CannotEditError(
            f"Cannot copy {source.label}: another object occludes it. {GENERAL_MODEL_ADVICE}"
        )
    image, mask = session.canvas.get_working_image(), session.masks[source.id]
    if not source.has_user_mask:
        # What shows through a handle is enlarged with it, and then needs no fill.
        filled = (
            ndimage.binary_fill_holes(mask)
            if is_enlargement(operation)
            else fill_opaque_holes(image, mask)
        )
        mask = session.masks[source.id] = mask | filled & ~session.get_other_masks({source.id})
    if not _is_insertion(operation) and is_detached_from_mount(image, source, scene_object.box):
        raise CannotEditError(
            f"Cannot {operation}: it is attached to its surroundings. {GENERAL_MODEL_ADVICE}"
        )
    if not _is_insertion(operation) and is_truncation_exposed(
        session.canvas, mask, source.box, scene_object.box
    ):
        raise CannotEditError(f"Cannot {operation}: {TRUNCATION_MESSAGE}")
    cutout = cut_out_object(session.canvas, mask, source.box, session.get_other_masks({source.id}))
    added_attributes = [
        name for name in scene_object.present_attributes if name not in source.present_attributes
    ]
    for color in filter(None, map(get_rgb, added_attributes)):
        exposure = estimate_exposure(image)
        source_color = find_dominant_color(cutout, source.noun)
        cutout = recolor_cutout(cutout, color, source_color, exposure, source.noun)
    if scene_object.lightness_shift:
        cutout = shift_lightness(cutout, scene_object.lightness_shift)
    if scene_object.flip:
        cutout = flip_cutout(cutout, scene_object.flip)
    return augment_cutout(cutout, index, scene_object.noun) if _is_insertion(operation) else cutout


def _recolor_object(session: EditSession, operation: Operation) -> None:
    scene_object, canvas = operation.scene_object, session.canvas
    mask = session.masks[scene_object.id]
    neighbors = [session.masks[other.id] for other in session.neighbors] + session.animate_masks
    # A mask that contains the object is that of its wearer.
    other_masks = session.merge_masks(
        [other for other in session.masks.values() if other[mask].mean() < 0.5]
    )
    if scene_object.has_user_mask:
        mask = exclude_smaller_masks(mask, neighbors)
    else:
        image, box = canvas.get_working_image(), canvas.to_working_coordinates(scene_object.box)
        backends = session.edit_context.backends
        mask, parts = find_paintable_mask(image, mask, box, scene_object.noun, neighbors, backends)
        other_masks |= parts
    for color in filter(None, map(get_rgb, operation.added_attributes)):
        recolor_region(canvas, mask, other_masks, scene_object.noun, color)
    # A pasted cutout is shifted already.
    if scene_object.lightness_shift and not operation.is_move:
        matte = compute_alpha_matte(canvas.get_working_image(), mask)
        cutout = canvas.extract_cutout(matte, scene_object.box)
        canvas.paste_cutout(
            shift_lightness(cutout, scene_object.lightness_shift), scene_object.box, opaque=False
        )


def _inpaint_object(
    session: EditSession, operation: Operation, user_mask: Image.Image | None
) -> None:
    scene_object, canvas = operation.scene_object, session.canvas
    inpaint_mask = (
        dilate_mask(session.masks[scene_object.id], 4)
        if scene_object.id in session.masks
        else session.merge_masks([])
    )
    if user_mask:
        inpaint_mask = np.asarray(canvas.get_working_image(user_mask)) > 127
    elif operation.kind != "change":
        box_mask = create_box_mask(
            canvas.to_working_coordinates(scene_object.box).scale_about_center(1.08), canvas.shape
        )
        inpaint_mask |= box_mask & ~session.get_other_masks({scene_object.id})
    if operation.kind != "change":
        canvas.set_opacity(inpaint_mask, opaque=True)
    replaced_noun = (
        operation.before.noun if operation.before and operation.kind == "replace" else ""
    )
    strength = 1.0 if _is_insertion(operation) else RESTYLE_STRENGTH
    session.inpaint_region(
        inpaint_mask,
        scene_object.repaint or add_article(scene_object.phrase),
        strength,
        replaced_noun,
    )
