"""What a conversation knows about its image: the objects, and the earlier requirements."""

from collections.abc import Iterable, Sequence

from redraft.scene.checks import binarize_scores, check_layout
from redraft.scene.colors import is_color
from redraft.scene.findings import Finding
from redraft.scene.free_form import is_free_form, is_named
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.spec import Spec
from redraft.schema import FrozenModel

MAX_EARLIER_REQUESTS = 50  # Of each kind. It keeps the time of a turn constant.


class EarlierPrompt(FrozenModel):
    spec: Spec
    unmet_keys: list[str] = []  # The `requirement_key` of each finding that was left unmet.


class EarlierEdit(FrozenModel):
    text: str
    operation: Operation


class ImageMemory(FrozenModel):
    layout: Layout | None = None  # Each confident object of any turn, with its known attributes.
    prompts: list[EarlierPrompt] = []
    edits: list[EarlierEdit] = []

    def merge_layout(self, detected: Layout | None) -> ImageMemory:
        """Return a copy that also knows the confident objects of `detected`."""
        if detected is None:
            return self
        known = self.layout or Layout(width=detected.width, height=detected.height)
        return self.replace_fields(layout=_merge_objects(known, detected.likely))

    def apply_operations(self, operations: Sequence[Operation]) -> ImageMemory:
        """Return a copy with `operations` applied, and without the edits that they override."""
        if (layout := self.layout) is None:
            return self
        for operation in operations:
            if operation.after is None:
                layout = layout.remove_object(operation.scene_object)
            elif not is_free_form(operation):
                layout = _merge_objects(layout, [operation.after])
        edits = [edit for edit in self.edits if not _is_overridden(edit.operation, operations)]
        return self.replace_fields(layout=layout, edits=edits)

    def add_prompt(self, spec: Spec, findings: list[Finding]) -> ImageMemory:
        unmet_keys = [finding.requirement_key for finding in findings if finding.status == "unmet"]
        others = [earlier for earlier in self.prompts if earlier.spec != spec]
        prompts = [*others, EarlierPrompt(spec=spec, unmet_keys=unmet_keys)]
        return self.replace_fields(prompts=prompts[-MAX_EARLIER_REQUESTS:])

    def add_edit(self, text: str, operations: Sequence[Operation]) -> ImageMemory:
        edits = self.edits + [EarlierEdit(text=text, operation=each) for each in operations]
        return self.replace_fields(edits=edits[-MAX_EARLIER_REQUESTS:])

    def list_overridden_requests(self, operations: Sequence[Operation]) -> list[str]:
        """Return the earlier requirements and instructions that `operations` undo."""
        edited_memory = self.apply_operations(operations)
        removed = [
            each.before for each in operations if each.before and each.kind in ("delete", "replace")
        ]
        texts = []
        for earlier in self.prompts:
            pairs = zip(
                self._check_spec(earlier.spec), edited_memory._check_spec(earlier.spec), strict=True
            )
            texts += [old.requirement for old, new in pairs if new.chance < old.chance - 0.2]
            texts += [c for c in earlier.spec.open if any(is_named(each, c) for each in removed)]
        return texts + [edit.text for edit in self.edits if edit not in edited_memory.edits]

    def list_unmet_requirements(self) -> list[str]:
        """Return the box requirements of the latest prompt that no turn has satisfied."""
        return [
            finding.requirement
            for earlier in self.prompts[-1:]
            for finding in self._check_spec(earlier.spec)
            if finding.status == "unmet" and finding.requirement_key in earlier.unmet_keys
        ]

    def _check_spec(self, spec: Spec) -> list[Finding]:
        return check_layout(spec, binarize_scores(self.layout)) if self.layout else []


def _merge_objects(layout: Layout, objects: Iterable[SceneObject]) -> Layout:
    """Upsert `objects`. They keep their known attributes, except that a color replaces another."""
    known_attributes = {(each.id, each.noun): each.attributes for each in layout.things}
    for each in objects:
        has_color = any(map(is_color, each.present_attributes))
        attributes = {
            name: probability
            for name, probability in known_attributes.get((each.id, each.noun), {}).items()
            if not (has_color and is_color(name))
        }
        layout = layout.upsert_object(
            SceneObject(
                id=each.id, noun=each.noun, box=each.box, attributes=attributes | each.attributes
            )
        )
    return layout


def _is_overridden(earlier: Operation, operations: Sequence[Operation]) -> bool:
    return any(_is_reversal(earlier, later) for later in operations)


def _is_reversal(earlier: Operation, later: Operation) -> bool:
    """Return whether `later` removes the result of `earlier`, or restores what it removed."""
    if is_free_form(earlier) or is_free_form(later):
        return False
    if earlier.after is None:
        is_new_object = later.kind in ("add", "replace")
        return is_new_object and later.scene_object.noun == earlier.scene_object.noun
    if later.before is None or later.before.id != earlier.after.id:
        return False
    if later.after is None or later.kind in ("replace", "repaint"):
        return True
    old_colors, new_colors = (set(filter(is_color, o.added_attributes)) for o in (earlier, later))
    if old_colors and new_colors and old_colors != new_colors:
        return True
    if earlier.after.lightness_shift * later.after.lightness_shift < 0:
        return True
    if earlier.after.flip and earlier.after.flip == later.after.flip:
        return True
    if not (earlier.before and earlier.is_box_changed and later.is_box_changed):
        return False
    # The displacements of the edges point in opposite directions.
    edges = zip(
        *(each.box.xyxy for each in (earlier.before, earlier.after, later.before, later.after)),
        strict=True,
    )
    products = [((b - a) * (d - c), (b - a) ** 2, (d - c) ** 2) for a, b, c, d in edges]
    dot_product, first_square, second_square = map(sum, zip(*products, strict=True))
    return bool(dot_product < -0.5 * (first_square * second_square) ** 0.5)
