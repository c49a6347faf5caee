"""Pastes the requested changes of an instruction editor's output into the canvas."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from redraft.errors import CannotEditError
from redraft.imaging.blending import paste_back
from redraft.imaging.canvas import Canvas
from redraft.imaging.change_map import ChangeMap, grow_mask, merge_boxes
from redraft.imaging.change_selection import Selection, select_changes
from redraft.imaging.masks import Mask, resize_mask
from redraft.scene.box import Box
from redraft.scene.free_form import VERBATIM_NOUN, is_free_form, is_named
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.position_constraints import PositionConstraints
from redraft.tools.editing.instructed.localization import (
    MIN_CHANGED_RATIO,
    detect_new_objects,
    exclude_altered_objects,
    is_global_edit,
    is_truncated_by_frame,
    list_changed_regions,
    select_free_form_boxes,
)
from redraft.tools.editing.instructed.protection import find_protected_pixels
from redraft.tools.registry import BackendSet

MIN_REGISTRATION_SCORE = 0.2
MIN_GLOBAL_REGISTRATION_SCORE = 0.12
# Fractions of the pixels outside the targets. A low score counts only above the first.
MAX_UNREGISTERED_FRACTION = 0.12
MAX_CHANGED_FRACTION = 0.55
MAX_COLOR_DRIFT = 48  # Levels of 255. A larger correction can flatten any image into a match.
MIN_COVERED_FRACTION = 0.3
MAX_SEAM_FRACTION = 0.25
MAX_CONTACT_RATIO = 0.5
CROP_MARGIN = 3  # Pixels of the change map at a crop's inner edges, which are never pasted.
MIN_GROWTH_OVERLAP = 0.25  # Between a target's box and a larger change that replaces it.


class RejectedOutputError(CannotEditError):
    """An editor's output that cannot be used. Another seed or crop may succeed."""


