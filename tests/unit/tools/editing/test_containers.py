"""The parts of a container that a recoloring includes."""

import pytest

from redraft.imaging.masks import create_box_mask
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.editing.containers import include_handle
from tests.support.fake_backends import ShapeSegmenter
from tests.support.synthetic_images import draw_scene


@pytest.mark.parametrize(("noun", "has_handle"), [("cup", True), ("bowl", False)])
def test_include_handle_adds_part_outside_box_only_for_cup(noun, has_handle):
    image = draw_scene(("box", "red", 128, 128), radius=40)
    image.paste(BASIC_COLOR_RGB["red"], (168, 115, 186, 145))
    body = create_box_mask(Box.of(88, 88, 169, 169), (256, 256))
    assert include_handle(image, body, noun, ShapeSegmenter())[130, 180] == has_handle
