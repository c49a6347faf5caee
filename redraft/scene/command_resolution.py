"""Resolves the commands of an edit instruction into a target layout."""

import re

from redraft.errors import CannotEditError
from redraft.scene.commands import EditCommand
from redraft.scene.destinations import flip_object, position_object
from redraft.scene.inflection import add_article
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation, diff_layouts
from redraft.scene.placement import (
    PlacementFilter,
    create_object,
    resize_object,
    swap_positions,
)
from redraft.scene.selection import format_candidates
from redraft.scene.solver import assign_attributes
from redraft.scene.spec import ObjectRequirement, Spec
from redraft.scene.target_selection import TargetSelector

UNNAMED_NOUN = "object"  # The noun of a user-selected object that no detector recognizes.
# Splits "a ram with a bow tie" into the object and the addition.
_ADDITION = re.compile(r".+? ((?:with|wearing|holding) .+)")


def create_detection_spec(instruction: str, commands: list[EditCommand]) -> Spec:
    """Return a Spec that lists the nouns and attributes to detect, and requires none of them."""
    objects = []
    for command in commands:
        descriptions = [(selector.noun, selector.appearance) for selector in command.selectors]
        descriptions.append((command.noun, command.attributes))
        objects += [
            ObjectRequirement(noun=noun, attributes=attributes, at_least=0)
            for noun, attributes in descriptions
            if noun
        ]
    return Spec(prompt=instruction, objects=objects)


def needs_all_objects(commands: list[EditCommand]) -> bool:
    """Return whether an id or a pronoun may select an object whose noun no command names."""
    selectors = [selector for command in commands for selector in command.selectors]
    return any(selector.noun is None or selector.id is not None for selector in selectors)


def resolve_commands(
    target_selector: TargetSelector, layout: Layout, is_allowed: PlacementFilter | None = None
) -> Layout:
    """Return `layout` after all of `target_selector.commands`, or raise CannotEditError."""
    target_layout = layout
    for command in target_selector.commands:
        # Selectors refer to the input image, not to the result of earlier steps.
        original_layout = layout.replace_fields(
            things=[*layout.things, *_get_added_objects(layout, target_layout)]
        )
        objects_by_id = {scene_object.id: scene_object for scene_object in target_layout.things}
        objects, others = (
            [
                objects_by_id[scene_object.id]
                for scene_object in selected
                if scene_object.id in objects_by_id
            ]
            for selected in target_selector.select_step(command, original_layout)
        )
        if (command.target and not objects) or (command.other and not others):
            raise CannotEditError(
                f'The "{command.verb}" step needs an object that an earlier step removes.'
            )
        if command.verb == "swap" and not others:
            if len(objects) != 2:
                raise CannotEditError(
                    f"A swap needs two objects. Found {format_candidates(objects)}."
                )
            objects, others = objects[:1], objects[1:]
        if command.verb == "add":
            for _ in range(command.count):
                new_object = create_object(
                    command.noun or UNNAMED_NOUN, command.attributes, target_layout
                )
                # Do not reuse the id of a removed object.
                new_object = new_object.replace_fields(
                    id=max(new_object.id, layout.next_id), repaint=command.phrase
                )
                target_layout = target_layout.upsert_object(
                    position_object(new_object, command, others, target_layout, is_allowed)
                )
        for scene_object in objects:
            target_layout = _apply_command(command, scene_object, others, target_layout)
    target_selector.require_user_selection_used()
    for operation in diff_layouts(layout, target_layout):
        if operation.kind == "repaint":
            target_layout = target_layout.upsert_object(_merge_into_repaint(operation))
    return target_layout


def _merge_into_repaint(operation: Operation) -> SceneObject:
    """Add a new noun or attribute to the repaint phrase, which is the inpainting's only prompt."""
    scene_object = operation.scene_object
    if not (
        operation.added_attributes
        or (operation.before and operation.before.noun != scene_object.noun)
    ):
        return scene_object
    addition = _get_addition(scene_object.repaint, scene_object)
    return scene_object.replace_fields(repaint=f"{add_article(scene_object.phrase)} {addition}")


def _get_addition(phrase: str | None, scene_object: SceneObject) -> str:
    if match := _ADDITION.fullmatch(phrase or ""):
        return match[1]
    raise CannotEditError(
        f"Cannot combine the steps on {scene_object.label}. Run them as separate edits."
    )


def _get_added_objects(layout: Layout, target_layout: Layout) -> list[SceneObject]:
    return [
        scene_object for scene_object in target_layout.things if scene_object.id >= layout.next_id
    ]


def _apply_command(
    command: EditCommand, scene_object: SceneObject, others: list[SceneObject], layout: Layout
) -> Layout:
    match command.verb:
        case "remove":
            return layout.remove_object(scene_object)
        case "swap":
            first, second = swap_positions(scene_object, others[0], layout.image_bounds)
            return layout.upsert_object(first).upsert_object(second)
        case "resize":
            if not (
                resized := resize_object(scene_object, command.factor or 1, layout.image_bounds)
            ):
                raise CannotEditError(
                    f"At factor={command.factor}, {scene_object.label} would not fit in the "
                    "frame. Use a smaller factor."
                )
            return layout.upsert_object(resized)
        case "move":
            return layout.upsert_object(position_object(scene_object, command, others, layout))
        case "flip":
            return layout.upsert_object(flip_object(scene_object, command, layout.image_bounds))
        case "change" if command.lightness_shift:
            shift = min(max(scene_object.lightness_shift + command.lightness_shift, -1), 1)
            return layout.upsert_object(scene_object.replace_fields(lightness_shift=shift))
        case "replace":
            new_object = scene_object.replace_fields(noun=command.noun, attributes={})
            return layout.upsert_object(assign_attributes(new_object, command.attributes))
        case "change":
            return layout.upsert_object(assign_attributes(scene_object, command.attributes))
    phrase = command.phrase
    if scene_object.repaint:
        phrase = f"{scene_object.repaint} and {_get_addition(phrase, scene_object)}"
    return layout.upsert_object(scene_object.replace_fields(repaint=phrase))
