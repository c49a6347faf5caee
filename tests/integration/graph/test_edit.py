"""Edit instructions, through the real graph."""

import numpy as np
import pytest
from PIL import Image

import redraft
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.scene.layout import SceneObject
from redraft.scene.placement import resize_object
from redraft.tools.editing.context import GENERAL_MODEL_ADVICE
from tests.support.fake_backends import FixedJudge, ShapeDetector
from tests.support.synthetic_images import draw_apples, draw_scene

APPLE_AND_BOX = draw_scene(("apple", "red", 60, 150), ("box", "blue", 190, 150))


def detect_result_objects(result):
    return sorted(
        ShapeDetector().detect(Image.open(result.image), []), key=lambda detection: detection.box.x
    )


def test_edit_recolors_only_selected_object(fake_settings):
    result = redraft.edit(draw_apples(3), "make only the middle apple black", **fake_settings)
    pixels = np.asarray(Image.open(result.image), int)[70, [40, 124, 208]]
    assert result.status == "met"
    assert (
        np.abs(
            pixels - [BASIC_COLOR_RGB["red"], BASIC_COLOR_RGB["black"], BASIC_COLOR_RGB["red"]]
        ).max()
        < 16
    )


def test_edit_swaps_two_named_objects(fake_settings):
    result = redraft.edit(APPLE_AND_BOX, "swap the apple and the box", **fake_settings)
    assert result.status == "met"
    assert [detection.noun for detection in detect_result_objects(result)] == ["box", "apple"]


def test_edit_resizes_by_exact_factor_in_one_round(fake_settings):
    image = draw_scene(("box", "blue", 250, 250), size=(500, 500), radius=80)
    result = redraft.edit(image, "make the box 1.25 times larger", **fake_settings)
    (box,) = [detection.box for detection in detect_result_objects(result)]
    assert result.status == "met" and len(result.rounds) == 1
    assert box.width / 161 == pytest.approx(1.25, rel=0.02)
    assert box.bottom == pytest.approx(331, abs=2)


def test_edit_lists_candidates_and_changes_nothing_when_ambiguous(fake_settings):
    result = redraft.edit(draw_apples(3), "remove the apple", **fake_settings)
    assert (result.status, result.changed) == ("unmet", None)
    assert result.findings[0].evidence.count("apple #") == 3


def create_middle_mask():
    mask = Image.new("L", (256, 256))
    mask.paste(255, (100, 46, 149, 95))
    return mask


@pytest.mark.parametrize("target", [35, "#35", (124, 70), "102,48,147,93", create_middle_mask()])
@pytest.mark.parametrize("instruction", ["remove the apple", "remove it"])
def test_edit_removes_targeted_object_for_each_target_format(fake_settings, target, instruction):
    rejecting_judge = {"judge": FixedJudge(0.1)}
    result = redraft.edit(
        draw_apples(3), instruction, target=target, **fake_settings | rejecting_judge
    )
    assert result.status == "met"
    assert [round(detection.box.x) for detection in detect_result_objects(result)] == [40, 208]


def test_edit_applies_given_layout(fake_settings):
    objects = redraft.check(draw_apples(3), "three apples", **fake_settings).first.layout.things
    layout = [objects[0], objects[2].replace_fields(box=objects[2].box.translate_by(0, 120))]
    result = redraft.edit(
        draw_apples(3),
        layout=[scene_object.model_dump() for scene_object in layout],
        **fake_settings,
    )
    assert result.status == "met"
    assert [round(detection.box.y, -1) for detection in detect_result_objects(result)] == [70, 190]


@pytest.mark.parametrize(
    "instruction", ["replace the apple with a pumpkin", "give the apple a hat"]
)
def test_edit_returns_unmet_with_reason_when_backends_lack_operation(fake_settings, instruction):
    result = redraft.edit(APPLE_AND_BOX, instruction, **fake_settings)
    assert (result.status, result.changed, result.rounds) == ("unmet", None, [])
    assert GENERAL_MODEL_ADVICE in result.notes[0]


