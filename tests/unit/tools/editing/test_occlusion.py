"""How an edit treats the neighbors, shadow and background of its object."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import redraft
from redraft.imaging.canvas import Cutout
from redraft.imaging.masks import create_box_mask
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.solver import solve_layout
from redraft.tools.editing.context import find_copy_sources
from redraft.tools.editing.matting import augment_cutout
from redraft.tools.editing.shadows import detect_shadow
from redraft.tools.editing.support_surface import SupportSurfaceChecker
from redraft.tools.roles import Detection
from tests.support.synthetic_images import BACKGROUND_RGB, draw_scene

SHADOW_RGB = (186, 186, 181)


class ColorKeyBackend:
    """A detector and segmenter for scenes in which each noun has a unique color."""

    def __init__(self, **colors):
        self.colors = colors

    def _find_objects(self, image):
        for noun, color in self.colors.items():
            mask = np.abs(np.asarray(image, int) - BASIC_COLOR_RGB[color]).max(axis=2) < 20
            if mask.sum() > 30:
                yield noun, Box.of(*Image.fromarray(mask).getbbox()), mask

    def detect(self, image, nouns):
        return [Detection(noun, box, 0.98) for noun, box, _ in self._find_objects(image)]

    def segment(self, image, boxes):
        objects = list(self._find_objects(image))
        return [
            max(objects, key=lambda candidate: candidate[1].compute_iou(box))[2] for box in boxes
        ]


def draw_rectangles(*boxes):
    image = draw_scene()
    for color, xyxy in boxes:
        image.paste(BASIC_COLOR_RGB.get(color, color), xyxy)
    return image


def run_edit(fake_settings, image, instruction, **colors):
    backends = dict.fromkeys(["detector", "segmenter"], ColorKeyBackend(**colors))
    result = redraft.edit(image, instruction, **fake_settings | backends)
    assert result.rounds, result.notes
    return np.asarray(Image.open(result.run_dir / result.rounds[0].image), int)


def is_close_to_color(pixels, color):
    return np.abs(pixels - BASIC_COLOR_RGB.get(color, color)).max() < 10


TRAY_WITH_LIME = draw_rectangles(("red", (30, 100, 100, 160)), ("green", (50, 112, 80, 140)))


def test_edit_removes_held_object_with_holder(fake_settings):
    edited = run_edit(fake_settings, TRAY_WITH_LIME, "remove the tray", tray="red", lime="green")
    assert is_close_to_color(edited[:240], BACKGROUND_RGB)


@pytest.mark.parametrize(("noun", "bottom"), [("dog", 140), ("lime", 162)])
def test_edit_keeps_animal_or_foreground_object_when_removing_neighbor(fake_settings, noun, bottom):
    class IdentityEditor:
        def blend(self, patch):
            return patch.image

    image = draw_rectangles(("red", (30, 100, 100, 160)), ("green", (50, 112, 80, bottom)))
    colors = {"sofa": "red", noun: "green"}
    edited = run_edit(
        fake_settings | {"editor": IdentityEditor()}, image, "remove the sofa", **colors
    )
    assert is_close_to_color(edited[117:135, 55:75], "green") and is_close_to_color(
        edited[104:150, 88:98], BACKGROUND_RGB
    )


def test_edit_moves_held_object_with_holder(fake_settings):
    edited = run_edit(
        fake_settings, TRAY_WITH_LIME, "move the tray much to the right", tray="red", lime="green"
    )
    assert is_close_to_color(edited[:240, :105], BACKGROUND_RGB) and is_close_to_color(
        edited[120:132, 148:162], "green"
    )


def test_edit_continues_background_object_through_removed_region(fake_settings):
    image = draw_rectangles(("blue", (40, 70, 220, 190)), ("red", (110, 110, 150, 200)))
    edited = run_edit(fake_settings, image, "remove the post", post="red", wall="blue")
    assert is_close_to_color(edited[112:180, 105:155], "blue")


def test_edit_moves_contact_shadow_with_object(fake_settings):
    image = draw_rectangles((SHADOW_RGB, (36, 160, 94, 165)), ("red", (40, 110, 90, 160)))
    image = image.resize((512, 512), Image.Resampling.NEAREST)
    edited = run_edit(fake_settings, image, "move the crate much to the right", crate="red")
    assert is_close_to_color(edited[:480, :200], BACKGROUND_RGB)
    assert edited[324, 310, 0] < BACKGROUND_RGB[0] - 15 and is_close_to_color(
        edited[370, 310], BACKGROUND_RGB
    )


def test_detect_shadow_excludes_upright_dark_neighbor():
    box = Box.of(100, 60, 160, 160)
    image = draw_rectangles((SHADOW_RGB, (160, 138, 176, 166)), (SHADOW_RGB, (100, 160, 150, 168)))
    shadow = detect_shadow(image, create_box_mask(box, (256, 256)), box)
    assert shadow[162:166, 105:145].all() and not shadow[:, 162:].any()


def test_edit_moves_object_from_border_when_truncation_is_negligible(fake_settings):
    image = draw_rectangles(("red", (12, 100, 72, 160)), ("red", (0, 150, 12, 154)))
    edited = run_edit(fake_settings, image, "move the cat much to the right", cat="red")
    assert is_close_to_color(edited[110:150, 110:150], "red")


def test_is_supported_rejects_bird_on_different_backdrop():
    image = draw_rectangles(("blue", (0, 0, 256, 120)))
    bird = SceneObject(id=1, noun="bird", box=Box.of(30, 40, 60, 70))
    checker = SupportSurfaceChecker(image, Layout(width=256, height=256, things=[bird]))
    assert checker.is_supported(bird, bird.replace_fields(box=bird.box.translate_by(120, 0)))
    assert not checker.is_supported(bird, bird.replace_fields(box=bird.box.translate_by(120, 120)))


@pytest.mark.parametrize(("bottom", "is_copyable"), [(130, True), (170, False)])
def test_find_copy_sources_excludes_object_only_when_occluder_is_closer(bottom, is_copyable):
    cow = SceneObject(id=1, noun="cow", box=Box.of(50, 100, 110, 160))
    other = Box.of(85, bottom - 60, 145, bottom)
    layout = Layout(width=256, height=256, things=[cow], obstacles=[other])
    assert find_copy_sources(cow, layout) == [cow] * is_copyable


@pytest.mark.parametrize(("noun", "mirrored"), [("zebra", True), ("wall clock", False)])
def test_augment_cutout_mirrors_unless_class_has_text(noun, mirrored):
    image = Image.new("RGB", (40, 40))
    ImageDraw.Draw(image).rectangle((0, 0, 19, 39), "white")
    copy = augment_cutout(
        Cutout(image, Image.new("L", image.size, 255), Box.of(0, 0, 40, 40)), 0, noun
    )
    assert copy.image.getpixel((10, 20)) == ((0, 0, 0) if mirrored else (255, 255, 255))


def test_edit_excludes_touching_neighbor_from_moved_cutout(fake_settings):
    image = draw_rectangles(("red", (30, 60, 100, 120)), ("green", (55, 120, 75, 190)))
    edited = run_edit(
        fake_settings, image, "move the kite much to the right", kite="red", pole="green"
    )
    assert is_close_to_color(edited[123:135, 120:200], BACKGROUND_RGB)


def test_solve_layout_deletes_truncated_object_first():
    boxes = Box.of(100, 0, 150, 30), Box.of(20, 90, 70, 140)
    objects = [
        SceneObject(id=i, noun="cat", box=b, attributes={"red": 1}) for i, b in enumerate(boxes)
    ]
    spec = redraft.parse("exactly one cat and one blue cat", preset="light")
    for order in (objects, objects[::-1]):
        (kept,) = solve_layout(spec, Layout(width=256, height=256, things=order)).things
        assert kept.id == 1
