"""Verifies what a viewer sees where an object was removed or moved, whichever editor did it.

The defects are a remnant of the object, a seam or a block in the fill, a cut-off part, and an
object without support.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from redraft.imaging.attached_regions import find_attached_regions
from redraft.imaging.contact import find_occlusion_boundary, is_supported_by, may_be_in_hand
from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import (
    Mask,
    compute_channel_max,
    create_box_mask,
    dilate_mask,
    erode_mask,
    extrapolate_pixels,
    merge_masks,
)
from redraft.scene.findings import Finding
from redraft.scene.layout import DETECTION_THRESHOLD, Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.placement import is_airborne
from redraft.tools.editing.segmentation import SegmentedScene, segment_scene
from redraft.tools.roles import Segmenter
from redraft.tools.verification import fill_defects
from redraft.tools.verification.merged_objects import find_merged_objects
from redraft.tools.verification.moved_objects import has_left_pedestal, is_hovering, transform_mask
from redraft.tools.verification.protocol import Answers, VerificationContext, Verifier

MIN_OCCLUDED_SCORE = 0.1
MIN_CUT_CONTRAST = 24  # Levels of 255, across the line at which an object ends.
MIN_CUT_FRACTION = 0.4  # Of the line at which it was occluded.
MIN_NEIGHBOR_AREA_RATIO = 0.05  # Of the edited object's area. A smaller one's cut is not noticed.
INSERTION_SCALE = 1.15  # Of a new object's box, which includes its feathered edge.


class EditQualityVerifier(Verifier):
    """Reports the defects of the edits that made the source image, then those of this edit."""

    name = "edit_quality"

    def is_applicable(self, context: VerificationContext) -> bool:
        # On a uniform background, `mark_artifacts` finds the fragments and fused objects.
        return context.source is not None and not context.backends.has_uniform_background

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        source = context.source
        assert source
        inherited = [finding for finding in source.findings if finding.verifier == self.name]
        defects = find_edit_defects(
            source.image,
            context.image,
            source.layout,
            context.operations,
            context.backends.segmenter,
        )
        return inherited + defects + find_merged_objects(source.layout, context.operations)


def find_edit_defects(
    source: Image.Image,
    edited: Image.Image,
    layout: Layout,
    operations: Sequence[Operation],
    segmenter: Segmenter,
) -> list[Finding]:
    """Return one `unmet` finding for each operation with a defect. `layout` describes `source`."""
    # A user's mask may cover any part of an object, so the segmenter's mask says nothing about it.
    checked = [
        (operation, target)
        for operation in operations
        if (target := operation.before) and not target.has_user_mask
        if operation.kind == "delete" or operation.is_move
    ]
    if not checked:
        return []
    scene = segment_scene(
        DecodedImage(source),
        _include_low_confidence_objects(layout),
        [operation.before for operation in operations if operation.before],
        [operation.scene_object.box for operation in operations],
        segmenter,
        {},
    )
    inspection = _Inspection(
        scene, scene.canvas.get_working_image(), scene.canvas.get_working_image(edited), operations
    )
    return [
        Finding.from_probability(
            f"{operation} without a visible defect",
            "side_effect",
            0,
            f"{'Moving' if operation.after else 'Removing'} {target.label} left {defect}.",
            [target],
            key=f"defects.{target.id}",
        )
        for operation, target in checked
        if (defect := inspection.find_defect(operation, target))
    ]


def _include_low_confidence_objects(layout: Layout) -> Layout:
    """Count low-confidence detections as present: an occluded object has a low score."""
    return layout.replace_fields(
        things=[
            each.replace_fields(score=max(each.score, DETECTION_THRESHOLD))
            for each in layout.things
            if each.score >= MIN_OCCLUDED_SCORE
        ]
    )


@dataclass
class _Inspection:
    """The source and the edited image in the working coordinates of `scene`."""

    scene: SegmentedScene
    source: Image.Image
    edited: Image.Image
    operations: Sequence[Operation]

    @cached_property
    def unchanged(self) -> Mask:
        difference = fill_defects.compute_difference(self.source, self.edited)
        return difference <= fill_defects.MAX_UNCHANGED_LEVEL

    @cached_property
    def bystanders(self) -> list[tuple[SceneObject, Mask]]:
        """The neighbors and their masks, without those that were edited along with a target."""
        masks = self.scene.masks
        targets = [masks[each.before.id] for each in self.operations if each.before]
        is_free = ~merge_masks(targets, self.scene.canvas.shape)
        objects = {each.id: each for each in self.scene.neighbors + self.scene.animate_objects}
        return [
            (each, masks[each.id] & is_free)
            for each in objects.values()
            if (masks[each.id] & is_free & self.unchanged).sum() > 0.3 * masks[each.id].sum()
        ]

    @cached_property
    def pasted(self) -> Mask:
        """The pixels of the objects that the operations put into the image."""
        canvas = self.scene.canvas
        return merge_masks(
            (
                dilate_mask(self._move_mask(operation), 3)
                if operation.is_move and operation.kind in ("move", "change")
                else create_box_mask(
                    canvas.to_working_coordinates(after.box).scale_about_center(INSERTION_SCALE),
                    canvas.shape,
                )
                for operation in self.operations
                if (after := operation.after)
            ),
            canvas.shape,
        )

    def find_defect(self, operation: Operation, target: SceneObject) -> str | None:
        """Return a noun phrase for the first defect of `operation`, or None."""
        mask = self.scene.masks[target.id]
        if not mask.any():
            return None
        neighbors = merge_masks((each for _, each in self.bystanders), mask.shape)
        return (
            self._find_remnant(mask, neighbors)
            or self._find_damaged_neighbor(target, mask)
            or (operation.after and self._find_move_defect(operation, target, operation.after))
            or self._find_fill_defect(mask, neighbors)
        )

    def _find_remnant(self, mask: Mask, neighbors: Mask) -> str | None:
        all_neighbors = merge_masks(
            (self.scene.masks[each.id] for each in self.scene.animate_objects), mask.shape
        )
        hidden = self.pasted | neighbors | all_neighbors
        if fill_defects.has_remnant(self.source, self.edited, mask, hidden):
            return "a part of it in its old position"
        for region in find_attached_regions(self.source, mask, neighbors):
            is_left = self.unchanged[region].mean() > 0.3
            if is_left and not (dilate_mask(region, 3) & self.pasted).any():
                return "something that was attached to it floating"
        return None

    def _find_damaged_neighbor(self, target: SceneObject, mask: Mask) -> str | None:
        for neighbor, neighbor_mask in self.bystanders:
            name = neighbor.label if neighbor.id >= 0 else f"the object at {neighbor.box}"
            is_in_hand = target.noun == "person" and may_be_in_hand(neighbor_mask, mask)
            if is_in_hand or is_supported_by(neighbor_mask, mask):
                if not (dilate_mask(neighbor_mask, 3) & self.pasted).any():
                    return f"{name} without support"
            elif neighbor_mask.sum() > MIN_NEIGHBOR_AREA_RATIO * mask.sum() and self._is_cut_off(
                neighbor_mask, mask
            ):
                return f"{name} with a part missing, where it was occluded"
        return None

    def _is_cut_off(self, mask: Mask, occluder: Mask) -> bool:
        """Test whether the object in `mask` still ends where `occluder` began."""
        boundary = find_occlusion_boundary(mask, occluder)
        if not boundary.any():
            return False
        revealed = erode_mask(occluder, 2) & dilate_mask(boundary, 7)
        pixels = np.asarray(self.edited, np.float32)
        # The mask's outermost pixels may be blended with the fill.
        continuation = extrapolate_pixels(pixels, erode_mask(mask, 3))
        is_cut = (compute_channel_max(pixels - continuation) > MIN_CUT_CONTRAST) & ~self.pasted
        return bool(revealed.any() and is_cut[revealed].mean() > MIN_CUT_FRACTION)

    def _find_move_defect(
        self, operation: Operation, before: SceneObject, after: SceneObject
    ) -> str | None:
        if operation.kind not in ("move", "change"):
            return None
        mask = self.scene.masks[before.id]
        for _, neighbor_mask in self.bystanders:
            boundary = find_occlusion_boundary(mask, neighbor_mask)
            moved_boundary = self._move_mask(operation, boundary)
            if (moved_boundary & ~dilate_mask(neighbor_mask, 6)).sum() > 0.5 * boundary.sum():
                return "it with a part missing, where another object occluded it"
        is_lifted = after.box.bottom < before.box.bottom - 0.1 * before.box.height
        moved_mask = self._move_mask(operation)
        if not is_lifted and (
            has_left_pedestal(self.source, mask, moved_mask)
            or (not is_airborne(before) and is_hovering(self.source, self.edited, mask, moved_mask))
        ):
            return "it without support"
        return None

    def _find_fill_defect(self, mask: Mask, neighbors: Mask) -> str | None:
        filled = fill_defects.compute_filled_region(self.source, self.edited, mask)
        # A pasted object brings its shadow, whose extent the plan does not give.
        pasted = dilate_mask(self.pasted, 0.15 * self.pasted.sum() ** 0.5)
        if pasted.any():
            filled &= dilate_mask(mask, 0.15 * mask.sum() ** 0.5 + 4)
        if fill_defects.is_smeared(self.edited, filled & ~pasted, pasted):
            return "a smear"
        if fill_defects.has_foreign_pattern(self.edited, filled, pasted):
            return "a pattern that its surroundings lack"
        return fill_defects.find_edge_defect(self.edited, filled, mask, pasted, neighbors)

    def _move_mask(self, operation: Operation, mask: Mask | None = None) -> Mask:
        """Return `mask`, by default the moved object's, at the destination of `operation`."""
        before, after, canvas = operation.before, operation.after, self.scene.canvas
        assert before and after
        return transform_mask(
            self.scene.masks[before.id] if mask is None else mask,
            canvas.to_working_coordinates(before.box),
            canvas.to_working_coordinates(after.box),
            after.flip,
        )
