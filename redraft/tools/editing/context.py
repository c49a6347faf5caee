"""The backends available to an edit, and the operations that they support."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

from PIL.Image import Image

from redraft.errors import CannotEditError
from redraft.imaging.foreground import has_uniform_background
from redraft.scene.colors import has_rgb
from redraft.scene.free_form import is_free_form
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.placement import is_truncated
from redraft.tools.registry import FALLBACK_EDITOR, BackendSet
from redraft.tools.roles import ConditionalEditor, Editor, InstructionEditor, get_capabilities

GENERAL_MODEL_ADVICE = (
    "Set editor=black-forest-labs/FLUX.2-klein-4B (a 16 GB download, for a GPU) or editor=openai "
    "(paid)."
)
REMOVAL_ADVICE = "Set editor=lama (a 93 MB download, which runs on a CPU)."
MAX_OCCLUSION = 0.12


@dataclass
class EditContext:
    backends: BackendSet
    is_user_image: bool  # False for a generated image.
    scene_prompt: str = ""  # A scene description, appended to every inpainting prompt.
    negative_prompt: str = ""

    @cached_property
    def _configured_editor(self) -> Editor | InstructionEditor:
        return self.backends.get_editor(self.is_user_image)

    @cached_property
    def editor(self) -> Editor:
        """The compositor's mask editor: `pixel` if the configured one has only `edit_image`."""
        if isinstance(self._configured_editor, Editor):
            return self._configured_editor
        return cast(Editor, BackendSet({"editor": FALLBACK_EDITOR}).get_editor(self.is_user_image))

    @property
    def instruction_editor(self) -> InstructionEditor | None:
        editor = self._configured_editor
        return editor if isinstance(editor, InstructionEditor) else None

    @property
    def prefers_instructions(self) -> bool:
        """Whether content changes that a mask editor could apply go to the instruction editor."""
        editor = self.instruction_editor
        return editor is not None and not get_capabilities(editor).prefers_masks

    def is_instructed(self, operation: Operation) -> bool:
        """Return whether the instruction editor applies `operation`, rather than the compositor."""
        if is_free_form(operation):
            return self.instruction_editor is not None
        is_content = operation.kind != "move" and (
            operation.kind != "change" or bool(operation.added_attributes)
        )
        return is_content and self.prefers_instructions

    @property
    def supports_object_inpainting(self) -> bool:
        return get_capabilities(self.editor).paints

    @property
    def copies_pixels(self) -> bool:
        return get_capabilities(self.editor).copies_pixels

    def is_uniform_generation(self, image: Image) -> bool:
        """Test whether `image` was generated on the uniform background its generator declares."""
        return (
            not self.is_user_image
            and get_capabilities(self.backends.generator).uniform_background
            and has_uniform_background(image)
        )

    def can_generate(self, noun: str) -> bool:
        capabilities = get_capabilities(self.backends.generator)
        has_matching_style = capabilities.photographic or not self.is_user_image
        return has_matching_style and noun in (capabilities.nouns or [noun])

    def validate_operations(self, operations: list[Operation], layout: Layout) -> None:
        """Raise CannotEditError for the first operation that the backends do not support."""
        if isinstance(self._configured_editor, ConditionalEditor):
            self._configured_editor.require_editing_support()
        for operation in operations:
            if reason := self._explain_unsupported(operation, layout):
                raise CannotEditError(f"Cannot {operation}: {reason}")

    def _explain_unsupported(self, operation: Operation, layout: Layout) -> str | None:
        scene_object = operation.scene_object
        if self.is_instructed(operation):
            return None
        if is_free_form(operation):
            return f"it needs an instruction editor. {GENERAL_MODEL_ADVICE}"
        if self.supports_object_inpainting or operation.kind in ("delete", "move"):
            return None
        if scene_object.repaint or not all(map(has_rgb, operation.added_attributes)):
            return f"this editor changes colors only. {GENERAL_MODEL_ADVICE}"
        if (
            operation.kind == "change"
            or find_copy_sources(scene_object, layout)
            or self.can_generate(scene_object.noun)
        ):
            return None
        return (
            f"there is no whole {scene_object.noun} to copy, and the generator cannot produce one. "
            f"{GENERAL_MODEL_ADVICE}"
        )


def find_copy_sources(new_object: SceneObject, layout: Layout) -> list[SceneObject]:
    """Return the untruncated, unoccluded objects to copy for `new_object`, best first."""

    def is_occluded(scene_object: SceneObject) -> bool:
        box = scene_object.box
        # An obstacle inside the box is carried along. The compositor checks the masks.
        other_boxes = [other.box for other in layout.likely if other.id != scene_object.id] + [
            other
            for other in layout.obstacles
            if other in layout.people or other.compute_containment_ratio(box) <= 0.6
        ]
        return any(
            box.compute_containment_ratio(other) > MAX_OCCLUSION and other.area < 4 * box.area
            for other in other_boxes
            # A box that ends higher is behind the object, unless it is mostly inside its box.
            if other.bottom > box.bottom - 0.1 * box.height
            or other.compute_containment_ratio(box) > 0.6
        )

    complete = [
        scene_object
        for scene_object in layout.likely
        if scene_object.noun == new_object.noun
        and not is_truncated(scene_object.box, layout.image_bounds)
        and not is_occluded(scene_object)
    ]
    matching = [
        scene_object
        for scene_object in complete
        if set(new_object.present_attributes) <= set(scene_object.present_attributes)
    ]
    ranked = sorted(matching or complete, key=lambda scene_object: -scene_object.score)
    return [scene_object for scene_object in ranked if scene_object.score > ranked[0].score - 0.1]
