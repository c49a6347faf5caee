import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.scene.grammar import parse_prompt
from redraft.scene.grammar.lexicon import LEXICON
from tests.support.spec_formatting import format_requirements


def format_relations(prompt):
    spec = parse_prompt(prompt)
    nouns = [requirement.noun for requirement in spec.objects]
    return "; ".join(
        " ".join(
            [nouns[relation.subject], relation.kind, *(nouns[index] for index in relation.others)]
        )
        for relation in spec.relations
    )


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a cat", "1+ cat"),
        ("one cat and a single dog", "1 cat; 1 dog"),
        ("exactly 12 eggs, only two cups", "12 egg; 2 cup"),
        ("at least three birds and no more than two cats", "3+ bird; 0-2 cat"),
        ("two or three cats", "2-3 cat"),
        ("some bananas and several pears", "1+ banana; 2+ pear"),
        ("a pair of shoes and a pair of scissors", "2 shoe; 1+ scissors"),
        ("a herd of five zebras", "5 zebra"),
        ("three mice, two geese and 4 people", "3 mouse; 2 goose; 4 person"),
        ("two benchs, three knifes and four sheeps", "2 bench; 3 knife; 4 sheep"),
        ("3 oven and 2 teddy bear", "3 oven; 2 teddy bear"),
        ("TWO RED CARS AND NO BLUE CARS", "2 red car; 0 blue car"),
        ("a still life without any bananas or pears", "0 banana; 0 pear"),
        ("a dog but not a cat", "1+ dog; 0 cat"),
        ("a red hot dog and a white wine glass", "1+ red hot dog; 1+ white wine glass"),
        ("an orange orange and a grey cat", "1+ orange orange; 1+ gray cat"),
        ("a red and a blue car", "1+ red car; 1+ blue car"),
        ("two cats, one black and one white", "2 cat; 1 black cat; 1 white cat"),
        ("a black dog and another dog", "1+ black dog; 2+ dog"),
        ("two cats on the left and one cat on the right", "2 cat at left; 1 cat at right"),
        ("In the top left corner, a cup", "1+ cup at top left"),
        ("a cat. It is black. It is on the left of the image.", "1+ black cat at left"),
    ],
)
def test_parse_prompt_returns_only_object_requirements_for_simple_prompt(prompt, expected):
    assert format_requirements(prompt) == expected
    assert not parse_prompt(prompt).open


@pytest.mark.parametrize(
    ("prompt", "attributes"),
    [
        ("a small, red wooden chair", ["small", "red", "wooden"]),
        ("a light blue car", ["light blue"]),
        ("a brown, black, and white cat", ["brown and black and white"]),
        ("a blue eyed cat", ["blue eyed"]),
        ("a beautiful teal cup", ["teal"]),
    ],
)
def test_parse_prompt_returns_attributes_for_modifiers(prompt, attributes):
    assert [requirement.attributes for requirement in parse_prompt(prompt).objects] == [attributes]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a cat left of a dog to the left of a bird", "cat left of dog; dog left of bird"),
        ("a cat under a lamp and on a rug", "cat below lamp; cat on rug"),
        ("a cat above a dog, which is beside a box", "cat above dog; dog next to box"),
        ("a cat between a dog and a bird", "cat between dog bird"),
        ("a cup and a bowl on a table", "cup on table; bowl on table"),
        ("a cat and a dog, the dog is bigger than the cat", "dog larger than cat"),
        ("a truck with a horse on its left", "horse left of truck"),
        ("a cake with a cherry on top", "cherry on cake"),
        ("a dog lying on a rug under a chair", "dog on rug; dog below chair"),
        ("a dog chewing on a bone", ""),
        ("a man holding an umbrella over a dog", ""),
        ("a cat with its paws on a chair", ""),
    ],
)
def test_parse_prompt_returns_relations_when_attachment_is_unambiguous(prompt, expected):
    assert format_relations(prompt) == expected


