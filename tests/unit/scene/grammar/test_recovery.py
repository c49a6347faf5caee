"""Prompts with slips, unparsed words and several sentences."""

import pytest

from redraft.scene.grammar import parse_prompt
from tests.support.spec_formatting import format_requirements


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("two kites on the left and one boats on the right", "2 kite at left; 1 boat at right"),
        ("three lamp", "3 lamp"),
        ("a stop signs and a a toaster", "1+ stop sign; 1+ toaster"),
        ("photo of red tractor on the below", "1+ red tractor at bottom"),
        ("photo green kettle", "1+ green kettle"),
        ("a cat below of a lamp", "1+ cat; 1+ lamp"),
        ("a cup on table", "1+ cup; 1+ table"),
        ("zebra", "1+ zebra"),
        ("fox, lantern, red umbrella", "1+ fox; 1+ lantern; 1+ red umbrella"),
        ("1fox, 1owl, white owl, red fox", "1 red fox; 1 white owl"),
        ("a black dog, dog", "1+ black dog; 1+ dog"),
        ("2cats, black cat", "2 cat; 1+ black cat"),
        ("a sleek, black piano", "1+ black piano"),
    ],
)
def test_parse_prompt_returns_repairable_objects_despite_slip(prompt, expected):
    spec = parse_prompt(prompt)
    assert (format_requirements(prompt), spec.open) == (expected, [])
    assert not any(requirement.is_qualified for requirement in spec.objects)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a smaller cup and a larger bowl", [("cup", "smaller than", "bowl")]),
        ("a cat at left to a dog", [("cat", "left of", "dog")]),
        ("a cat on the left side of the image", []),
        ("A cat sleeps. To the right of the cat, a dog sits.", [("dog", "right of", "cat")]),
    ],
)
def test_parse_prompt_returns_relation_for_nonstandard_wording(prompt, expected):
    spec = parse_prompt(prompt)
    nouns = [requirement.noun for requirement in spec.objects]
    relations = [(nouns[each.subject], each.kind, nouns[each.others[0]]) for each in spec.relations]
    assert relations == expected
    assert not any(requirement.attributes for requirement in spec.objects)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("two red balls on the left as if they had fallen", "2 red ball at left"),
        ("a cat that is not black", "1+ cat"),
        ("3 oven 2 potted plant", "3 oven; 2 potted plant"),
        ("a red or blue ball", "1+ ball"),
        ("two balls at least", "2+ ball"),
        ("a cat instead of a dog", "1+ cat"),
        ("a cat as a knight", "1+ cat"),
        ("two balls visible", "2 ball"),
        ("a five star hotel", "1+ hotel"),
    ],
)
def test_parse_prompt_recovers_qualified_objects_from_unparsed_clause(prompt, expected):
    spec = parse_prompt(prompt)
    assert (format_requirements(prompt), spec.unread) == (expected, [prompt])
    assert all(each.is_qualified and not each.is_restricted for each in spec.objects)
    assert not parse_prompt(prompt, recovers_objects=False).objects


def test_parse_prompt_leaves_only_unparsed_conjunct_unread():
    spec = parse_prompt("a red kite and a 1950s car")
    assert [requirement.noun for requirement in spec.objects] == ["kite", "car"]
    assert spec.unread == ["and a 1950s car"]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a seal on a sled in the antarctic", "1+ seal; 1+ sled"),
        ("a vase with a glossy finish", "1+ vase"),
        ("a cloud resembling a rabbit", "1+ cloud"),
        ("a cat under natural light", "1+ cat"),
        ("Two mugs stand on a tray. Both mugs have a wide band. The glaze is blue.",
         "2 mug; 1+ tray"),
        ("There are three pears. One pear is green. Each pear has a label.", "3 pear"),
        ("A fire hydrant stands alone. The hydrant is red.", "1+ red fire hydrant"),
        ("A sofa stands here. Above the sofa hangs a clock.", "1+ sofa; 1+ clock"),
        ("a zebra on a grassy plain", "1+ zebra"),
        ("a moss covered statue", "1+ moss-covered statue"),
        ("\u201c a fox beside a tent \u201d", "1+ fox; 1+ tent"),
        ("a goat eating ferns", "1+ goat; 1+ fern"),
        ("A bird sits. The bird is a sparrow, as small as a mouse.", "1+ bird"),
    ],
)  # fmt: skip
def test_parse_prompt_adds_no_object_for_place_part_simile_or_second_mention(prompt, expected):
    assert format_requirements(prompt) == expected


def test_parse_prompt_keeps_noun_before_medium_as_requirement():
    assert parse_prompt("dragon digital art").open == ["dragon digital art"]


def test_parse_prompt_attaches_plural_verb_to_every_subject():
    prompt = "a nurse on the right and a pirate on the left are dancing"
    assert format_requirements(prompt) == "1+ nurse at right; 1+ pirate at left"
    assert parse_prompt(prompt).open == ["a nurse and a pirate dancing"]


@pytest.mark.parametrize(
    "setting",
    [
        "on a beach",
        "in a kitchen at night",
        "inside a warehouse",
        "under a blue sky",
        "outdoors",
        "in Lisbon",
    ],
)
def test_parse_prompt_keeps_count_repairable_in_setting(setting):
    (apples,) = parse_prompt(f"three apples {setting}").objects
    assert (apples.at_most, apples.is_qualified) == (3, False)
