from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.errors import CannotEditError
from redraft.scene.box import Box
from redraft.scene.checks import check_layout
from redraft.scene.grammar import parse_prompt
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import diff_layouts
from redraft.scene.solver import solve_layout
from redraft.scene.spec import ObjectRequirement, Relation, Spec

NOUNS = ["cat", "dog", "bird"]
COLORS = st.sampled_from(["red", "blue"])
KINDS = ["left of", "right of", "above", "below", "next to", "larger than", "smaller than"]


def create_layout(*entries, obstacles=()):
    """Create a layout from (noun, color, x, y, side) tuples."""
    objects = [
        SceneObject(
            id=index, noun=noun, box=Box.from_center(x, y, side, side), attributes={color: 1.0}
        )
        for index, (noun, color, x, y, side) in enumerate(entries, start=1)
    ]
    return Layout(width=600, height=600, things=objects, obstacles=list(obstacles))


def plan_operations(prompt, layout, **options):
    return diff_layouts(layout, solve_layout(parse_prompt(prompt), layout, **options))


@st.composite
def generate_layouts(draw):
    cells = draw(st.lists(st.integers(0, 15), unique=True, max_size=5))
    labels = st.tuples(st.sampled_from(NOUNS), COLORS)
    return create_layout(
        *[
            (
                *draw(labels),
                75 + 150 * (cell % 4),
                75 + 150 * (cell // 4),
                draw(st.integers(50, 90)),
            )
            for cell in cells
        ]
    )


@st.composite
def generate_specs(draw):
    objects = []
    for noun in draw(st.lists(st.sampled_from(NOUNS), unique=True, min_size=1)):
        count = draw(st.integers(0, 2))
        max_count = draw(st.sampled_from([count, None])) if count else 0
        attributes = draw(st.lists(COLORS, max_size=1))
        objects.append(
            ObjectRequirement(noun=noun, attributes=attributes, at_least=count, at_most=max_count)
        )
    singular_indices = [
        index for index, requirement in enumerate(objects) if requirement.at_least == 1
    ]
    relations = []
    if len(singular_indices) >= 2:
        kind = draw(st.sampled_from(KINDS))
        relations = [Relation(subject=singular_indices[0], kind=kind, others=[singular_indices[1]])]
    elif objects[0].at_least:
        objects[0] = objects[0].replace_fields(
            place=draw(st.sampled_from([None, "left", "top", "bottom right"]))
        )
    return Spec(prompt="", objects=objects, relations=relations)


@settings(max_examples=120)
@given(generate_specs(), generate_layouts())
def test_solve_layout_satisfies_the_spec_and_is_idempotent(spec, layout):
    solved = solve_layout(spec, layout)
    assert all(finding.status == "met" for finding in check_layout(spec, solved, strict=True))
    assert diff_layouts(solved, solve_layout(spec, solved)) == []
    assert all(
        scene_object.box.compute_containment_ratio(solved.image_bounds) > 0.999
        for scene_object in solved.things
    )
    assert all(a.box.compute_iou(b.box) < 0.02 for a, b in combinations(solved.things, 2))


def test_solve_layout_prefers_recoloring_to_deleting_and_adding():
    layout = create_layout(("car", "red", 150, 400, 100), ("car", "red", 450, 400, 100))
    (operation,) = plan_operations("one red car and one blue car", layout)
    assert (operation.kind, operation.added_attributes, operation.is_move) == (
        "change",
        ["blue"],
        False,
    )


def test_solve_layout_deletes_the_smallest_object_unless_that_failed():
    layout = create_layout(("cat", "red", 150, 400, 120), ("cat", "red", 450, 400, 60))
    first = plan_operations("one cat", layout)
    assert [(op.kind, op.scene_object.id) for op in first] == [("delete", 2)]
    assert [
        op.scene_object.id for op in plan_operations("one cat", layout, failed_operations=first)
    ] == [1]


def test_solve_layout_recolors_a_surplus_object_only_when_it_is_required():
    layout = create_layout(*[("apple", "red", 150 * i, 400, 80) for i in (1, 2, 3)])
    assert [op.kind for op in plan_operations("two red apples", layout)] == ["delete"]
    assert [op.kind for op in plan_operations("three apples and no red apples", layout)] == [
        "change"
    ] * 3


def test_solve_layout_keeps_the_bottom_edge_of_a_moved_object():
    layout = create_layout(("cat", "red", 400, 480, 80), ("dog", "red", 300, 470, 100))
    (operation,) = plan_operations("a cat left of a dog", layout)
    assert operation.after.box.bottom == operation.before.box.bottom


def test_solve_layout_sizes_an_added_object_like_its_class_and_avoids_obstacles():
    lamp = Box.of(350, 300, 600, 600)
    layout = create_layout(("cat", "red", 290, 500, 90), obstacles=[lamp])
    (operation,) = plan_operations("two cats", layout)
    box = operation.scene_object.box
    assert (box.width, box.bottom, box.compute_intersection_area(lamp)) == (
        pytest.approx(90),
        545,
        0,
    )


def test_solve_layout_does_not_reuse_the_id_of_a_low_score_object():
    layout = create_layout(("cat", "red", 100, 500, 90), ("dog", "red", 500, 100, 90))
    layout = layout.upsert_object(layout.things[1].replace_fields(score=0.3))
    assert [(op.kind, op.scene_object.id) for op in plan_operations("two cats", layout)] == [
        ("add", 3)
    ]


def test_solve_layout_places_an_airborne_object_in_the_upper_half():
    (operation,) = plan_operations("a dog and a bird", create_layout(("dog", "red", 300, 480, 150)))
    assert operation.scene_object.box.bottom < 300


def test_solve_layout_satisfies_chained_relations():
    layout = create_layout(*[(noun, "red", 500 - 200 * i, 400, 90) for i, noun in enumerate(NOUNS)])
    solved = solve_layout(parse_prompt("a cat left of a dog, and the dog left of a bird"), layout)
    assert [
        scene_object.noun for scene_object in sorted(solved.things, key=lambda each: each.box.x)
    ] == NOUNS


def test_solve_layout_raises_when_the_objects_do_not_fit():
    with pytest.raises(CannotEditError, match="no workable layout"):
        plan_operations("nine cats", create_layout(("cat", "red", 300, 300, 500)))


def test_diff_layouts_matches_objects_by_id():
    layout = create_layout(*[("teddy bear", "red", 100 * i, 300, 60) for i in range(1, 6)])
    first, second, third, fourth, fifth = layout.things
    objects = [
        second.replace_fields(box=second.box.translate_by(0.3, 0)),
        third.replace_fields(box=third.box.scale_about_center(1.25)),
        fourth.replace_fields(attributes={"blue": 1.0}),
        fifth.replace_fields(noun="bear"),
        first.replace_fields(id=9),
    ]
    kinds = {
        op.scene_object.id: op.kind
        for op in diff_layouts(layout, layout.replace_fields(things=objects))
    }
    assert kinds == {1: "delete", 3: "move", 4: "change", 5: "replace", 9: "add"}
