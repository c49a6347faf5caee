"""Verifies that an edit left alone every detected object that its plan did not name.

The evidence is the pixels inside each object's mask, before and after the edit, so it is the same
for every editor and does not vary with the detector's scores.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from redraft.imaging.canvas import Canvas
from redraft.imaging.contact import is_held_object, is_on_surface
from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import (
    Mask,
    compute_channel_max,
    create_box_mask,
    dilate_mask,
    erode_mask,
)
from redraft.scene.box import Box
from redraft.scene.categories import ANIMATE_CLASSES, GARMENT_CLASSES, WHEELED_CLASSES
from redraft.scene.findings import PRIOR_PROBABILITY, Finding
from redraft.scene.free_form import is_free_form
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.placement import is_enlargement
from redraft.scene.spatial_relations import score_relation
from redraft.tools.editing.segmentation import is_same_object, segment_objects
from redraft.tools.roles import Segmenter
from redraft.tools.verification.moved_objects import transform_image
from redraft.tools.verification.protocol import Answers, VerificationContext, Verifier

MIN_CHANGE_LEVEL = 28  # Of 255, in any channel. An autoencoder's error is mostly below it.
EDGE_WIDTH = 2  # Pixels of a mask's outline that are ignored, since edits feather into them.
MIN_DUPLICATE_IOU = 0.7  # With a target's box, from which a detection is the target itself.
MIN_VISIBLE_FRACTION = 0.4  # Of an object's box, in the segmented window.
# Fractions of an object's mask.
MAX_DAMAGED_FRACTION = 0.05
MAX_OCCLUDED_FRACTION = 0.15
MAX_SUPPORT_OCCLUDED_FRACTION = 0.35  # Of an object on which the plan puts another.
MAX_BACKGROUND_OCCLUDED_FRACTION = 0.6
MAX_SCENERY_OCCLUDED_FRACTION = 0.75
MAX_CARRIED_MISMATCH_FRACTION = 0.3  # Resampling shifts the edges of a moved object.
# Multiples of a target's box, which include its feathered edge and its shadow.
DESTINATION_SCALE = 1.15
BACKGROUND_REGION_SCALE = 2.2


class SideEffectVerifier(Verifier):
    """Reports the side effects of the edits that made the source image, then those of this edit."""

    name = "side_effects"

    def is_applicable(self, context: VerificationContext) -> bool:
        return context.source is not None

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        source, operations = context.source, list(context.operations)
        assert source
        inherited = [finding for finding in source.findings if finding.verifier == self.name]
        return inherited + find_side_effects(
            source.image, context.image, source.layout, operations, context.backends.segmenter
        )


def find_side_effects(
    source: Image.Image,
    edited: Image.Image,
    layout: Layout,
    operations: list[Operation],
    segmenter: Segmenter,
) -> list[Finding]:
    """Return one finding for each object that is not preserved. `layout` describes `source`."""
    targets = [operation.before for operation in operations if operation.before]
    difference = ImageChops.difference(source, edited)
    # The segmenter runs only if pixels changed inside another object's box.
    bystanders = [
        scene_object
        for scene_object in _list_bystanders(layout, targets)
        if (
            compute_channel_max(np.asarray(difference.crop(scene_object.box.pixel_xyxy)))
            > MIN_CHANGE_LEVEL
        ).any()
    ]
    if not bystanders:
        return []
    objects = [*targets, *bystanders]
    canvas = _create_canvas(source, operations, objects, Box.of(*difference.getbbox() or ()))
    masks = segment_objects(canvas, objects, segmenter)
    for scene_object in objects:
        if not masks[scene_object.id].any():
            box = canvas.to_working_coordinates(scene_object.box)
            masks[scene_object.id] = create_box_mask(box, canvas.shape)
    comparison = _Comparison(canvas, canvas.get_working_image(edited), operations, masks)
    # A free-form edit names no source object, so its plan does not say which objects may change.
    has_free_form = any(map(is_free_form, operations))
    return [
        finding.mark_uncertain("The instruction may require that.") if has_free_form else finding
        for scene_object in bystanders
        if not any(is_same_object(scene_object, target, masks) for target in targets)
        if (finding := comparison.verify_object(scene_object))
    ]


def _create_canvas(
    source: Image.Image, operations: list[Operation], objects: list[SceneObject], changed_box: Box
) -> Canvas:
    """Return a canvas that shows `objects`: if possible the editor's, whose encoding is cached."""
    boxes = [each.box for op in operations for each in (op.before, op.after) if each]
    canvas = Canvas(DecodedImage(source), Box.from_union(boxes or [changed_box]))
    if changed_box.compute_containment_ratio(canvas.window) == 1 and all(
        each.box.compute_containment_ratio(canvas.window) > MIN_VISIBLE_FRACTION for each in objects
    ):
        return canvas
    union_box = Box.from_union(each.box for each in objects)
    return Canvas(DecodedImage(source), union_box.scale_about_center(0.6))  # `Canvas` doubles it.


