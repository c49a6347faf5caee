"""Where a copy may stand in a scene with depth."""

import numpy as np
import pytest
from PIL import Image

from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject
from redraft.tools.editing.support_surface import SupportSurfaceChecker, is_detached_from_mount

SOURCE_BOX = Box.of(60, 170, 120, 230)
TABLE_RGB = (170, 120, 70)


def create_checker(noun, dark_xyxy=(0, 0, 0, 0)):
    image = Image.new("RGB", (640, 400), (90, 110, 140))
    image.paste(TABLE_RGB, (20, 200, 330, 380))
    image.paste(TABLE_RGB, (450, 200, 620, 380))
    image.paste((85, 55, 25), dark_xyxy)
    image.paste((200, 30, 30), SOURCE_BOX.pixel_xyxy)
    noise = np.random.default_rng(0).integers(0, 8, (400, 640, 3), np.uint8)
    layout = Layout(width=640, height=400, things=[SceneObject(id=1, noun=noun, box=SOURCE_BOX)])
    return SupportSurfaceChecker(Image.fromarray(np.asarray(image) + noise), layout)


@pytest.mark.parametrize(
    ("noun", "xyxy", "is_expected"),
    [
        pytest.param("apple", (160, 175, 220, 235), True, id="beside"),
        pytest.param("apple", (160, 193, 202, 235), False, id="miniature"),
        pytest.param("apple", (160, 290, 220, 350), False, id="nearer"),
        pytest.param("apple", (288, 175, 348, 235), False, id="overhang"),
        pytest.param("apple", (500, 175, 560, 235), False, id="other-surface"),
        pytest.param("sink", (160, 175, 220, 235), False, id="mounted"),
    ],
)
def test_is_supported_requires_scale_and_ground_of_source_for_copy(noun, xyxy, is_expected):
    copy = SceneObject(id=2, noun=noun, box=Box.of(*xyxy))
    assert create_checker(noun).is_supported(None, copy) == is_expected


@pytest.mark.parametrize(
    ("dark_xyxy", "is_expected"),
    [
        pytest.param((55, 220, 125, 242), True, id="contact-shadow"),
        pytest.param((0, 230, 190, 242), False, id="shelf"),
    ],
)
def test_is_supported_skips_only_shadow_below_source(dark_xyxy, is_expected):
    copy = SceneObject(id=2, noun="apple", box=Box.of(230, 175, 290, 235))
    assert create_checker("apple", dark_xyxy).is_supported(None, copy) == is_expected


@pytest.mark.parametrize(("scale", "is_expected"), [(0.85, True), (0.7, False)])
def test_is_supported_allows_only_slightly_smaller_copy_on_open_ground(scale, is_expected):
    noise = np.random.default_rng(0).integers(0, 40, (400, 640, 3), np.uint8)
    image = Image.fromarray(np.uint8((60, 130, 50)) + noise)
    source = SceneObject(id=1, noun="sheep", box=SOURCE_BOX)
    checker = SupportSurfaceChecker(image, Layout(width=640, height=400, things=[source]))
    copy = source.replace_fields(
        id=2, box=SOURCE_BOX.translate_by(100, 0).scale_about_center(scale)
    )
    assert checker.is_supported(None, copy) == is_expected


@pytest.mark.parametrize(
    ("noun", "offset", "is_expected"),
    [("oven", 0, True), ("stop sign", 0, False), ("stop sign", 40, True), ("cup", 40, False)],
)
def test_is_detached_from_mount_holds_for_fixtures_in_a_photo(noun, offset, is_expected):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 255, (400, 640, 3), np.uint8))
    scene_object = SceneObject(id=1, noun=noun, box=SOURCE_BOX)
    destination = SOURCE_BOX.scale_about_center(1.2).translate_by(offset, 0)
    assert is_detached_from_mount(photo, scene_object, destination) == is_expected
    assert not is_detached_from_mount(Image.new("RGB", (640, 400)), scene_object, destination)
