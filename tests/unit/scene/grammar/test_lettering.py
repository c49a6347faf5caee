import pytest

from redraft.scene.grammar import parse_prompt
from redraft.scene.grammar.lettering import extract_expected_texts


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a van with 'Rosa's Flowers: 9am - 5pm!' on its door", ["Rosa's Flowers: 9am - 5pm!"]),
        ('a poster titled "Mars" with the caption “Go. Now.”', ["Mars", "Go. Now."]),
        ("a label reading 'Track 2: \"Rain\"' in gold", ['Track 2: "Rain"']),
        ("une affiche «Bonjour»", ["Bonjour"]),
        ("a sign that says keep off the grass", ["keep off the grass"]),
        ("a sign that says Fresh Eggs in big red letters", ["Fresh Eggs"]),
        ("a mug with the word HELLO printed on it", ["HELLO"]),
        ("a neon OPEN sign", ["OPEN"]),
        ("a shirt with 42 on it", ["42"]),
        ("a sign with bold letters", []),
    ],
)
def test_extract_expected_texts_returns_exact_strings_for_parsed_prompt(prompt, expected):
    claims = parse_prompt(prompt).lettering
    assert claims
    assert [text for claim in claims for text in extract_expected_texts(claim)] == expected


def test_parse_prompt_omits_typography_from_lettering_beside_quoted_text():
    spec = parse_prompt("a pizza shop window sign with 'Open' written on it, gold letters")
    assert [requirement.noun for requirement in spec.objects] == ["pizza shop window sign"]
    assert (spec.lettering, spec.open[1:], spec.unread) == (spec.open[:1], ["gold letters"], [])
