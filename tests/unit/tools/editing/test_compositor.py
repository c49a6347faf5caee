"""The compositor's pixel operations, mostly through the real graph."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import redraft
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.roles import Capabilities, Detection
from tests.support.fake_backends import ScriptedGenerator, ShapeDetector
from tests.support.synthetic_images import (
    BACKGROUND_RGB,
    compute_foreground_mask,
    draw_apples,
    draw_scene,
)


class BrightnessDriftEditor:
    """Returns every pixel 8 levels too bright, and inpaints a red disk for an apple prompt."""

    def __init__(self):
        self.patches = []

    def blend(self, patch):
        self.patches.append(patch)
        image = patch.image.point(lambda level: level + 8)
        if patch.strength == 1 and "apple" in patch.prompt:
            box = redraft.Box.of(*Image.fromarray(patch.holes).getbbox()).scale_about_center(0.7)
            ImageDraw.Draw(image).ellipse(box.xyxy, fill=BASIC_COLOR_RGB["red"])
        return image


def read_pixels(source):
    return np.asarray(source if isinstance(source, Image.Image) else Image.open(source), int)


@pytest.mark.parametrize("editor", ["pixel", BrightnessDriftEditor()])
@pytest.mark.parametrize("size", [(604, 644), (3001, 1999)])
def test_fix_keeps_pixels_outside_changed_mask_at_any_size(fake_settings, editor, size):
    shapes = [("apple", "red", size[0] * x, size[1] // 2) for x in (0.2, 0.5, 0.8)]
    image = draw_scene(*shapes, size=size, radius=size[0] // 40)
    ImageDraw.Draw(image).text((5, 5), "fine print " * 20, (190, 190, 190))
    result = redraft.fix(
        image,
        "one red apple and one blue apple and two apples",
        **fake_settings | {"editor": editor},
    )
    changed = np.asarray(Image.open(result.changed))
    assert result.status == "met" and changed.shape == size[::-1]
    assert (read_pixels(result.image) == read_pixels(image))[~changed].all()
    assert changed.sum() < 2 * 2 * np.pi * (size[0] / 40 + 4) ** 2


def test_fix_leaves_no_seam_when_editor_shifts_brightness(fake_settings):
    result = redraft.fix(
        draw_apples(1), "no apples", **fake_settings | {"editor": BrightnessDriftEditor()}
    )
    assert np.abs(read_pixels(result.image)[:200] - BACKGROUND_RGB).max() <= 2


def test_fix_inpaints_small_object_in_tight_crop(fake_settings):
    editor, image = (
        BrightnessDriftEditor(),
        draw_scene(("apple", "red", 500, 500), size=(1024, 1024), radius=20),
    )
    result = redraft.fix(image, "two apples", **fake_settings | {"editor": editor})
    assert result.status == "met" and editor.patches[0].holes.mean() > 0.1


def test_fix_retries_with_other_operations_when_removed_object_reappears(fake_settings):
    class RegeneratingEditor(BrightnessDriftEditor):
        def blend(self, patch):
            is_first_call = not self.patches
            return super().blend(
                replace(patch, strength=1, prompt="apple") if is_first_call else patch
            )

    result = redraft.fix(
        draw_apples(3), "two apples", **fake_settings | {"editor": RegeneratingEditor()}
    )
    first, second = result.rounds
    assert (first.status, second.status) == ("unmet", "met")
    assert first.operations != second.operations


@pytest.mark.parametrize(
    ("source_color", "target_color"), [("red", "blue"), ("red", "white"), ("black", "red")]
)
def test_edit_keeps_shading_contour_and_other_colors_when_recoloring(
    fake_settings, source_color, target_color
):
    source_pixels = read_pixels(draw_scene(("box", source_color, 128, 128), radius=60))
    source_pixels[68:189, 68:100] = source_pixels[68:189, 68:100] * 0.6
    source_pixels[150:170, 150:170] = BASIC_COLOR_RGB["green"]
    image = Image.fromarray(source_pixels.astype(np.uint8))
    result = redraft.edit(image, f"make the box {target_color}", **fake_settings)
    edited = read_pixels(result.run_dir / result.rounds[0].image)
    strength = 0.8 if source_color == "black" else 1
    assert np.abs(edited[100, 130] - strength * np.array(BASIC_COLOR_RGB[target_color])).max() < 14
    assert edited[100, 80].sum() < edited[100, 130].sum() - 20
    assert np.abs(edited[160, 160] - BASIC_COLOR_RGB["green"]).max() < 8
    assert np.abs(edited[:66] - source_pixels[:66]).max() <= 2


def test_edit_removes_shadow_with_object(fake_settings):
    image = draw_scene()
    draw = ImageDraw.Draw(image)
    draw.ellipse((105, 142, 175, 158), fill=(186, 186, 181))
    draw.rectangle((100, 90, 150, 150), fill=BASIC_COLOR_RGB["red"])
    result = redraft.edit(image, "remove the box", **fake_settings)
    assert np.abs(read_pixels(result.image)[:240] - BACKGROUND_RGB).max() < 8


def test_generate_pastes_isolated_object_when_class_is_missing(fake_settings):
    generator = ScriptedGenerator(
        draw_apples(2), draw_scene(("box", "blue", 128, 128)), paints=False
    )
    result = redraft.generate(
        "two apples and a blue box", **fake_settings | {"generator": generator}
    )
    detections = ShapeDetector().detect(Image.open(result.image), [])
    assert result.status == "met" and sorted(detection.noun for detection in detections) == [
        "apple",
        "apple",
        "box",
    ]
    assert generator.drawings[1].prompt.startswith("a single blue box")


def test_fix_declines_copy_without_supporting_surface(fake_settings):
    image = draw_scene(("box", "red", 128, 128))
    ImageDraw.Draw(image).rectangle((100, 152, 156, 170), fill=(186, 184, 178))
    result = redraft.fix(image, "two boxes", **fake_settings)
    assert result.changed is None and "no supporting surface" in result.notes[0]


def test_fix_declines_copy_of_truncated_object(fake_settings):
    result = redraft.fix(draw_scene(("box", "red", 5, 128)), "two boxes", **fake_settings)
    assert result.changed is None and "no whole box" in result.notes[0]


def test_edit_matches_noise_level_when_inpainting_large_image(fake_settings):
    image = read_pixels(draw_scene(("box", "red", 1000, 800), size=(2000, 1600), radius=250))
    image += np.random.default_rng(0).integers(-6, 7, (1600, 2000, 1))
    result = redraft.edit(
        Image.fromarray(image.astype(np.uint8)), "remove the box", **fake_settings
    )
    inpainted, untouched = (read_pixels(result.image)[700:900, x : x + 200, 0] for x in (900, 100))
    assert inpainted.mean() == pytest.approx(untouched.mean(), abs=2)
    assert inpainted.std() == pytest.approx(untouched.std(), rel=0.2)


class FixedBoxDetector:
    """Detects each given box that is still mostly foreground, even if it touches another."""

    def __init__(self, **boxes):
        self.boxes = {noun: redraft.Box.of(*xyxy) for noun, xyxy in boxes.items()}

    def draw_image(self):
        image = draw_scene()
        for box in self.boxes.values():
            image.paste(BASIC_COLOR_RGB["brown"], box.pixel_xyxy)
        return image

    def detect(self, image, nouns):
        visible = {
            noun: box
            for noun, box in self.boxes.items()
            if compute_foreground_mask(image.crop(box.pixel_xyxy)).mean() > 0.5
        }
        return [Detection(noun, box, 0.98) for noun, box in visible.items()]


@pytest.mark.parametrize(
    ("neighbor", "reason"),
    [
        ({"person": (158, 60, 200, 200)}, "a person or an animal touches it"),
        ({"person": (100, 60, 160, 150)}, "another object rests on it"),
        ({"dog": (158, 140, 200, 200)}, "an animal touches it"),
        ({"bird": (110, 110, 140, 150)}, "another object rests on it"),
        ({"person": (10, 60, 50, 180)}, None),
    ],
)
def test_fix_declines_removal_when_neighbor_would_be_damaged(fake_settings, neighbor, reason):
    detector = FixedBoxDetector(box=(100, 148, 160, 190), **neighbor)
    result = redraft.fix(
        detector.draw_image(), "no boxes", **fake_settings | {"detector": detector}
    )
    if reason:
        assert result.changed is None and reason in result.notes[0]
    else:
        assert result.status == "met"


def test_edit_declines_copy_when_person_occludes_source(fake_settings):
    detector = FixedBoxDetector(box=(100, 148, 140, 190), person=(20, 40, 110, 190))
    result = redraft.edit(
        detector.draw_image(), "add a box", **fake_settings | {"detector": detector}
    )
    assert result.changed is None and "another object occludes it" in result.notes[0]


def test_fix_pastes_copy_on_free_part_of_supporting_surface(fake_settings):
    image = draw_scene(("box", "red", 128, 128))
    # Tinted, not dark: ShapeDetector would take a contact shadow on a dark shelf for foreground.
    ImageDraw.Draw(image).rectangle((100, 140, 255, 170), fill=(250, 230, 190))
    image.paste(BASIC_COLOR_RGB["red"], (106, 106, 151, 151))
    result = redraft.fix(image, "two boxes", **fake_settings)
    assert result.status == "met" and result.rounds[0].operations[0].scene_object.box.left > 150


class RecordingEditor:
    """Records each patch and returns it unchanged."""

    def __init__(self, **capabilities):
        self.capabilities, self.patches = Capabilities(paints=False, **capabilities), []

    def blend(self, patch):
        self.patches.append(patch)
        return patch.image


@pytest.mark.parametrize("side", [256, 512])
@pytest.mark.parametrize(
    ("is_user_image", "uniform_background", "expected_call_count"),
    [(False, True, 0), (False, False, 1), (True, True, 1)],
)
def test_apply_edit_plan_skips_seam_denoising_only_for_declared_uniform_background(
    fake_settings, side, is_user_image, uniform_background, expected_call_count
):
    image, editor = draw_scene(("box", "red", 128, 128), size=(side, side)), RecordingEditor()
    generator = ScriptedGenerator(image, uniform_background=uniform_background)
    settings = fake_settings | {"generator": generator, "editor": editor}
    if is_user_image:
        result = redraft.fix(image, "a blue box", **settings)
    else:
        result = redraft.generate("a blue box", **settings)
    assert result.status == "met" and result.rounds[-1].action == "edit"
    assert len(editor.patches) == expected_call_count


@pytest.mark.parametrize("copies_pixels", [True, False])
def test_fix_checks_neighbors_only_when_editor_declares_copies_pixels(fake_settings, copies_pixels):
    detector = FixedBoxDetector(box=(100, 148, 160, 190), person=(158, 60, 200, 200))
    backends = {"detector": detector, "editor": RecordingEditor(copies_pixels=copies_pixels)}
    result = redraft.fix(detector.draw_image(), "no boxes", **fake_settings | backends)
    assert any("an animal touches it" in note for note in result.notes) == copies_pixels
