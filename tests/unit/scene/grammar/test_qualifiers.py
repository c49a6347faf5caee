"""No token of a prompt is dropped, and an unparsed qualifier is recorded on the Spec."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.scene.contradictions import reject_contradictions
from redraft.scene.grammar import parse_prompt
from redraft.scene.grammar.lettering import mark_lettering
from redraft.scene.inflection import singularize
from tests.support.spec_formatting import format_requirements


def get_flags(prompt):
    return [
        (requirement.is_qualified, requirement.is_restricted)
        for requirement in parse_prompt(prompt).objects
    ]


@pytest.mark.parametrize(
    "prompt",
    [
        "two balls (at least)", "two balls, and two more behind them", "two balls, maybe three",
        "two balls, zorp", "zorp, two balls", "two balls, masterpiece, give or take",
        "two balls (+)", "two balls and a third", "no balls but the blue one",
        "a ball on the left, seen from behind it all", "a red ball, or a blue one",
        "no balls, behind the box", "no balls, foreground", "two balls and a blue one",
        "one ball, the blue one", "a ball on the left, mostly",
        "one larger ball", "no balls, top shelf", "two balls while the rest are hidden",
        "a ball (optional)", "avoid: a ball", "a ball left of a box, or vice versa",
    ],
)  # fmt: skip
def test_parse_prompt_marks_requirement_with_unparsed_qualifier(prompt):
    assert get_flags(prompt)[0] == (True, False)
    reject_contradictions(parse_prompt(prompt))


@pytest.mark.parametrize(
    "prompt",
    ["one ball in focus", "one ball, in sharp focus", "one ball in the foreground",
     "two balls behind a box", "two balls rolling", "two balls, top row", "two balls (top shelf)"],
)  # fmt: skip
def test_parse_prompt_marks_count_as_restricted_by_open_modifier(prompt):
    assert get_flags(prompt)[0] == (True, True)


@pytest.mark.parametrize(
    "prompt",
    [
        "two balls, best quality, 8k", "a photo of two balls on a white background",
        "two cats sitting on a sofa", "two cows in a meadow", "a beach with one seagull",
        "two cats, a black one and a white one", "a cat, no dogs, in a park",
        "a bicycle, while the wind blows", "two balls, masterpiece, zorp", "two extra large balls",
    ],
)  # fmt: skip
def test_parse_prompt_marks_nothing_without_qualifier(prompt):
    assert set(get_flags(prompt)) == {(False, False)}


def test_parse_prompt_marks_total_derived_from_qualified_count():
    spec = parse_prompt("two cats on a sofa, one cat on a rug, or so")
    assert [
        requirement.is_qualified for requirement in spec.objects if requirement.at_least == 3
    ] == [True]


@pytest.mark.parametrize(
    "prompt",
    ["two balls (at least)", "no balls, except the blue one", "no balls, apart from the blue one",
     "no balls (in the foreground)", "over two balls", "around two balls"],
)  # fmt: skip
def test_parse_prompt_keeps_qualifier_with_its_clause_for_the_judge(prompt):
    spec = parse_prompt(prompt)
    assert spec.open == spec.unread == [prompt]


@pytest.mark.parametrize(
    ("clause", "expected", "unchecked"),
    [
        ("one seagull best quality", "1 seagull", ["best quality"]),
        ("two dogs BREAK masterpiece", "2 dog", ["masterpiece"]),
        ("two dogs studio lighting", "2 dog", ["studio lighting"]),
        ("seagull best quality", "1+ seagull", ["best quality"]),
        ("dog lighting", "1+ dog", ["lighting"]),
        ("by monet, dogs", "1+ dog", ["by monet"]),
        ("two dogs 8k", "2 dog", ["8k"]),
        ("no dogs high resolution", "0 dog", ["high resolution"]),
        ("a blender high quality", "1+ blender", ["high quality"]),
        ("best quality two dogs", "2 dog", ["best quality"]),
        ("trending on artstation two dogs", "2 dog", ["trending on artstation"]),
    ],
)
def test_parse_prompt_separates_content_from_style_tag(clause, expected, unchecked):
    prompt = f"a bicycle, {clause}"
    assert format_requirements(prompt) == f"1+ bicycle; {expected}"
    assert parse_prompt(prompt).unchecked == unchecked


@pytest.mark.parametrize("content", ["zorp", "red zorps", "cat sleeping"])
def test_parse_prompt_leaves_bare_nominal_open_before_style_tag(content):
    spec = parse_prompt(f"a bicycle, {content} best quality")
    assert any(content in claim for claim in spec.open)
    assert spec.unchecked == ["best quality"]


@pytest.mark.parametrize(
    "tag", ["rim lighting", "van gogh art style", "three point lighting", "warm color palette"]
)
def test_parse_prompt_does_not_split_style_tag_with_modifier(tag):
    spec = parse_prompt(f"a bicycle, {tag}")
    assert tag in [*spec.unchecked, *spec.open]
    assert len(spec.objects) == 1


@pytest.mark.parametrize(
    "prompt",
    [
        "a cake with text reading 'Happy Birthday, Michael!'",
        "a sign saying 'don't walk, run!'", 'a sign that says: "no dogs. No cats!"',
        "a poster with the title «Hello, world»", "a sign reading open", "a jar labelled honey",
        "a sign reading: no balls", "a mug with Hello on it",
        "the word hello on a wall", "a neon OPEN sign", "a shirt with the number 7",
        f'a page that says "{"so long, " * 40}"',
    ],
)  # fmt: skip
def test_parse_prompt_lists_written_text_as_one_requirement(prompt):
    spec = parse_prompt(prompt)
    assert len(spec.open) == 1
    assert spec.lettering == spec.open
    assert all(requirement.at_most is None for requirement in spec.objects)


@pytest.mark.parametrize(
    "prompt", ["a man reading a book", "a girl reading in a park", "a cat, no text", "a TV screen"]
)
def test_parse_prompt_lists_no_lettering_without_written_text(prompt):
    assert parse_prompt(prompt).lettering == []


def test_mark_lettering_restores_requirement_after_paraphrase():
    spec = parse_prompt('a "STOP" sign')
    marked = mark_lettering(spec.replace_fields(open=["a stop sign"], unread=[]))
    assert (marked.open, marked.lettering) == (["a stop sign", 'a "STOP" sign'], ['a "STOP" sign'])


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [("a ginger cat", (["ginger"], "cat")), ("a ginger cookie", ([], "ginger cookie")),
     ("a cream sofa", (["cream"], "sofa")), ("an ice cream cone", ([], "ice cream cone"))],
)  # fmt: skip
def test_parse_prompt_tags_food_name_as_color_only_before_other_noun(prompt, expected):
    assert [
        (requirement.attributes, requirement.noun) for requirement in parse_prompt(prompt).objects
    ] == [expected]


CONTENT = ["cat", "dogs", "seagull", "red", "wooden", "cute", "beach", "running", "zorp", "maybe"]
CONTENT += ["except", "more", "masterpiece", "quality", "focus", "photo", "leg", "row", "8k"]
FUNCTION = ["a", "a", "the", "two", "one", "no", "and", "with", "on", "in", "of", "is", "or", "by"]
FUNCTION += ["behind", "it", "on the left", "at least", "says", "BREAK", ",", ",", ".", "(", ")"]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(CONTENT + FUNCTION), min_size=1, max_size=9))
def test_parse_prompt_accounts_for_every_content_word(words):
    spec = parse_prompt(" ".join(words))
    parts = [*spec.open, *spec.unchecked]
    parts += [
        word for requirement in spec.objects for word in (requirement.noun, *requirement.attributes)
    ]
    listed = {singularize(word) for word in re.findall(r"\w+", " ".join(parts))}
    assert {singularize(word) for word in words if word in CONTENT} <= listed