def _list_bystanders(layout: Layout, targets: list[SceneObject]) -> list[SceneObject]:
    target_ids = {target.id for target in targets}
    return [scene_object for scene_object in layout.likely if scene_object.id not in target_ids] + [
        obstacle
        for obstacle in layout.obstacle_objects
        if all(obstacle.box.compute_iou(target.box) < MIN_DUPLICATE_IOU for target in targets)
    ]


def _is_masked_part(target: SceneObject, scene_object: SceneObject) -> bool:
    """Test whether `target` is a region that the user drew on `scene_object`, such as a sticker."""
    return target.has_user_mask and target.box.compute_containment_ratio(scene_object.box) > 0.9


def _is_worn_by(target: SceneObject, scene_object: SceneObject) -> bool:
    return (
        target.noun.split()[-1] in GARMENT_CLASSES
        and scene_object.noun != target.noun
        and target.box.compute_containment_ratio(scene_object.box) > 0.7
    )


def _is_behind_enlargement(scene_object: SceneObject, operation: Operation) -> bool:
    """Test whether it is unnamed scenery that the enlarged object partly occluded already."""
    before, box = operation.before, scene_object.box
    return (
        before is not None
        and scene_object.id < 0
        and scene_object.noun not in ANIMATE_CLASSES
        and is_enlargement(operation)
        and before.box.compute_intersection_area(box) > 0
        and box.bottom < before.box.bottom - 0.1 * before.box.height
    )


def _find_changed_pixels(first: Image.Image, second: Image.Image) -> Mask:
    blurred = [image.filter(ImageFilter.GaussianBlur(1)) for image in (first, second)]
    return compute_channel_max(np.asarray(ImageChops.difference(*blurred))) > MIN_CHANGE_LEVEL


def _remove_outline(mask: Mask) -> Mask:
    """Remove the outline of `mask`, unless the object is too thin to keep an interior."""
    interior = erode_mask(mask, EDGE_WIDTH)
    return interior if interior.sum() >= 0.25 * mask.sum() else mask


def _create_finding(
    scene_object: SceneObject, probability: float, evidence_template: str
) -> Finding:
    name = (
        f"the {scene_object.noun or 'object'} at {scene_object.box}"
        if scene_object.id < 0
        else scene_object.label
    )
    objects = [] if scene_object.id < 0 else [scene_object]
    evidence = f"The edit {evidence_template.format(name)}."
    key = f"bystanders.{scene_object.id}"
    return Finding.from_probability(
        f"keep {name} unchanged", "side_effect", probability, evidence, objects, key=key
    )


