"""The detection of edits that override earlier requests."""

import pytest

from redraft.scene.box import Box
from redraft.scene.grammar import parse_prompt
from redraft.scene.image_memory import ImageMemory
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation

CAT = SceneObject(id=1, noun="cat", box=Box.of(10, 10, 30, 30), attributes={"black": 0.9})
DOG = SceneObject(id=2, noun="dog", box=Box.of(60, 10, 80, 30))
MEMORY = ImageMemory().merge_layout(Layout(width=200, height=100, things=[CAT, DOG]))


def create_move(start_dx, end_dx):
    before, after = (
        CAT.replace_fields(box=CAT.box.translate_by(dx, 0)) for dx in (start_dx, end_dx)
    )
    return Operation(kind="move", before=before, after=after)


@pytest.mark.parametrize(
    ("operation", "expected_requests"),
    [
        (create_move(0, 10), []),
        (create_move(0, 150), ["a black cat to the left of a dog"]),
        (Operation(kind="delete", before=DOG), ["a dog", "a black cat to the left of a dog"]),
    ],
)
def test_list_overridden_requests_names_prompt_requirements(operation, expected_requests):
    memory = MEMORY.add_prompt(parse_prompt("a black cat left of a dog"), [])
    assert memory.list_overridden_requests([operation]) == expected_requests


@pytest.mark.parametrize(
    ("earlier", "later", "is_overridden"),
    [
        (create_move(0, 10), create_move(10, 20), False),
        (create_move(0, 10), create_move(10, 2), True),
        (Operation(kind="delete", before=DOG), Operation(kind="add", after=DOG), True),
        (Operation(kind="add", after=DOG), Operation(kind="delete", before=CAT), False),
    ],
)
def test_list_overridden_requests_names_reversed_instructions(earlier, later, is_overridden):
    memory = MEMORY.add_edit("the instruction", [earlier])
    assert memory.list_overridden_requests([later]) == ["the instruction"] * is_overridden
