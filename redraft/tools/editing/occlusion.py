"""Occlusion and support relations of an edited object. PatchMatch cannot restore its neighbors."""

from redraft.imaging.contact import (
    CONTACT_RADIUS,
    find_occlusion_boundary,
    is_held_object,
    is_supported_by,
)
from redraft.imaging.masks import Mask, dilate_mask
from redraft.scene.categories import ANIMATE_CLASSES
from redraft.scene.layout import SceneObject
from redraft.tools.editing.session import EditSession

MAX_BORDER_CONTACT = 0.12
MAX_HERD_CONTACT = 0.25  # An animal that is more occluded may have parts that its mask lacks.
MAX_OVERLAP_FRACTION = 0.15
MIN_PART_OVERLAP = 0.8


def attach_held_objects(session: EditSession, scene_object: SceneObject) -> None:
    """Merge unnamed parts and held objects into the mask of `scene_object`."""
    mask = session.masks[scene_object.id]
    for other in list(session.neighbors):
        other_mask = session.masks[other.id]
        is_part = mask[other_mask].sum() > MIN_PART_OVERLAP * other_mask.sum()
        if not other.noun and (
            is_part or is_held_object(other_mask, other.box, mask, scene_object.box)
        ):
            held_mask = session.masks.pop(other.id)
            session.masks[scene_object.id] = session.masks[scene_object.id] | held_mask
            session.neighbors.remove(other)


def compute_background_object_mask(session: EditSession, objects: list[SceneObject]) -> Mask:
    """Return the mask of the larger neighbors that continue behind or under `objects`."""
    object_mask = session.merge_masks([session.masks[scene_object.id] for scene_object in objects])
    border = dilate_mask(object_mask, CONTACT_RADIUS) & ~object_mask
    excluded_nouns = ANIMATE_CLASSES | {scene_object.noun for scene_object in objects}
    masks = [
        session.masks[other.id] for other in session.neighbors if other.noun not in excluded_nouns
    ]
    background_masks = [
        mask
        for mask in masks
        if mask.sum() > object_mask.sum() and mask[border].sum() > MAX_BORDER_CONTACT * border.sum()
    ]
    return session.merge_masks(background_masks)


def explain_neighbor_damage(
    session: EditSession, scene_object: SceneObject, covered: Mask
) -> str | None:
    """Return why removing `scene_object` would damage a neighbor, or None.

    `covered` marks the pixels that pasted objects will hide.
    """
    mask = session.masks[scene_object.id]
    visible_fraction = 1 - covered[mask].mean()
    # An object pasted in the same position supports or occludes the neighbors instead.
    for other in session.neighbors if visible_fraction > 0.6 else []:
        if other.box.compute_containment_ratio(scene_object.box) < 0.8 and is_supported_by(
            session.masks[other.id], mask
        ):
            return (
                "another object rests on it or is partly occluded by it, and would be left floating"
            )
    if visible_fraction > 0.2 and is_touching_animate_object(
        session, scene_object, ignores_herd=True
    ):
        return "a person or an animal touches it, and would be left with a part missing"
    return None


def is_occluded(session: EditSession, scene_object: SceneObject) -> bool:
    """Test whether a neighbor hides a part of `scene_object`, or a person or animal touches it."""
    mask = session.masks[scene_object.id]
    return is_touching_animate_object(session, scene_object) or any(
        find_occlusion_boundary(mask & ~other_mask, other_mask).any()
        for other_mask in (session.masks[other.id] for other in session.neighbors)
    )


def is_touching_animate_object(
    session: EditSession, scene_object: SceneObject, ignores_herd: bool = False
) -> bool:
    """Test for contact. `ignores_herd` allows it with an animal of the same class in front."""
    mask = session.masks[scene_object.id]
    border = dilate_mask(mask, CONTACT_RADIUS) & ~mask
    for other, other_mask in zip(session.animate_objects, session.animate_masks, strict=True):
        if mask[other_mask].sum() > MAX_OVERLAP_FRACTION * other_mask.sum():
            return True
        is_herd = ignores_herd and other.noun == scene_object.noun != "person"
        contact = other_mask[border].sum() / max(int(border.sum()), 1)
        if contact > (MAX_HERD_CONTACT if is_herd else MAX_BORDER_CONTACT) or (
            contact > MAX_BORDER_CONTACT and find_occlusion_boundary(other_mask & ~mask, mask).any()
        ):
            return True
    return False
