import pytest

from redraft.scene.box import Box
from redraft.scene.checks import check_layout, close_counts
from redraft.scene.findings import aggregate_status
from redraft.scene.grammar import parse_prompt
from redraft.scene.spatial_relations import score_relation
from tests.support.scene_objects import create_layout, create_scene_object


def get_status(prompt, *objects, is_generated=False):
    spec, layout = parse_prompt(prompt), create_layout(*objects)
    return aggregate_status(
        check_layout(close_counts(spec) if is_generated else spec, layout, strict=is_generated)
    )


@pytest.mark.parametrize(
    ("offset", "expected"),
    [
        ((-40, 0), set()),
        ((-41, 0), {"left of"}),
        ((-60, -60), set()),
        ((-100, -100), {"left of", "above"}),
        ((200, 0), {"right of"}),
        ((100, -200), {"above"}),
    ],
)
def test_score_relation_follows_geneval_rule_when_strict(offset, expected):
    other = Box.from_center(0, 0, 100, 100)
    kinds = ["left of", "right of", "above", "below"]
    assert {
        kind for kind in kinds if score_relation(other.translate_by(*offset), kind, [other], True)
    } == expected


def test_check_layout_is_uncertain_only_when_an_ambiguous_box_decides_the_count():
    cats = create_scene_object("cat", 100), create_scene_object("cat", 400, score=0.5)
    assert get_status("a cat", *cats) == "met"
    assert get_status("one cat", *cats) == "uncertain"
    assert get_status("three cats", *cats) == "unmet"


def test_check_layout_is_unmet_when_attributes_are_swapped():
    objects = (
        create_scene_object("cat", 100, black=0.02, white=0.98),
        create_scene_object("dog", 400, black=0.98, white=0.02),
    )
    assert get_status("a white cat and a black dog", *objects) == "met"
    assert get_status("a black cat and a white dog", *objects) == "unmet"


def test_close_counts_rejects_an_extra_object_of_another_color():
    apples = (
        create_scene_object("apple", 100, red=0.99),
        create_scene_object("apple", 400, red=0.01),
    )
    assert get_status("one red apple", *apples) == "met"
    assert get_status("one red apple", *apples, is_generated=True) == "unmet"


def test_check_layout_is_met_only_when_the_relation_holds():
    table, cup = (
        create_scene_object("table", 300, 450, side=200),
        create_scene_object("cup", 310, 330, side=50),
    )
    assert get_status("a cup on a table", table, cup) == "met"
    assert get_status("a cup on a table", table, create_scene_object("cup", 80, 100)) == "unmet"
    assert get_status("a table larger than a cup", table, cup) == "met"
    row = (
        create_scene_object("cat", 60),
        create_scene_object("dog", 170),
        create_scene_object("cow", 540),
    )
    assert get_status("a dog between a cat and a cow", *row) == "met"
    assert get_status("a cat between a dog and a cow", *row) == "unmet"
    assert get_status("a cat next to a dog", *row) == "met"
    assert get_status("a cat next to a cow", *row) == "unmet"


def test_check_layout_is_uncertain_when_the_geometry_is_ambiguous():
    assert (
        get_status(
            "a cat left of a dog", create_scene_object("cat", 280), create_scene_object("dog", 300)
        )
        == "uncertain"
    )
