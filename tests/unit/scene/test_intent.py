"""The grammar's classification of chat messages and questions."""

import pytest

from redraft.scene.intent import classify_wording
from redraft.scene.questions import parse_question


@pytest.mark.parametrize(
    ("message", "expected_kind", "expected_text"),
    [
        ("three blue cups", "prompt", "three blue cups"),
        ("Now draw a cat on the left", "prompt", "a cat on the left"),
        ("make a picture of a dog", "prompt", "a dog"),
        ("paint cans on a shelf", "prompt", "paint cans on a shelf"),
        ("new: the moon", "prompt", "the moon"),
        ("draw a hat on the cat", "instruction", "draw a hat on the cat"),
        ("can you remove the bench?", "instruction", "can you remove the bench?"),
        ("the cat should be black", "instruction", "the cat should be black"),
        ("Scramble the eggs.", "instruction", "Scramble the eggs."),
        ("there should be three apples", "fix", "three apples"),
        ("fix it", "fix", ""),
        (
            "Could you tell me how many cats there are",
            "question",
            "tell me how many cats there are",
        ),
        ("No, go back please.", "undo", ""),
        ("try again!", "retry", ""),
        *[
            (message, "unclear", message)
            for message in ("thanks!", "a bit bigger", "it's too dark", "undo and remove the cup")
        ],
    ],
)
def test_classify_wording_returns_the_intent_of_a_follow_up(message, expected_kind, expected_text):
    intent = classify_wording(message, has_image=True)
    assert (intent.kind, intent.text) == (expected_kind, expected_text)


def test_classify_wording_returns_a_fix_when_a_description_accompanies_an_upload():
    assert classify_wording("two apples", has_image=True, is_upload=True).kind == "fix"
    assert classify_wording("the moon", has_image=False).kind == "prompt"


@pytest.mark.parametrize(
    ("question", "expected_result"),
    [
        ("How many red apples are in the picture?", ("count", "red apples", None)),
        ("is there a cat on the left?", ("claim", "a cat on the left", None)),
        ("are there any dogs left?", ("claim", "dogs", None)),
        ("is the cat on the sofa?", ("claim", "the cat is on the sofa", None)),
        ("is the left apple red?", ("color", "the left apple", "red")),
        ("where is #35", ("location", "#35", None)),
        ("what's in this image?", ("objects", "", None)),
        ("who is that?", ("open", "who is that", None)),
    ],
)
def test_parse_question_returns_the_kind_and_subject(question, expected_result):
    assert parse_question(question) == expected_result
