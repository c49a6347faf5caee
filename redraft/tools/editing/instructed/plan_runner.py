"""Routes a plan's operations to the compositor or the instruction editor, and retries outputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

from PIL import Image, ImageChops

from redraft.errors import CannotEditError
from redraft.imaging.canvas import MAX_WORKING_SIDE, MIN_WINDOW_SIDE, Canvas
from redraft.imaging.io import DecodedImage
from redraft.scene.box import Box
from redraft.scene.free_form import is_free_form
from redraft.scene.instruction_writing import describe_result, write_instruction
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation, apply_operations
from redraft.scene.position_constraints import PositionConstraints
from redraft.settings import SEED_MODULUS
from redraft.tools.editing.compositor import apply_edit_plan
from redraft.tools.editing.context import EditContext
from redraft.tools.editing.instructed.isolation import EditIsolator, RejectedOutputError
from redraft.tools.meter import announce, check_limits
from redraft.tools.roles import EditRequest
from redraft.tools.validation import validate_instruction_edit

MAX_ATTEMPTS = 2  # Consecutive rejected outputs. The second request is a crop, with another seed.
MAX_SEPARATE_OPERATIONS = 8  # Each needs its own segmenter pass.
CONTEXT_SCALE = 3  # The minimum size of the first request's crop, as a multiple of its target's.
MAX_CROP_FRACTION = 0.7  # Of the image's longer side. A larger crop is not worth the lost context.
MIN_TARGET_FRACTION = 1 / 16  # Of the crop's side. Editors miss smaller targets.
MIN_MASKED_FRACTION = 0.7  # Of a target's box, inside the bounding box of a mask that bounds it.


@dataclass
class PlanRunner:
    """An image under edit. `changed` is a mode-"1" mask outside which it equals the first one."""

    image: DecodedImage
    layout: Layout
    edit_context: EditContext
    seed: int
    get_constraints: Callable[[SceneObject, Layout], PositionConstraints]
    user_mask: Image.Image | None = None

    def __post_init__(self) -> None:
        self.changed = Image.new("1", self.image.rgb.size)
        self._seeds = (seed % SEED_MODULUS for seed in count(self.seed))

    def apply_feasible_operations(
        self, operations: list[Operation], masks_by_id: dict[int, Image.Image]
    ) -> tuple[list[Operation], list[str]]:
        """Return the applied operations, and why the pixel editor declined the others."""
        try:
            return self.apply_operations(operations, masks_by_id), []
        except CannotEditError:
            edit_context = self.edit_context
            is_divisible = (
                edit_context.is_user_image
                and edit_context.copies_pixels
                and not edit_context.instruction_editor
                and 1 < len(operations) <= MAX_SEPARATE_OPERATIONS
                and all(o.kind in ("delete", "change") and not o.is_move for o in operations)
            )
            if not is_divisible:
                raise
            applied, notes = [], []
            for operation in operations:
                check_limits()
                try:
                    applied += self.apply_operations([operation], masks_by_id)
                except CannotEditError as error:
                    notes.append(str(error))
            if not applied:
                raise
            return applied, notes

    def apply_operations(
        self, operations: list[Operation], masks_by_id: dict[int, Image.Image]
    ) -> list[Operation]:
        """Apply removals, then the compositor's operations, then the other content changes.

        Return `operations` with the boxes at which the editor put new content. Raises
        CannotEditError if any fails.
        """
        removals, composited, contents = [], [], []
        for operation in operations:
            before, after = operation.before, operation.after
            if not self.edit_context.is_instructed(operation):
                composited.append(operation)
            elif after is None:
                removals.append(operation)
            elif before and (operation.is_move or after.lightness_shift):
                moved = before.replace_fields(box=after.box)
                transformed = moved.replace_fields(
                    flip=after.flip, lightness_shift=after.lightness_shift
                )
                kind = "change" if after.lightness_shift else "move"
                composited.append(Operation(kind=kind, before=before, after=transformed))
                contents.append(operation.replace_fields(before=moved))
            else:
                contents.append(operation)
        self._apply_instructed(removals)
        if composited:
            image, changed = apply_edit_plan(
                self.image, composited, self.layout, self.edit_context, self.seed, masks_by_id
            )
            self._commit_step(image, changed, composited)
        results = {each.scene_object.id: each.after for each in self._apply_instructed(contents)}
        return [
            operation.replace_fields(after=results.get(operation.scene_object.id, operation.after))
            for operation in operations
        ]

    def _commit_step(
        self, image: DecodedImage, changed: Image.Image, operations: list[Operation]
    ) -> None:
        self.image, self.changed = image, ImageChops.logical_or(self.changed, changed)
        self.layout = apply_operations(self.layout, [o for o in operations if not is_free_form(o)])

    def _apply_instructed(self, pending: list[Operation]) -> list[Operation]:
        applied: list[Operation] = []
        failure_count = 0
        while pending:
            try:
                applied += self._request_edit(pending, is_retry=failure_count > 0)
                failure_count = 0
            except RejectedOutputError as error:
                failure_count += 1
                announce(f"Rejected the editor's output: {error}", "edit")
                if failure_count == MAX_ATTEMPTS:
                    raise CannotEditError(
                        f"Cannot {pending[0]}: the editor's output was rejected {MAX_ATTEMPTS} "
                        f"times, last because {error}."
                    ) from error
            applied_ids = {operation.scene_object.id for operation in applied}
            pending = [each for each in pending if each.scene_object.id not in applied_ids]
        return applied

    def _request_edit(self, pending: list[Operation], is_retry: bool) -> list[Operation]:
        """Request the first of `pending` and its equivalents, and return the applied ones."""
        first = pending[0]
        constraints, user_mask = self._get_constraints(first), self._get_bounding_mask(first)
        focus_box = self._get_focus_box(first, constraints, is_retry)
        canvas = create_canvas(self.image, focus_box, is_retry or bool(constraints.fixed_box))
        group = [first] + [
            operation
            for operation in pending[1:]
            if not (is_retry or is_free_form(first))
            and _get_group_key(operation) == _get_group_key(first)
            and self._get_constraints(operation) == constraints
            and operation.scene_object.box.compute_containment_ratio(canvas.window) > 0.99
        ]
        instruction = (
            describe_result(first)
            if is_free_form(first)
            else write_instruction(group, self.layout, canvas.window, constraints)
        )
        check_limits()
        editor = self.edit_context.instruction_editor
        assert editor
        request = EditRequest(canvas.get_working_image(), instruction, next(self._seeds))
        output = validate_instruction_edit(editor.edit_image(request), request)
        applied = EditIsolator(
            canvas, group, self.layout, self.edit_context.backends, constraints, user_mask
        ).paste_output(output)
        image, changed = canvas.get_result(), canvas.changed
        if user_mask:
            image = _restore_outside(image, self.image, user_mask)
            changed = ImageChops.logical_and(changed, user_mask.convert("1"))
        self._commit_step(image, changed, applied)
        return applied

    def _get_focus_box(
        self, operation: Operation, constraints: PositionConstraints, is_retry: bool
    ) -> Box:
        """Return the box that the editor must see."""
        scene_object = operation.scene_object
        references = [other.box for _, others in constraints.relations for other in others]
        has_sibling = any(other.noun == scene_object.noun for other in self.layout.likely)
        # Without these, the planned size and position of an addition are only a default.
        is_localized = references or has_sibling or constraints.fixed_box or is_retry
        if operation.kind == "add" and not is_localized:
            return self.layout.image_bounds
        return Box.from_union([scene_object.box, *references])

    def _get_constraints(self, operation: Operation) -> PositionConstraints:
        if operation.kind != "add":
            return PositionConstraints()
        return self.get_constraints(operation.scene_object, self.layout)

    def _get_bounding_mask(self, operation: Operation) -> Image.Image | None:
        """Return the user's mask, unless it only points at an object, as a brush stroke does."""
        if self.user_mask is None or is_free_form(operation):
            return self.user_mask
        bounds = Box.of(*self.user_mask.getbbox() or ())
        is_inside = operation.scene_object.box.compute_containment_ratio(bounds)
        return self.user_mask if is_inside >= MIN_MASKED_FRACTION else None


def create_canvas(image: DecodedImage, focus_box: Box, is_tight: bool = False) -> Canvas:
    """Return the canvas whose window the editor sees: a crop if `focus_box` is small."""
    if is_tight:
        return Canvas(image, focus_box, MIN_WINDOW_SIDE)
    focus_side, image_side = max(focus_box.width, focus_box.height), max(image.rgb.size)
    context_side = min(
        max(focus_side / MIN_TARGET_FRACTION, MAX_WORKING_SIDE / 2), MAX_WORKING_SIDE
    )
    side = max(CONTEXT_SCALE * focus_side, context_side)
    return Canvas(
        image, focus_box, image_side if side > MAX_CROP_FRACTION * image_side else round(side)
    )


def _get_group_key(operation: Operation) -> tuple[str, str | None, str]:
    before = operation.before
    return operation.kind, before.noun if before else None, describe_result(operation)


def _restore_outside(edited: DecodedImage, source: DecodedImage, mask: Image.Image) -> DecodedImage:
    alpha = edited.alpha and source.alpha and Image.composite(edited.alpha, source.alpha, mask)
    return replace(edited, rgb=Image.composite(edited.rgb, source.rgb, mask), alpha=alpha)