@dataclass
class _Comparison:
    """The source and the edited image in the working coordinates of `canvas`."""

    canvas: Canvas
    edited: Image.Image
    operations: list[Operation]
    masks: dict[int, Mask]  # In the source image, by id.

    @cached_property
    def changed(self) -> Mask:
        return _find_changed_pixels(self.canvas.get_working_image(), self.edited)

    def verify_object(self, scene_object: SceneObject) -> Finding | None:
        mask = self._get_own_mask(scene_object)
        if not mask.any() or self.changed[mask].mean() <= MAX_DAMAGED_FRACTION:
            return self._verify_shared_pixels(scene_object)
        for operation in self.operations:
            if (target := operation.before) and self._is_attached(scene_object, target):
                if operation.kind in ("delete", "replace", "repaint"):
                    # Clothes and a vehicle's load are part of it. A tray's contents may not be.
                    if target.noun in ANIMATE_CLASSES | WHEELED_CLASSES:
                        return None
                    return _create_finding(
                        scene_object, PRIOR_PROBABILITY, "also changed {}, which was on its target"
                    )
                if operation.is_move and self._is_carried(mask, target, operation.scene_object):
                    return None
        region, max_fraction = self._get_allowed_occlusion(scene_object)
        if (fraction := (self.changed & ~region)[mask].mean()) > MAX_DAMAGED_FRACTION:
            return _create_finding(scene_object, 0, f"changed {fraction:.0%} of {{}}")
        if (fraction := self.changed[mask].mean()) > max_fraction:
            return _create_finding(scene_object, 0, f"covered {fraction:.0%} of {{}}")
        return None

    def _verify_shared_pixels(self, scene_object: SceneObject) -> Finding | None:
        """Check changed pixels that the segmenter assigns to both `scene_object` and a target."""
        targets = [operation.before for operation in self.operations if operation.before]
        if any(
            is_on_surface(target.box, scene_object.box)
            or _is_masked_part(target, scene_object)
            or _is_worn_by(target, scene_object)
            or self._is_attached(scene_object, target)
            for target in targets
        ):
            return None
        fraction = self.changed[_remove_outline(self.masks[scene_object.id])].mean()
        if fraction > MAX_OCCLUDED_FRACTION:
            return _create_finding(
                scene_object, PRIOR_PROBABILITY, f"may have changed {fraction:.0%} of {{}}"
            )
        return None

    def _get_own_mask(self, scene_object: SceneObject) -> Mask:
        """Exclude the pixels shared with a target, unless the target's mask encloses the object."""
        mask = self.masks[scene_object.id]
        for operation in self.operations:
            if target := operation.before:
                if _is_masked_part(target, scene_object):
                    box = self.canvas.to_working_coordinates(target.box).pad_by(2 * EDGE_WIDTH)
                    mask = mask & ~create_box_mask(box, mask.shape)
                target_mask = self.masks[target.id]
                is_enclosed = scene_object.box.compute_containment_ratio(target.box) > 0.5
                if not (is_enclosed and mask.sum() < 0.5 * target_mask.sum()):
                    mask = mask & ~dilate_mask(target_mask, EDGE_WIDTH)
        return _remove_outline(mask)

    def _is_attached(self, scene_object: SceneObject, target: SceneObject) -> bool:
        """Return whether `target` holds `scene_object` or has it as a part."""
        if scene_object.noun in ANIMATE_CLASSES or scene_object.noun == target.noun:
            return False
        mask, target_mask = self.masks[scene_object.id], self.masks[target.id]
        is_part = (
            scene_object.box.compute_containment_ratio(target.box) > 0.9
            and target_mask[mask].mean() > 0.9
        )
        return bool(is_part) or is_held_object(mask, scene_object.box, target_mask, target.box)

    def _is_carried(self, mask: Mask, before: SceneObject, after: SceneObject) -> bool:
        """Return whether the pixels of `mask` reappear under the move of their carrier."""
        origin, destination = (
            self.canvas.to_working_coordinates(each.box) for each in (before, after)
        )
        moved_back = transform_image(self.edited, origin, destination, after.flip, inverse=True)
        mismatch = _find_changed_pixels(self.canvas.get_working_image(), moved_back)
        return bool(mismatch[mask].mean() <= MAX_CARRIED_MISMATCH_FRACTION)

    def _get_allowed_occlusion(self, scene_object: SceneObject) -> tuple[Mask, float]:
        """Return the region in which the plan may occlude it, and the maximum occluded fraction."""
        region, max_fraction = np.zeros(self.canvas.shape, bool), MAX_OCCLUDED_FRACTION
        for operation in self.operations:
            origin, box = operation.before and operation.before.box, operation.scene_object.box
            if operation.kind == "change" and not operation.is_move:
                continue
            boxes = [origin or box, box]
            # A person or an animal is a background only for what it already held.
            supported = boxes[:1] if scene_object.noun in ANIMATE_CLASSES else boxes
            is_background = any(is_on_surface(each, scene_object.box) for each in supported) or (
                # Lettering may fill most of its sign.
                is_free_form(operation) and box.compute_containment_ratio(scene_object.box) > 0.6
            )
            # A new object may stand in front of a larger one, and cast its shadow on it.
            is_in_front = (
                operation.kind == "add"
                and scene_object.noun not in ANIMATE_CLASSES
                and box.bottom >= scene_object.box.bottom
                and box.area < scene_object.box.area
            )
            if _is_behind_enlargement(scene_object, operation):
                max_fraction = MAX_SCENERY_OCCLUDED_FRACTION
            elif is_background:
                max_fraction = MAX_BACKGROUND_OCCLUDED_FRACTION
            elif is_in_front or score_relation(box, "on", [scene_object.box]) == 1:
                max_fraction = max(max_fraction, MAX_SUPPORT_OCCLUDED_FRACTION)
            for each in boxes:
                scale = (
                    BACKGROUND_REGION_SCALE if is_background or is_in_front else DESTINATION_SCALE
                )
                if is_background or (operation.after and each is box):
                    region |= create_box_mask(
                        self.canvas.to_working_coordinates(each).scale_about_center(scale),
                        region.shape,
                    )
        return region, max_fraction
