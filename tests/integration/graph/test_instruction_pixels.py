"""Flips, lightness, color codes and exact moves, through the real graph with fake backends."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import redraft
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.editing import compositor
from tests.support.synthetic_images import draw_scene

BLUE = BASIC_COLOR_RGB["blue"]


def draw_apple():
    """Draw a blue disk at (100, 150), with a white spot up and to the left of its center."""
    image = draw_scene(size=(256, 256))
    ImageDraw.Draw(image).circle((100, 150), 30, fill=BLUE)
    ImageDraw.Draw(image).circle((88, 138), 5, fill="white")
    return image


def edit_apple(text, settings):
    result = redraft.edit(draw_apple(), text, **settings)
    return result.status, np.asarray(Image.open(result.image).convert("RGB"), int)


@pytest.mark.parametrize(
    ("text", "spot"),
    [
        ("flip the apple", (112, 138)),
        ("flip the apple vertically", (88, 162)),
        ("move the blue one 50 pixels right", (138, 138)),
        ("move the apple to 180,100", (168, 88)),
    ],
)
def test_edit_moves_spot_to_expected_pixel(fake_settings, text, spot):
    status, pixels = edit_apple(text, fake_settings)
    rows, columns = np.nonzero(pixels.min(axis=2) > 250)
    assert status == "met"
    assert (columns.mean(), rows.mean()) == pytest.approx(spot, abs=1.5)


@pytest.mark.parametrize(("comparative", "sign"), [("darker", -1), ("lighter", 1)])
def test_edit_changes_lightness_and_keeps_hue(fake_settings, comparative, sign):
    status, pixels = edit_apple(f"make the apple {comparative}", fake_settings)
    red, green, blue = pixels[160, 105]
    assert status == "met"
    assert sign * (red + green + blue - sum(BLUE)) > 80
    assert red + 30 < green < blue - 30


def test_edit_recolors_to_color_code(fake_settings):
    status, pixels = edit_apple("make the apple #E0218A", fake_settings)
    assert status == "met"
    assert pixels[160, 105] == pytest.approx((0xE0, 0x21, 0x8A), abs=12)


@pytest.mark.parametrize(
    ("text", "function_name"),
    [("flip the apple", "flip_cutout"), ("darken the apple", "shift_lightness")],
)
def test_edit_is_unmet_when_pixels_lack_the_change(fake_settings, monkeypatch, text, function_name):
    monkeypatch.setattr(compositor, function_name, lambda cutout, _: cutout)
    assert edit_apple(text, fake_settings)[0] == "unmet"
