import pytest
from PIL import Image, ImageDraw

from redraft.imaging.color_classification import classify_object_colors
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB, COLOR_ADJECTIVES, get_rgb, is_color
from redraft.scene.grammar.vocabulary import FOOD_COLORS, SHADE_MODIFIERS

BOX = Box.of(50, 50, 150, 150)


def create_image(background, draw):
    image = Image.new("RGB", (200, 200), background)
    draw(ImageDraw.Draw(image))
    return image


@pytest.mark.parametrize("name", BASIC_COLOR_RGB)
def test_classify_object_colors_returns_only_true_basic_color(name):
    background = (20, 120, 120) if name != "blue" else (200, 190, 150)
    image = create_image(
        background, lambda draw: draw.ellipse(BOX.xyxy, fill=BASIC_COLOR_RGB[name])
    )
    probabilities = classify_object_colors(image, BOX, list(BASIC_COLOR_RGB))
    assert [color for color, probability in probabilities.items() if probability > 0.35] == [name]


def test_classify_object_colors_ignores_background_behind_thin_object():
    image = create_image(
        BASIC_COLOR_RGB["green"],
        lambda draw: draw.ellipse(BOX.xyxy, outline=BASIC_COLOR_RGB["red"], width=4),
    )
    assert classify_object_colors(image, BOX, ["green"]) == {
        "green": pytest.approx(0.02, abs=0.02),
        "red": pytest.approx(0.98, abs=0.02),
    }


def test_classify_object_colors_accepts_shade_only_when_close():
    image = create_image("white", lambda draw: draw.ellipse(BOX.xyxy, fill=get_rgb("navy")))
    probabilities = classify_object_colors(image, BOX, ["navy", "light blue", "gold"])
    assert (
        probabilities["navy"] > 0.9
        and probabilities["light blue"] <= 0.5
        and probabilities["gold"] < 0.1
    )


def classify_disk_color(fill, name):
    image = create_image((90, 30, 110), lambda draw: draw.ellipse(BOX.xyxy, fill=fill))
    return classify_object_colors(image, BOX, [name])[name]


@pytest.mark.parametrize(
    ("name", "fill"),
    [
        ("golden", (200, 140, 70)), ("golden", (235, 200, 40)), ("silver", (160, 162, 168)),
        ("cream", (235, 220, 185)), ("tan", (175, 130, 90)), ("beige", (205, 185, 155)),
        ("ginger", (215, 140, 70)), ("teal", (40, 140, 130)), ("navy", (22, 28, 60)),
        ("navy blue", (30, 45, 90)), ("scarlet", BASIC_COLOR_RGB["red"]),
        ("crimson", BASIC_COLOR_RGB["red"]),
    ],
)  # fmt: skip
def test_classify_object_colors_accepts_shade_across_its_range(name, fill):
    assert classify_disk_color(fill, name) > 0.9


@pytest.mark.parametrize(
    ("name", "fill"),
    [
        ("golden", BASIC_COLOR_RGB["brown"]), ("cream", BASIC_COLOR_RGB["white"]),
        ("silver", BASIC_COLOR_RGB["white"]), ("teal", BASIC_COLOR_RGB["green"]),
        ("dark green", (12, 30, 16)), ("light blue", (225, 235, 245)),
        ("dark red", (90, 50, 48)), ("light brown", (215, 160, 100)),
    ],
)  # fmt: skip
def test_classify_object_colors_is_undecided_for_adjacent_color(name, fill):
    assert 0.3 <= classify_disk_color(fill, name) <= 0.5


@pytest.mark.parametrize(
    ("name", "other"),
    [("golden", "blue"), ("silver", "red"), ("cream", "green"), ("teal", "red"),
     ("navy", "yellow"), ("scarlet", "blue"), ("dark green", "red"), ("pastel pink", "green")],
)  # fmt: skip
def test_classify_object_colors_rejects_shade_for_unrelated_color(name, other):
    assert classify_disk_color(BASIC_COLOR_RGB[other], name) < 0.1


def test_get_rgb_is_defined_for_every_grammar_color():
    names = [
        *COLOR_ADJECTIVES,
        *FOOD_COLORS,
        *(f"{shade} blue" for shade in SHADE_MODIFIERS - {"lime", "olive", "hot"}),
    ]
    assert [name for name in names if get_rgb(name) is None or not is_color(name)] == []


@pytest.mark.parametrize("name", ["white", "gray"])
def test_classify_object_colors_is_undecided_for_neutral_color_under_skylight(name):
    assert 0.3 <= classify_disk_color((112, 126, 145), name) <= 0.5
    assert classify_disk_color(BASIC_COLOR_RGB["blue"], name) < 0.1
    assert classify_disk_color((90, 150, 230), name) < 0.1
