import pytest

from redraft.scene.grammar.prompt_parser import parse_prompt
from redraft.scene.text_requirements import get_text_requirements


def parse_requirements(prompt):
    return list(get_text_requirements(parse_prompt(prompt)).values())


@pytest.mark.parametrize(
    ("prompt", "expected", "forbidden"),
    [
        ('a sign that says "DO NOT ENTER"', ("DO NOT ENTER",), ()),
        ('a sign that says "no text"', ("no text",), ()),
        ('a sign that does not say "STOP"', (), ("STOP",)),
        ('a shirt without the word "SALE"', (), ("SALE",)),
        ("a cat, no text", (), ()),
        ("a poster without any text", (), ()),
    ],
)
def test_get_text_requirements_separates_expected_and_forbidden_text(prompt, expected, forbidden):
    [requirement] = parse_requirements(prompt)
    assert (requirement.expected, requirement.forbidden) == (expected, forbidden)


@pytest.mark.parametrize("prompt", ["a cat", "a sign with bold letters", "a cat, no text books"])
def test_get_text_requirements_returns_nothing_without_a_string_or_an_absence(prompt):
    assert parse_requirements(prompt) == []


@pytest.mark.parametrize(
    ("prompt", "is_whole_claim"),
    [('a sign that says "Hi"', True), ('a cat holding a sign that says "Hi"', False)],
)
def test_get_text_requirements_covers_a_claim_only_without_other_words(prompt, is_whole_claim):
    [requirement] = parse_requirements(prompt)
    assert requirement.is_whole_claim == is_whole_claim
