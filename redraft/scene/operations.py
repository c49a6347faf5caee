"""The operations that turn one layout into another, matched by object id (SLD's Diff)."""

from typing import Literal

from redraft.scene.box import Box
from redraft.scene.colors import has_rgb
from redraft.scene.layout import Layout, SceneObject
from redraft.schema import FrozenModel

# Position changes below this fraction of a box's side are ignored.
POSITION_TOLERANCE = 0.02


class Operation(FrozenModel):
    """A "move" also resizes or flips. Any kind but "add" and "delete" may move its object."""

    kind: Literal["add", "delete", "move", "change", "replace", "repaint"]
    before: SceneObject | None = None  # None for "add".
    after: SceneObject | None = None  # None for "delete".

    @property
    def scene_object(self) -> SceneObject:
        """The object after the operation, or before it for "delete"."""
        scene_object = self.after or self.before
        assert scene_object is not None
        return scene_object

    @property
    def is_move(self) -> bool:
        """Whether the object is cut out and pasted: at another box, or flipped."""
        return self.is_box_changed or bool(self.before and self.after and self.after.flip)

    @property
    def is_box_changed(self) -> bool:
        return bool(self.before and self.after and not is_same_box(self.before.box, self.after.box))

    @property
    def added_attributes(self) -> list[str]:
        """The attributes that `after` has and `before` lacks."""
        existing = self.before.present_attributes if self.before else []
        return [name for name in self.scene_object.present_attributes if name not in existing]

    @property
    def is_recoloring(self) -> bool:
        """Whether it changes only colors or lightness, which needs no inpainting."""
        return self.kind == "change" and all(map(has_rgb, self.added_attributes))

    def __str__(self) -> str:
        scene_object = self.scene_object
        if not (self.before and self.after):
            return f"{self.kind} {scene_object.repaint or scene_object.label} at {scene_object.box}"
        verbs = [f"flip ({scene_object.flip})"] if scene_object.flip else []
        if scene_object.lightness_shift:
            verbs.append("lighten" if scene_object.lightness_shift > 0 else "darken")
        has_new_content = self.kind in ("replace", "repaint") or bool(self.added_attributes)
        if has_new_content or self.is_box_changed:
            verbs.append(self.kind if has_new_content else "move")
        text = f"{' and '.join(verbs) or self.kind} {self.before.label}"
        if has_new_content and self.kind != "move":
            preposition = {"change": "to", "replace": "with", "repaint": "as"}[self.kind]
            text += f" {preposition} {scene_object.repaint or scene_object.phrase}"
        return f"{text} to {scene_object.box}" if self.is_box_changed else text


def is_same_box(a: Box, b: Box) -> bool:
    sides = (a.width, a.height) * 2
    return all(
        abs(first - second) <= POSITION_TOLERANCE * side / 2
        for first, second, side in zip(a.xyxy, b.xyxy, sides, strict=True)
    )


def diff_layouts(current: Layout, target: Layout) -> list[Operation]:
    target_objects = {scene_object.id: scene_object for scene_object in target.things}
    operations = []
    for before in current.things:
        after = target_objects.pop(before.id, None)
        move = Operation(kind="move", before=before, after=after)
        if after is None:
            operations.append(move.replace_fields(kind="delete"))
        elif after.repaint:
            operations.append(move.replace_fields(kind="repaint"))
        elif after.noun != before.noun:
            operations.append(move.replace_fields(kind="replace"))
        elif move.added_attributes or after.lightness_shift:
            operations.append(move.replace_fields(kind="change"))
        elif move.is_move:
            operations.append(move)
    return operations + [
        Operation(kind="add", after=scene_object) for scene_object in target_objects.values()
    ]


def apply_operations(layout: Layout, operations: list[Operation]) -> Layout:
    for operation in operations:
        layout = (
            layout.upsert_object(operation.after)
            if operation.after
            else layout.remove_object(operation.scene_object)
        )
    return layout
