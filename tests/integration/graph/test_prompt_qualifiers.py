"""`fix` changes no object that the prompt does not select."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import redraft
from tests.support.fake_backends import create_fake_settings
from tests.support.synthetic_images import draw_scene

COLORS = ["red", "blue", "red", "green"]
CENTERS = [40, 100, 160, 220]
IMAGE = draw_scene(
    *[("apple", color, x, 128) for color, x in zip(COLORS, CENTERS, strict=True)], radius=18
)

COUNTS = ["one apple", "two apples", "one red apple", "no apples", "no blue apples", "five apples"]
QUALIFIERS = [
    "at least", "or more", "or so", "maybe three", "and two more behind them", "in focus",
    "except the green one", "apart from the red ones", "give or take", "minimum", "per row",
    "not counting the others", "in the foreground", "if possible", "on each side", "roughly",
]  # fmt: skip
TEMPLATES = ["{} {}", "{}, {}", "{} ({})", "{} - {}"]
STYLES = ["", ", best quality", " BREAK masterpiece", "\n# draft", "\nNegative prompt: blurry"]


def run_fix(prompt, output_directory):
    """Return the result, and the indices of the apples whose pixels changed."""
    result = redraft.fix(IMAGE, prompt, **create_fake_settings(output_directory))
    output = Image.open(result.image).convert("RGB")
    changed = (np.asarray(output) != np.asarray(IMAGE)).any(axis=2)
    return result, [
        index for index, x in enumerate(CENTERS) if changed[118:138, x - 10 : x + 10].any()
    ]


@settings(max_examples=60)
@given(*map(st.sampled_from, (COUNTS, QUALIFIERS, TEMPLATES, STYLES)))
def test_fix_makes_no_edit_when_count_is_qualified(
    tmp_path_factory, count, qualifier, template, style
):
    prompt = template.format(count, qualifier) + style
    result, changed = run_fix(prompt, tmp_path_factory.mktemp("runs"))
    assert changed == []
    assert [candidate.action for candidate in result.candidates] == ["first"]


@settings(max_examples=12)
@given(
    st.sampled_from(["blue", "green"]),
    st.sampled_from(["\nNegative prompt: {}", "\n# {}", "\n// {}", " # {}"]),
    st.sampled_from(["no red apples", "a yellow apple", "one apple"]),
    st.sampled_from(["", " best quality", " BREAK masterpiece"]),
)
def test_fix_changes_only_selected_object_despite_other_sections(
    tmp_path_factory, color, section, distractor, style
):
    prompt = f"no {color} apples{style}{section.format(distractor)}"
    result, changed = run_fix(prompt, tmp_path_factory.mktemp("runs"))
    assert (result.status, changed) == ("met", [COLORS.index(color)])


@pytest.mark.parametrize(
    "prompt", ["two apples (at least)", "five apples, or fewer", "no apples, except some"]
)
def test_check_is_uncertain_when_qualifier_is_unparsed(fake_settings, prompt):
    assert redraft.check(IMAGE, prompt, **fake_settings).status == "uncertain"


def test_check_is_uncertain_when_judge_confirms_written_text(fake_settings):
    result = redraft.check(IMAGE, "an apple with text reading 'Hello, world!'", **fake_settings)
    assert [finding.status for finding in result.findings] == ["met", "uncertain"]
