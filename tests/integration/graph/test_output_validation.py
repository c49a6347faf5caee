"""Invalid backend outputs raise ModelError, and never reach the returned image."""

from math import nan

import numpy as np
import pytest
from PIL import Image

import redraft
from redraft.errors import ModelError
from redraft.scene.box import Box
from redraft.tools.roles import Detection, Patch
from redraft.tools.validation import validate_inpainted_image
from tests.support.fake_backends import ScriptedGenerator, ShapeDetector, ShapeSegmenter
from tests.support.synthetic_images import draw_apples

BOX = Box.of(18, 48, 62, 92)


def create_backend(**methods):
    return type("Backend", (), {name: staticmethod(method) for name, method in methods.items()})()


def blacken_holes(patch):
    return Image.fromarray(np.asarray(patch.image) * ~patch.holes[..., None])


@pytest.mark.parametrize(
    ("role", "methods", "message"),
    [
        ("editor", {"blend": lambda patch: Image.new("RGB", patch.image.size)}, "black"),
        ("editor", {"blend": blacken_holes}, "black"),
        ("editor", {"blend": lambda patch: Image.new("F", patch.image.size, nan)}, "NaN"),
        ("editor", {"blend": lambda patch: patch.image.resize((7, 9))}, "size (7, 9)"),
        ("editor", {"blend": lambda patch: np.asarray(patch.image)}, "ndarray"),
        ("segmenter", {"segment": lambda image, boxes: []}, "0 masks"),
        ("segmenter", {"segment": lambda image, boxes: None}, "NoneType"),
        ("segmenter", {"segment": lambda _, boxes: [np.ones((4, 4))] * len(boxes)}, "(4, 4)"),
        ("judge", {"ask": lambda image, questions: []}, "0 answers"),
        ("judge", {"ask": lambda image, questions: [95] * len(questions)}, "95"),
        ("judge", {"ask": lambda image, questions: [nan] * len(questions)}, "nan"),
        ("judge", {"ask": lambda image, questions: ["yes"] * len(questions)}, "'yes'"),
    ],
)
def test_fix_keeps_the_image_when_a_backend_output_is_invalid(
    fake_settings, role, methods, message
):
    result = redraft.fix(
        draw_apples(3), "two apples", **fake_settings | {role: create_backend(**methods)}
    )
    assert (result.status, result.stop_reason, result.changed) == ("unmet", "error", None)
    assert f"The {role} returned" in result.notes[0] and message in result.notes[0]


@pytest.mark.parametrize(
    "output",
    [
        None,
        [("apple", (18, 48, 62, 92), 0.9)],
        [Detection("apple", BOX, nan)],
        [Detection("apple", BOX, 98)],
        [Detection("apple", BOX, -0.1)],
        [Detection("apple", BOX.scale_coordinates(9), 0.9)],
    ],
)
def test_check_raises_when_a_detection_is_invalid(fake_settings, output):
    detector = create_backend(detect=lambda image, nouns: output)
    with pytest.raises(ModelError, match="The detector returned"):
        redraft.check(draw_apples(1), "an apple", **fake_settings | {"detector": detector})


@pytest.mark.parametrize("output", [3, [0, 0, 0], [1, nan], [-1, 2]])
def test_fix_adds_nothing_when_count_likelihoods_are_invalid(fake_settings, output):
    judge = create_backend(ask=fake_settings["judge"].ask, count=lambda image, noun: output)
    result = redraft.fix(draw_apples(1), "two apples", **fake_settings | {"judge": judge})
    assert (result.stop_reason, result.changed) == ("error", None)


def test_generate_raises_when_the_generator_returns_no_image(fake_settings):
    with pytest.raises(ModelError, match="The generator returned str"):
        redraft.generate(
            "an apple", **fake_settings | {"generator": ScriptedGenerator("image.png")}
        )


def test_check_clips_a_box_that_exceeds_the_image(fake_settings):
    detections = [Detection("apple", Box.of(-3, 48, 62, 92), np.float32(0.9))]
    detector = create_backend(detect=lambda image, nouns: detections)
    result = redraft.check(draw_apples(1), "an apple", **fake_settings | {"detector": detector})
    assert result.first.layout.things[0].box.left == 0


def test_fix_accepts_masks_of_bytes(fake_settings):
    def segment(image, boxes):
        return np.array(ShapeSegmenter().segment(image, boxes), np.uint8) * 255

    segmenter = create_backend(segment=segment)
    result = redraft.fix(draw_apples(3), "two apples", **fake_settings | {"segmenter": segmenter})
    assert len(ShapeDetector().detect(Image.open(result.image), [])) == 2


@pytest.mark.parametrize(
    ("background", "prompt"), [(3, "an empty background"), (200, "a black cat")]
)
def test_validate_inpainted_image_accepts_black_when_the_scene_or_prompt_is(background, prompt):
    image, inpaint_mask = Image.new("RGB", (64, 64), (background,) * 3), np.zeros((64, 64), bool)
    image.paste("red", (24, 24, 40, 40))
    inpaint_mask[20:44, 20:44] = True
    patch = Patch(image, inpaint_mask, prompt, seed=0)
    assert validate_inpainted_image(blacken_holes(patch), patch).getpixel((32, 32)) == (0, 0, 0)


def test_validate_inpainted_image_accepts_a_black_crop_when_the_only_lit_object_is_erased():
    image, inpaint_mask = Image.new("RGB", (64, 64)), np.zeros((64, 64), bool)
    image.paste("white", (24, 24, 40, 40))
    inpaint_mask[20:44, 20:44] = True
    patch = Patch(image, inpaint_mask, "an empty background", seed=0)
    assert validate_inpainted_image(Image.new("RGB", (64, 64)), patch).getbbox() is None