def test_edit_changes_nothing_when_low_confidence_object_may_be_selected(fake_settings):
    class LowScoreDetector(ShapeDetector):
        def detect(self, image, nouns):
            detections = super().detect(image, nouns)
            return [
                detection._replace(score=0.35) if detection.box.x > 100 else detection
                for detection in detections
            ]

    fake_settings["detector"] = LowScoreDetector()
    result = redraft.edit(draw_apples(2), "remove the right apple", **fake_settings)
    assert result.changed is None and "Unsure which is the right apple" in result.notes[0]
    assert redraft.edit(draw_apples(2), "remove the left apple", **fake_settings).status == "met"


def test_edit_swaps_plural_only_when_two_objects_match(fake_settings):
    image = draw_scene(("apple", "red", 60, 150), ("apple", "green", 190, 150))
    result = redraft.edit(image, "swap the two apples", **fake_settings)
    pixels = np.asarray(Image.open(result.image), int)[150, [60, 190]]
    assert np.abs(pixels - [BASIC_COLOR_RGB["green"], BASIC_COLOR_RGB["red"]]).max() < 8
    three_apples_result = redraft.edit(draw_apples(3), "swap the apples", **fake_settings)
    assert three_apples_result.changed is None and "needs two" in three_apples_result.notes[0]


def test_edit_closes_part_of_gap_when_moving_slightly_toward_object(fake_settings):
    result = redraft.edit(APPLE_AND_BOX, "move the apple slightly towards the box", **fake_settings)
    apple, box = (detection.box for detection in detect_result_objects(result))
    assert result.status == "met" and box.left - apple.right == pytest.approx(0.6 * 85, abs=3)


def test_edit_accepts_confusable_color_only_for_single_instance(fake_settings):
    assert (
        redraft.edit(draw_apples(2, "orange"), "remove the yellow apples", **fake_settings).changed
        is None
    )
    image = draw_scene(("apple", "orange", 60, 150), ("box", "blue", 190, 150))
    (remaining,) = detect_result_objects(
        redraft.edit(image, "remove the yellow apple", **fake_settings)
    )
    assert remaining.box.x > 128
    assert redraft.edit(image, "remove the green apple", **fake_settings).changed is None


@pytest.mark.parametrize(("bottom", "expected_bottom"), [(100, 90), (250, 250)])
def test_resize_object_scales_airborne_object_about_center_unless_on_ground(
    bottom, expected_bottom
):
    rocket = SceneObject(id=1, noun="rocket", box=redraft.Box.of(100, bottom - 40, 120, bottom))
    assert resize_object(rocket, 0.5, redraft.Box.of(0, 0, 256, 256)).box.bottom == expected_bottom


def test_edit_changes_nothing_when_a_layout_id_names_an_object_of_another_noun(fake_settings):
    image = draw_scene(("apple", "red", 60, 150), ("box", "blue", 190, 150))
    apple, box = redraft.check(image, "an apple and a box", **fake_settings).first.layout.things
    layout = [box.replace_fields(id=apple.id, box=box.box.translate_by(0, -80))]
    result = redraft.edit(image, layout=layout, **fake_settings)
    assert (result.status, result.changed) == ("unmet", None)
    assert f"id={apple.id} is now apple" in result.notes[0]


@pytest.mark.parametrize("margin", [0, 3])
def test_edit_treats_nested_detections_as_one_object(fake_settings, margin):
    class DuplicatingDetector(ShapeDetector):
        def detect(self, image, nouns):
            detections = super().detect(image, nouns)
            return detections + [each._replace(box=each.box.pad_by(margin)) for each in detections]

    settings = fake_settings | {"detector": DuplicatingDetector()}
    assert redraft.edit(draw_apples(1), "make the apple blue", **settings).status == "met"
    assert redraft.edit(draw_apples(2), "make the apple blue", **settings).changed is None
