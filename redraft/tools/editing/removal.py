"""Removes objects and inpaints the background behind them."""

from redraft.errors import CannotEditError
from redraft.imaging.blending import FEATHER_RADIUS
from redraft.imaging.masks import Mask, cluster_mask, create_box_mask, dilate_mask, feather_mask
from redraft.scene.inflection import pluralize
from redraft.scene.layout import SceneObject
from redraft.scene.placement import is_airborne
from redraft.tools.editing.context import REMOVAL_ADVICE
from redraft.tools.editing.occlusion import compute_background_object_mask, explain_neighbor_damage
from redraft.tools.editing.pixel_fill import compute_area_fraction, paste_clean_fill
from redraft.tools.editing.removal_mask import compute_removal_mask
from redraft.tools.editing.session import EditSession
from redraft.tools.patchmatch import MAX_PATCHMATCH_SIDE, MAX_PREFILL_SIDE, inpaint_patchmatch
from redraft.tools.roles import Patch, get_capabilities

# PatchMatch initializes the background and the model refines it. From pure noise, the shape of
# the mask leads the model to regenerate the object.
REMOVAL_STRENGTH = 0.6
MAX_AREA_FRACTION = 0.4  # Of the image, for the pixel editor.
CLUSTER_GAP = 16
MIN_ENLARGED_COVERAGE = 0.6
FRINGE_RADIUS = 2  # Removed even from a neighbor's mask, where the object's edge would remain.


def remove_objects(session: EditSession, objects: list[SceneObject], covered: Mask) -> None:
    """Remove `objects` from the canvas. `covered` marks pixels that pasted objects will hide."""
    if not objects:
        return
    removed_ids = {scene_object.id for scene_object in objects}
    background_mask = compute_background_object_mask(session, objects)
    preserved = session.get_other_masks(removed_ids) & ~background_mask
    preserved |= session.merge_masks(session.animate_masks)
    inpaint_mask = _compute_inpaint_mask(session, objects, preserved, covered)
    canvas, copies_pixels = session.canvas, session.edit_context.copies_pixels
    for scene_object in objects if copies_pixels else []:
        if reason := explain_neighbor_damage(session, scene_object, covered):
            raise _create_removal_error([scene_object], reason)
    if copies_pixels and compute_area_fraction(canvas, inpaint_mask & ~covered) > MAX_AREA_FRACTION:
        raise _create_removal_error(objects, "the region is too large for the pixel editor")

    distant = session.merge_masks(
        [
            create_box_mask(canvas.to_working_coordinates(box), canvas.shape)
            for box in session.distant_boxes
        ]
    )
    for cluster in cluster_mask(inpaint_mask, CLUSTER_GAP):
        keep_out = (dilate_mask(preserved, 3) | distant | inpaint_mask) & ~cluster
        weights = feather_mask(cluster, FEATHER_RADIUS) * (cluster | ~preserved)
        if not copies_pixels:
            patch = Patch(canvas.get_working_image(), cluster, "", session.seed, keep_out=keep_out)
            # A paid editor's latency hides the time of a full fill.
            is_paid = get_capabilities(session.edit_context.editor).paid
            max_side = MAX_PATCHMATCH_SIDE if is_paid else MAX_PREFILL_SIDE
            canvas.paste_working_image(inpaint_patchmatch(patch, max_side), weights)
        elif not paste_clean_fill(canvas, cluster, keep_out, weights, covered, session.seed):
            raise _create_removal_error(
                [each for each in objects if cluster[session.masks[each.id]].any()] or objects,
                "the region is in front of too much detail for the pixel editor",
            )
    if not copies_pixels:
        nouns = ", ".join(dict.fromkeys(pluralize(scene_object.noun) for scene_object in objects))
        session.inpaint_region(inpaint_mask, "an empty background", REMOVAL_STRENGTH, nouns)
    canvas.set_opacity(inpaint_mask, opaque=False)


def _create_removal_error(objects: list[SceneObject], reason: str) -> CannotEditError:
    labels = " and ".join(scene_object.label for scene_object in objects)
    return CannotEditError(f"Cannot remove {labels}: {reason}. {REMOVAL_ADVICE}")


def _compute_inpaint_mask(
    session: EditSession, objects: list[SceneObject], preserved: Mask, covered: Mask
) -> Mask:
    working_image, masks = session.canvas.get_working_image(), session.masks
    removal_masks = []
    for scene_object in objects:
        if scene_object.has_user_mask or is_enlarged(masks[scene_object.id], covered):
            removal_masks.append(dilate_mask(masks[scene_object.id], FRINGE_RADIUS))
            continue
        removal_mask = compute_removal_mask(
            working_image,
            masks[scene_object.id],
            session.canvas.to_working_coordinates(scene_object.box),
            preserved & ~masks[scene_object.id],
            may_fly=is_airborne(scene_object),
        )
        removal_masks.append(
            removal_mask & (dilate_mask(masks[scene_object.id], FRINGE_RADIUS) | ~preserved)
        )
    return session.merge_masks(removal_masks)


def is_enlarged(mask: Mask, covered: Mask) -> bool:
    """Test whether a larger object hides most of `mask`, so that its shadow may stay."""
    hidden_area = (covered & mask).sum()
    return bool(
        hidden_area > MIN_ENLARGED_COVERAGE * mask.sum()
        and (covered & dilate_mask(mask, 0.5 * mask.sum() ** 0.5)).sum() > 1.1 * mask.sum()
    )