@pytest.mark.parametrize(
    ("prompt", "expected_objects", "expected_claims"),
    [
        ("a beach with one seagull", "1 seagull", ["a beach"]),
        ("two cows in a meadow", "2 cow", ["a meadow"]),
        ("a man riding a horse", "1+ man; 1+ horse", ["a man riding a horse"]),
        ("two cats behind a sofa", "2 cat; 1+ sofa", ["cats behind a sofa"]),
        ("a statue of two horses", "1+ statue", ["a statue of two horses"]),
        ("an intersection without cars", "0 car", ["an intersection"]),
        ("only cats", "1+ cat", ["only cats"]),
        ('a sign that says "no dogs, please"', "1+ sign", ['a sign that says "no dogs, please"']),
    ],
)
def test_parse_prompt_returns_open_claim_when_boxes_cannot_verify(
    prompt, expected_objects, expected_claims
):
    spec = parse_prompt(prompt)
    assert (format_requirements(prompt), spec.open, spec.unread) == (
        expected_objects,
        expected_claims,
        [],
    )


def test_parse_prompt_lists_medium_and_style_tags_as_unchecked():
    spec = parse_prompt("a photo of a cat, soft lighting, 8 k, by Claude Monet, Mary Cassatt")
    assert not spec.open
    assert spec.unchecked == ["a photo", "soft lighting", "8 k", "by Claude Monet", "Mary Cassatt"]


@pytest.mark.parametrize(
    "prompt",
    [
        "a flamingo standing on one leg", "a clock with no hands", "a cat, no background",
        "a dragon with three heads", "a bicycle with two wheels", "a man without a hat",
        "a five star hotel", "two story houses", "one eyed cat", "5 year old boys",
        "one piece anime", "a no parking sign", "no entry sign", "a cat in no hurry",
        "no cats on the sofa", "3 d render, 8 k, 35 mm, 1 9 5 0 s", "zero suit samus",
        "a logo, vector art, no jagged lines, no watermark", "no cats, except a black one",
        "two cats, while a third cat hides",
    ],
)  # fmt: skip
def test_parse_prompt_sets_no_upper_bound_for_parts_measures_and_idioms(prompt):
    spec = parse_prompt(prompt)
    assert all(requirement.at_most is None for requirement in spec.objects)
    assert spec.open or spec.unchecked


def test_parse_prompt_sums_counts_for_repeated_noun():
    assert format_requirements("two cats on a sofa and one cat under a table").endswith("; 3 cat")
    assert format_requirements("two people and a child") == "2+ person; 1+ child"


@pytest.mark.parametrize(
    "prompt",
    ["dos gatos y un perro", "gato no sofa", "zwei Katzen", "两只猫 4k", "две кошки",
     "a cat or a dog"],
)  # fmt: skip
def test_parse_prompt_lists_clause_as_open_and_unread_when_unparsed(prompt):
    spec = parse_prompt(prompt)
    assert (spec.objects, spec.open, spec.unread) == ([], [prompt], [prompt])


WORDS = [*sorted(LEXICON)[::7], "a", "no", "two", "and", "with", "it", "on", "the", "of", ",", "."]
WORDS += ["cat", "dogs", "red", "photo", "beach", "sitting", "leg", "one", '"', "8k"] * 8
WORDS += ["(", ")", ":1.2", "{", "|", "}", "--no", "::", "is", "larger", "2cats", "stands"] * 4


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(max_size=40) | st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join))
def test_parse_prompt_returns_consistent_spec_for_any_text(text):
    spec = parse_prompt(text)
    assert set(spec.unread) <= set(spec.open)
    assert all(
        max(relation.subject, *relation.others) < len(spec.objects) for relation in spec.relations
    )
    if any(map(str.isalnum, text)):
        removed = spec.ignored or spec.negative_prompt or spec.prompt != text
        assert spec.objects or spec.open or spec.unchecked or removed