@dataclass
class EditIsolator:
    """Pastes one output for `operations`, which share their kind, noun and result."""

    canvas: Canvas
    operations: list[Operation]
    layout: Layout  # Of the canvas before the edit.
    backends: BackendSet
    constraints: PositionConstraints = field(default_factory=PositionConstraints)
    user_mask: Image.Image | None = None  # At full resolution. Changes outside it are ignored.

    def paste_output(self, output: Image.Image) -> list[Operation]:
        """Return the operations that `output` applied, with the boxes at which it did.

        Raises RejectedOutputError, and leaves the canvas unchanged, if it applied none cleanly.
        """
        canvas, first = self.canvas, self.operations[0]
        expected_boxes = [
            canvas.to_working_coordinates(box)
            for operation in self.operations
            if (box := self._get_expected_box(operation))
        ]
        self._changes = changes = ChangeMap(canvas.get_working_image(), output, expected_boxes)
        is_global = self._is_global_edit()
        self._require_registration(is_global)
        if is_global:
            canvas.paste_working_image(changes.registered, np.ones(canvas.shape, np.float32))
            return [first]
        self._allowed = np.ones(changes.shape, bool)
        if self.user_mask:
            working_mask = np.asarray(canvas.get_working_image(self.user_mask)) > 0
            self._allowed = resize_mask(working_mask, changes.size)

        applied, new_boxes = self._locate_operations()
        if not applied:
            raise RejectedOutputError("it does not show the requested change")
        frame = self._to_map_box(canvas.window)
        crop_border = self._create_crop_border()
        if any(is_truncated_by_frame(box, frame, changes.output_bounds) for box in new_boxes):
            raise RejectedOutputError("it zoomed out, and the new content is outside the frame")
        old_boxes = [self._to_map_box(each.before.box) for each in applied if each.before]
        target_ids = {each.before.id for each in applied if each.before}
        bystanders = [
            box
            for scene_object, box in self._list_objects()
            if scene_object.id not in target_ids
            and not (is_free_form(first) and self._is_named(scene_object))
        ]
        protected = find_protected_pixels(
            changes, old_boxes, new_boxes, bystanders, self.backends.segmenter
        )
        selection = select_changes(changes, [*old_boxes, *new_boxes], protected, crop_border)
        self._require_clean_selection(selection, crop_border)
        self._blend_selection(selection.mask, selection.content)
        return applied

    def _require_clean_selection(self, selection: Selection, crop_border: Mask) -> None:
        unavailable = grow_mask(crop_border | ~self._changes.covered, 1)
        if (selection.content & unavailable).sum() > CROP_MARGIN**2:
            raise RejectedOutputError("the edit extends beyond the output's frame")
        if not (selection.content & self._allowed).any():
            raise RejectedOutputError("it changed another object instead of the target")
        # The outline of a user's mask is the seam that the user chose.
        if selection.seam_fraction > MAX_SEAM_FRACTION and not self.user_mask:
            raise RejectedOutputError(
                f"it also changed the surroundings, along {selection.seam_fraction:.0%} of the "
                "edit's outline"
            )
        # The target may hide part of that object, which neither image then shows.
        if selection.contact_ratio > MAX_CONTACT_RATIO:
            raise RejectedOutputError("it also altered an object that touches the target")

    def _create_crop_border(self) -> Mask:
        """Return the pixels at the edges of the window that are not edges of the image."""
        border = np.zeros(self._changes.shape, bool)
        left, top, right, bottom = np.not_equal(
            self.canvas.window.xyxy, self.layout.image_bounds.xyxy
        )
        border[:, :CROP_MARGIN] |= left
        border[:CROP_MARGIN] |= top
        border[:, -CROP_MARGIN:] |= right
        border[-CROP_MARGIN:] |= bottom
        return border

    def _blend_selection(self, mask: Mask, content: Mask) -> None:
        canvas, kind = self.canvas, self.operations[0].kind
        mask = resize_mask(mask, canvas.size)
        paste_back(canvas, self._changes.matched, mask, Box.of(0, 0, *canvas.size))
        if canvas.alpha and kind != "change":
            canvas.set_opacity(resize_mask(content, canvas.size) & mask, opaque=kind != "delete")

    def _get_expected_box(self, operation: Operation) -> Box | None:
        if operation.before:
            return operation.before.box
        box = operation.scene_object.box
        return box if is_free_form(operation) and box != self.layout.image_bounds else None

    def _is_global_edit(self) -> bool:
        region = self.operations[0].scene_object
        return (
            is_free_form(self.operations[0])
            and (region.noun, region.box) == (VERBATIM_NOUN, self.layout.image_bounds)
            and is_global_edit(self._changes, region.repaint or "")
        )

    def _require_registration(self, is_global: bool) -> None:
        changes = self._changes
        score, fraction = changes.registration_score, changes.changed_fraction
        if is_global:
            is_unrelated = score < MIN_GLOBAL_REGISTRATION_SCORE
        else:
            is_unrelated = (
                (score < MIN_REGISTRATION_SCORE and fraction > MAX_UNREGISTERED_FRACTION)
                or fraction > MAX_CHANGED_FRACTION
                or changes.color_drift > MAX_COLOR_DRIFT
            )
        if is_unrelated or changes.covered.mean() < MIN_COVERED_FRACTION:
            raise RejectedOutputError(
                f"it cannot be registered with the input (edge similarity {score:.2f}, color drift "
                f"{changes.color_drift:.0f} levels, {fraction:.0%} of the other pixels changed)"
            )

    def _locate_operations(self) -> tuple[list[Operation], list[Box]]:
        """Return the applied operations, and the map boxes of the content that they created."""
        first = self.operations[0]
        if is_free_form(first):
            boxes = self._locate_free_form()
            return [self._relocate(first, Box.from_union(boxes))] if boxes else [], boxes
        if first.before is None:
            boxes = self._locate_additions()[: len(self.operations)]
            return list(map(self._relocate, self.operations, boxes, strict=False)), boxes
        new_objects = self._detect_new_objects() if first.kind == "replace" else []
        applied, boxes = [], []
        for operation in self.operations:
            assert operation.before
            box = self._to_map_box(operation.before.box)
            if self._changes.compute_changed_ratio(box) < MIN_CHANGED_RATIO:
                continue
            overlapping = [each for each in new_objects if each.compute_intersection_area(box)]
            if overlapping:
                boxes.append(max(overlapping, key=box.compute_iou))
                operation = self._relocate(operation, boxes[-1])
            elif operation.kind in ("replace", "repaint"):
                boxes += self._locate_growth(box)
            applied.append(operation)
        return applied, boxes

    def _detect_new_objects(self) -> list[Box]:
        noun = self.operations[0].scene_object.noun
        sibling_boxes = [box for other, box in self._list_objects() if other.noun == noun]
        return detect_new_objects(self._changes, self.backends.detector, noun, sibling_boxes)

    def _locate_additions(self) -> list[Box]:
        noun, objects = self.operations[0].scene_object.noun, self._list_objects()
        if not (boxes := self._detect_new_objects()):
            regions = list_changed_regions(self._changes, self._allowed)
            regions = exclude_altered_objects(regions, [box for _, box in objects])
            boxes = [region.box for region in regions[:1]]
        bounds = self.layout.image_bounds
        valid_boxes = [
            box for box in boxes if self.constraints.is_satisfied(self._to_image_box(box), bounds)
        ]
        if boxes and not valid_boxes:
            raise RejectedOutputError(
                f"it added the {noun} at {self._to_image_box(boxes[0])}, which is not the "
                "requested position"
            )
        return valid_boxes

    def _locate_growth(self, target_box: Box) -> list[Box]:
        """Return the boxes of the new content at `target_box`, which may extend beyond it."""
        others = [
            box
            for _, box in self._list_objects()
            if box.compute_containment_ratio(target_box) < 0.5
            and target_box.compute_containment_ratio(box) < 0.5
        ]
        within = self._allowed & (
            ~merge_boxes(others, self._changes.shape)
            | merge_boxes([target_box], self._changes.shape)
        )
        return [
            region.box
            for region in list_changed_regions(self._changes, within)
            if region.box.compute_containment_ratio(target_box) > MIN_GROWTH_OVERLAP
        ]

    def _locate_free_form(self) -> list[Box]:
        regions = list_changed_regions(self._changes, self._allowed)
        if expected_box := self._get_expected_box(self.operations[0]):
            box = self._to_map_box(expected_box)
            padded = box.scale_about_center(1.2)
            boxes = [each.box for each in regions if each.box.compute_intersection_area(padded)]
            # Thin strokes form no region.
            is_changed = self._changes.compute_changed_ratio(box) >= MIN_CHANGED_RATIO
            return [box, *boxes] if is_changed else boxes
        objects = self._list_objects()
        return select_free_form_boxes(
            regions,
            [box for scene_object, box in objects if self._is_named(scene_object)],
            [box for scene_object, box in objects if not self._is_named(scene_object)],
        )

    def _is_named(self, scene_object: SceneObject) -> bool:
        instruction = self.operations[0].scene_object.repaint or ""
        return scene_object.is_user_selected or is_named(scene_object, instruction)

    def _list_objects(self) -> list[tuple[SceneObject, Box]]:
        """Return the detected objects in the window, each with its map box."""
        return [
            (scene_object, self._to_map_box(scene_object.box))
            for scene_object in [*self.layout.likely, *self.layout.obstacle_objects]
            if scene_object.box.compute_intersection_area(self.canvas.window)
        ]

    def _relocate(self, operation: Operation, map_box: Box) -> Operation:
        after = operation.scene_object.replace_fields(box=self._to_image_box(map_box))
        return operation.replace_fields(after=after)

    def _to_map_box(self, box: Box) -> Box:
        working_box = self.canvas.to_working_coordinates(box.clip_to(self.canvas.window))
        return working_box.scale_coordinates(self._changes.scale)

    def _to_image_box(self, map_box: Box) -> Box:
        window = self.canvas.window
        box = map_box.scale_coordinates(1 / (self._changes.scale * self.canvas.scale))
        return box.translate_by(window.left, window.top).clip_to(window)
