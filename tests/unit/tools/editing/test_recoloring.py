"""Which pixels belong to an object's dominant color, and how they are recolored."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from redraft.imaging.canvas import Cutout
from redraft.imaging.color_classification import (
    COLOR_NAMES,
    classify_object_colors,
    classify_pixels,
)
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB, get_rgb
from redraft.tools.editing.color_transfer import estimate_exposure
from redraft.tools.editing.dominant_color import find_dominant_color
from redraft.tools.editing.recoloring import recolor_cutout


def recolor_to_blue(colors, noun="object"):
    """Recolor an object with one column for each of `colors`, and return each column's name."""
    image = Image.fromarray(np.tile(np.uint8(colors), (8, 1, 1)))
    cutout = Cutout(image, Image.new("L", image.size, 255), Box.of(0, 0, *image.size))
    recolored = recolor_cutout(
        cutout, BASIC_COLOR_RGB["blue"], find_dominant_color(cutout, noun), 1
    )
    return [COLOR_NAMES[index] for index in classify_pixels(recolored.image)[0]]


def test_recolor_cutout_changes_hue_gradient_but_not_stripe():
    red, yellow = BASIC_COLOR_RGB["red"], (240, 180, 40)
    assert set(recolor_to_blue([red] * 60 + list(np.linspace(red, yellow, 40)))) == {"blue"}
    assert recolor_to_blue([red] * 80 + [yellow] * 20)[-1] != "blue"


@pytest.mark.parametrize(
    ("noun", "expected_names"), [("motorcycle", "black blue"), ("bag", "blue red")]
)
def test_find_dominant_color_ignores_black_tires_of_vehicle(noun, expected_names):
    recolored = recolor_to_blue(
        [BASIC_COLOR_RGB["black"]] * 80 + [BASIC_COLOR_RGB["red"]] * 20, noun
    )
    assert [recolored[0], recolored[-1]] == expected_names.split()


def test_estimate_exposure_is_lower_for_dark_image():
    dark, bright = (Image.new("RGB", (8, 8), (level,) * 3) for level in (50, 230))
    assert estimate_exposure(dark) < 0.8 and estimate_exposure(bright) == 1


def test_recolor_cutout_leaves_no_dark_highlight_from_black_to_white():
    image = Image.fromarray(np.uint8([[20] * 80 + list(range(20, 240, 11))] * 8)).convert("RGB")
    cutout = Cutout(image, Image.new("L", image.size, 255), Box.of(0, 0, *image.size))
    recolored = recolor_cutout(
        cutout, BASIC_COLOR_RGB["white"], find_dominant_color(cutout, "helmet"), 1
    )
    assert np.asarray(recolored.image).min() > 200


def test_find_dominant_color_selects_object_color_on_background_of_same_hue():
    image, alpha = Image.new("RGB", (40, 40), (190, 218, 240)), Image.new("L", (40, 40))
    image.paste(BASIC_COLOR_RGB["blue"], (8, 8, 32, 32))
    image.paste(BASIC_COLOR_RGB["green"], (8, 8, 32, 12))
    alpha.paste(255, (8, 8, 32, 32))
    dominant_color = find_dominant_color(Cutout(image, alpha, Box.of(8, 8, 32, 32)), "apple")
    assert dominant_color.lab[2] < -40
    assert not dominant_color.is_distinct_from(np.asarray(image)[0])
    assert dominant_color.is_distinct_from(np.uint8([BASIC_COLOR_RGB["green"]]))


def recolor_image(image, noun, color="blue"):
    cutout = Cutout(image, Image.new("L", image.size, 255), Box.of(0, 0, *image.size))
    source_color = find_dominant_color(cutout, noun)
    return recolor_cutout(cutout, BASIC_COLOR_RGB[color], source_color, 1, noun).image


def get_color_name(image, x, y):
    return COLOR_NAMES[classify_pixels(image)[y, x]]


def test_recolor_cutout_keeps_window_as_gray_as_shaded_paint():
    shading = np.tile(np.linspace(240, 150, 120).astype(np.uint8), (60, 1))
    image = Image.fromarray(shading).convert("RGB")
    ImageDraw.Draw(image).rectangle((10, 10, 45, 30), (155, 155, 155), "black", 3)
    recolored = recolor_image(image, "bus")
    assert recolored.getpixel((27, 20)) == (155, 155, 155)
    assert get_color_name(recolored, 60, 40) == get_color_name(recolored, 117, 40) == "blue"


def test_recolor_cutout_keeps_white_label_on_black():
    image = Image.new("RGB", (80, 60), (25, 25, 25))
    image.paste((230, 230, 230), (30, 20, 50, 40))
    recolored = recolor_image(image, "suitcase")
    assert recolored.getpixel((40, 30)) == (230, 230, 230)
    assert get_color_name(recolored, 5, 5) == "blue"


def test_recolor_cutout_changes_outer_wall_when_inner_wall_is_larger():
    image = Image.new("RGB", (60, 60), (235, 200, 120))
    image.paste((130, 20, 25), (0, 38, 60, 60))
    recolored = recolor_image(image, "cup")
    assert get_color_name(recolored, 30, 50) == "blue"
    assert recolored.getpixel((30, 10)) == (235, 200, 120)


def test_recolor_cutout_changes_sunlit_panel_but_not_plate_of_shaded_vehicle():
    image = Image.new("RGB", (160, 80), (135, 135, 135))
    image.paste((245, 245, 245), (115, 20, 160, 60))
    image.paste((245, 245, 245), (20, 55, 40, 67))
    recolored = recolor_image(image, "truck")
    assert get_color_name(recolored, 70, 40) == get_color_name(recolored, 140, 40) == "blue"
    assert recolored.getpixel((30, 61)) == (245, 245, 245)


@pytest.mark.parametrize("source_rgb", [(200, 40, 40), (225, 225, 225), (45, 45, 48), (20, 30, 90)])
def test_recolor_cutout_gives_shaded_surface_each_requested_color(source_rgb):
    shading = np.tile(np.linspace(0.55, 1.1, 64)[:, None], (16, 1, 1))
    image = Image.fromarray(np.uint8(shading * source_rgb))
    cutout = Cutout(image, Image.new("L", image.size, 255), Box.of(0, 0, *image.size))
    source_color = find_dominant_color(cutout, "bag")
    for name in [*BASIC_COLOR_RGB, "golden", "teal", "dark green", "#000000", "#ffffff", "#1e90ff"]:
        recolored = recolor_cutout(cutout, get_rgb(name), source_color, 0.8).image
        assert classify_object_colors(recolored, cutout.box, [name])[name] > 0.75, name
