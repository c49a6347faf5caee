import pytest

from redraft.scene.box import Box
from redraft.scene.commands import EditCommand, ObjectSelector
from redraft.scene.instruction_writing import PRESERVATION_CLAUSE, write_instruction
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.position_constraints import PositionConstraints, derive_constraints
from redraft.scene.spec import Spec

CUPS = [
    SceneObject(id=i, noun="cup", box=Box.from_center(50 + 100 * i, 150, 40, 40)) for i in range(3)
]
LAYOUT = Layout(width=300, height=300, things=CUPS)


def write_sentence(operations, window=LAYOUT.image_bounds, constraints=None):
    text = write_instruction(operations, LAYOUT, window, constraints or PositionConstraints())
    return text.removesuffix(f" {PRESERVATION_CLAUSE}")


@pytest.mark.parametrize(
    ("targets", "window", "expected"),
    [
        (CUPS[2:], LAYOUT.image_bounds, "the rightmost cup"),
        (
            CUPS[1:2],
            LAYOUT.image_bounds,
            "the second cup from the left (in the center of the image)",
        ),
        (CUPS[1:2], Box.of(100, 0, 300, 300), "the leftmost cup"),
        (CUPS[1:2], Box.of(100, 100, 200, 200), "the cup"),
        (CUPS, LAYOUT.image_bounds, "all the cups"),
    ],
)
def test_write_instruction_identifies_targets_within_window(targets, window, expected):
    operations = [
        Operation(kind="change", before=cup, after=cup.replace_fields(attributes={"glass": 1}))
        for cup in targets
    ]
    assert write_sentence(operations, window).startswith(f"Make {expected} glass,")


def test_write_instruction_states_relation_that_addition_must_satisfy():
    spoon = SceneObject(id=9, noun="spoon", box=Box.from_center(250, 220, 40, 40))
    command = EditCommand(
        verb="add", noun="spoon", relation="below", other=ObjectSelector(noun="cup")
    )
    constraints = derive_constraints(spoon, LAYOUT, Spec(prompt=""), [command])
    sentence = write_sentence([Operation(kind="add", after=spoon)], constraints=constraints)
    assert sentence == "Add a spoon below the rightmost cup."
    assert not constraints.is_satisfied(Box.from_center(250, 50, 40, 40), LAYOUT.image_bounds)
