import pytest

import redraft
from redraft.errors import InputError
from redraft.scene.grammar import parse_prompt
from redraft.scene.grammar.flags import extract_flag_settings
from redraft.scene.grammar.normalizer import NormalizedPrompt, normalize_prompt
from tests.support.fake_backends import ScriptedGenerator
from tests.support.spec_formatting import format_requirements
from tests.support.synthetic_images import draw_apples

PARAMETERS = "Steps: 20, Sampler: Euler a, CFG scale: 7, Seed: 1, Size: 512x512"


@pytest.mark.parametrize(
    ("suffix", "negative", "ignored"),
    [
        ("\nNegative prompt: blurry, a blue ball", "blurry, a blue ball", []),
        (", negative prompt: a blue ball", "a blue ball", []),
        ("\nNegative: a blue ball", "a blue ball", []),
        (f"\r\nNegative prompt: blurry,\r\na box\r\n{PARAMETERS}", "blurry, a box", [PARAMETERS]),
        (f"\n{PARAMETERS}", "", [PARAMETERS]),
        (f"\nNegative prompt: a\n{PARAMETERS}\nTemplate: b", "a", [PARAMETERS, "Template: b"]),
        ("\n# earlier draft, no blue balls", "", ["# earlier draft, no blue balls"]),
        ("\n  //no blue balls", "", ["//no blue balls"]),
        (" # no blue balls", "", ["# no blue balls"]),
        ("\n# Negative prompt: a box", "", ["# Negative prompt: a box"]),
    ],
)
def test_normalize_prompt_removes_sections_from_positive_text(suffix, negative, ignored):
    expected = NormalizedPrompt("two red balls", negative, ignored)
    assert normalize_prompt(f"two red balls{suffix}") == expected


def test_normalize_prompt_resumes_positive_text_after_comment_or_label():
    text = "Negative prompt: a box\nPrompt: a cat\n# draft\nand a dog"
    assert normalize_prompt(text) == NormalizedPrompt("a cat\nand a dog", "a box", ["# draft"])


@pytest.mark.parametrize(
    "text",
    ["#1 dad mug", "#1E90FF ball", 'a sign that says "Negative prompt: none # ok"',
     "a poster for https://example.com", "two cats,\n\n  negative space ", "three steps: red",
     "two cats (at least)", "a C++ book at 10:30, 16:9", 'a sign: "(sale:1.2) --now BREAK"',
     "a cat -- a big one", "red- and blue-striped socks", "A COFFEE BREAK"],
)  # fmt: skip
def test_normalize_prompt_returns_text_unchanged_without_marker(text):
    assert normalize_prompt(text) == NormalizedPrompt(text, "", [])


@pytest.mark.parametrize("strategy", ["auto", "tir", "resample"])
def test_generate_sends_negative_section_only_as_negative_prompt(fake_settings, strategy):
    generator = ScriptedGenerator(draw_apples(0), draw_apples(3), photographic=False)
    prompt = f"three red apples\n# draft: a box\nNegative prompt: a blue box\n{PARAMETERS}"
    redraft.generate(prompt, **fake_settings | {"generator": generator, "strategy": strategy})
    assert len(generator.drawings) >= 2
    for drawing in generator.drawings:
        assert drawing.prompt.endswith("three red apples")
        assert drawing.negative_prompt == "a blue box"


def test_generate_raises_input_error_without_positive_text(fake_settings):
    with pytest.raises(InputError, match="only comments"):
        redraft.generate("# two apples\nNegative prompt: a box", **fake_settings)


@pytest.mark.parametrize(
    ("text", "negative", "ignored"),
    [
        ("two (red:1.3) balls", "", []),
        ("two ((red)) [balls]", "", []),
        ("{{two red_balls}}", "", []),
        ("two red++ (balls)1.2", "", []),
        ("two [blue:red:0.3] balls BREAK", "", []),
        ("two red balls <lora:toy:0.8>, embedding:neat", "", ["<lora:toy:0.8>", "embedding:neat"]),
        ("two red balls, (fog:-1)", "fog", []),
        ("/imagine prompt: two red balls::2 fog::-.5", "fog", ["/imagine prompt:"]),
        ("two red balls --ar 16:9 --style raw --tile", "", ["--ar 16:9", "--style raw", "--tile"]),
        ("two red balls --n (fog:1.4), rain --w 512", "fog, rain", ["--w 512"]),
        ('--prompt "two red balls" --negative_prompt "fog" --steps 9', "fog", ["--steps 9"]),
    ],
)
def test_normalize_prompt_returns_plain_words_for_tool_syntax(text, negative, ignored):
    assert normalize_prompt(text) == NormalizedPrompt("two red balls", negative, ignored)


def test_parse_prompt_converts_no_flag_to_absences_and_negative_prompt():
    prompt = "two cats --no dogs, birds --v 6"
    spec = parse_prompt(prompt)
    assert format_requirements(prompt) == "2 cat; 0 dog; 0 bird"
    assert (spec.prompt, spec.negative_prompt) == ("two cats", "dogs, birds")


def test_parse_prompt_requires_no_option_of_an_alternative():
    (balls,) = parse_prompt("two {red|blue} balls").objects
    assert (balls.attributes, balls.is_qualified) == ([], True)


def test_generate_sends_and_checks_one_option_of_an_alternative(fake_settings):
    generator = ScriptedGenerator(draw_apples(3), photographic=False)
    prompt = "{three|3} (red:1.2) apples <lora:toy:1> --ar 1:1"
    result = redraft.generate(prompt, **fake_settings | {"generator": generator})
    assert generator.drawings[0].prompt in ("three red apples", "3 red apples")
    assert result.status == "met"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a cat --w 512 --h 768 --d 7 --s 28", {"size": "512x768", "seed": "7", "steps": "28"}),
        ('--prompt "a cat" --cfg_scale 6.5 --seed -1', {"guidance": "6.5"}),
        ("a cat --s 250 --ar 2:3", {}),
        ("a cat", {}),
    ],
)
def test_extract_flag_settings_returns_row_settings(line, expected):
    assert extract_flag_settings(line) == expected
