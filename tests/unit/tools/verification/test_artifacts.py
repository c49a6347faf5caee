"""Foreground masks on a uniform background, and the artifacts that they reveal."""

import pytest
from PIL import Image, ImageDraw, ImageFilter

import redraft
from redraft.imaging.foreground import (
    extract_object_mask,
    find_undetected_objects,
    has_uniform_background,
    is_clip_art,
)
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.scene.layout import Layout, SceneObject
from redraft.tools.verification.artifacts import mark_artifacts
from tests.support.fake_backends import ScriptedGenerator, ShapeDetector
from tests.support.synthetic_images import (
    BACKGROUND_RGB,
    compute_foreground_mask,
    draw_apples,
    draw_scene,
)

BOXES = [Box.from_center(x, 70, 46, 46) for x in (40, 124, 208)]
FUSED = draw_scene(("apple", "red", 50, 70), ("apple", "red", 140, 70), ("apple", "red", 180, 70))


def mark_apples(image, boxes, score=0.96, is_closed_set=True, **fields):
    objects = [
        SceneObject(id=i, noun="apple", box=box, score=score, **fields)
        for i, box in enumerate(boxes)
    ]
    return mark_artifacts(
        image, Layout(width=256, height=256, things=objects), is_closed_set
    ).things


def test_is_clip_art_is_true_only_for_a_small_flat_image():
    assert is_clip_art(draw_apples(3)) and not has_uniform_background(
        Image.effect_noise((99, 99), 60).convert("RGB")
    )
    assert not is_clip_art(draw_apples(3).resize((512, 512)))


def test_find_undetected_objects_returns_a_component_without_a_box():
    (undetected,) = find_undetected_objects(draw_apples(3), BOXES[::2])
    assert (
        undetected.compute_iou(BOXES[1]) > 0.9
        and find_undetected_objects(draw_apples(3), BOXES) == []
    )


def test_extract_object_mask_includes_thin_parts():
    image = draw_apples(1)
    ImageDraw.Draw(image).line((40, 90, 40, 120), "black")
    assert (
        extract_object_mask(image, Box.of(17, 47, 63, 121)) == compute_foreground_mask(image)
    ).all()


def test_extract_object_mask_returns_none_for_a_touching_or_low_contrast_object():
    assert extract_object_mask(FUSED, Box.from_center(140, 70, 46, 46)) is None
    pale = draw_apples(1)
    ImageDraw.Draw(pale).rectangle((18, 70, 62, 112), tuple(level - 20 for level in BACKGROUND_RGB))
    assert extract_object_mask(pale, Box.of(17, 47, 63, 113)) is None
    assert (
        extract_object_mask(draw_apples(1).filter(ImageFilter.GaussianBlur(12)), BOXES[0]) is None
    )


def test_mark_artifacts_keeps_well_formed_objects():
    objects = mark_apples(draw_apples(3), BOXES, attributes={"red": 0.99})
    assert [(each.box, each.flawed, each.present_attributes) for each in objects] == [
        (box, False, ["red"]) for box in BOXES
    ]


@pytest.mark.parametrize("box", [Box.of(117, 47, 203, 93), Box.from_center(140, 70, 46, 46)])
def test_mark_artifacts_marks_the_whole_component_of_a_fused_pair(box):
    objects = mark_apples(FUSED, [Box.from_center(50, 70, 46, 46), box], score=0.9)
    fused = objects[-1]
    assert (
        fused.flawed and fused.score < 0.5 and fused.box.compute_iou(Box.of(118, 48, 203, 93)) > 0.9
    )


def test_mark_artifacts_keeps_objects_that_only_touch():
    image = draw_scene(("apple", "red", 100, 70), ("apple", "red", 144, 70))
    assert not any(
        each.flawed
        for each in mark_apples(image, [Box.from_center(x, 70, 46, 46) for x in (100, 144)])
    )


def test_mark_artifacts_marks_two_hues_only_when_a_color_is_required():
    image = draw_apples(1)
    ImageDraw.Draw(image).pieslice((18, 48, 62, 92), 0, 120, BASIC_COLOR_RGB["blue"])
    assert mark_apples(image, BOXES[:1], attributes={"red": 0.9})[0].flawed
    assert not mark_apples(image, BOXES[:1])[0].flawed


def test_mark_artifacts_marks_an_unnamed_component_only_in_a_closed_set():
    assert [each.flawed for each in mark_apples(draw_apples(2), BOXES[:1])] == [False, True]
    assert [
        each.flawed for each in mark_apples(draw_apples(2), BOXES[:1], is_closed_set=False)
    ] == [False]


class PairMergingDetector(ShapeDetector):
    def detect(self, image, nouns):
        detections = super().detect(image, nouns)
        return [
            detection._replace(score=0.9 if detection.box.width > 60 else 0.99)
            for detection in detections
        ]


def test_generate_replaces_an_artifact(fake_settings):
    fake_settings |= {
        "generator": ScriptedGenerator(FUSED, uniform_background=True),
        "detector": PairMergingDetector(),
    }
    result = redraft.generate("two apples", **fake_settings)
    assert (result.first.status, result.status) == ("uncertain", "met")
    assert {op.kind for op in result.rounds[0].operations} == {"add", "delete"}
    foreground = compute_foreground_mask(Image.open(result.image))
    assert foreground.sum() == pytest.approx(
        2 * compute_foreground_mask(draw_apples(1)).sum(), rel=0.1
    )


def test_mark_artifacts_marks_an_object_fused_to_an_obstacle_only_in_a_closed_set():
    scene_object = SceneObject(id=1, noun="apple", box=Box.from_center(140, 70, 46, 46))
    layout = Layout(
        width=256, height=256, things=[scene_object], obstacles=[Box.from_center(180, 70, 46, 46)]
    )
    image = draw_scene(("apple", "red", 140, 70), ("apple", "red", 180, 70))
    assert [
        mark_artifacts(image, layout, is_closed_set).things[0].flawed
        for is_closed_set in (True, False)
    ] == [
        True,
        False,
    ]


def test_generate_keeps_objects_of_other_nouns_when_the_prompt_only_forbids(fake_settings):
    class QueryBiasedDetector(ShapeDetector):
        def detect(self, image, nouns):
            detections = super().detect(image, nouns)
            return [
                detection
                if detection.noun in nouns
                else detection._replace(noun=nouns[0], score=0.49)
                for detection in detections
            ]

    generator = ScriptedGenerator(draw_apples(2), nouns=["apple", "box"], uniform_background=True)
    fake_settings |= {"generator": generator, "detector": QueryBiasedDetector()}
    result = redraft.generate("no boxes", **fake_settings)
    assert result.status == "met" and not result.rounds


def test_generate_marks_no_artifact_when_uniform_background_is_not_declared(fake_settings):
    fake_settings |= {"generator": ScriptedGenerator(FUSED), "detector": PairMergingDetector()}
    result = redraft.generate("two apples", **fake_settings)
    assert [scene_object.flawed for scene_object in result.first.layout.things] == [False, False]


def test_fix_marks_no_artifact_in_a_user_image(fake_settings):
    fake_settings["generator"] = ScriptedGenerator(FUSED, uniform_background=True)
    result = redraft.fix(FUSED, "two apples", **fake_settings | {"detector": PairMergingDetector()})
    assert result.changed is None and not any(each.flawed for each in result.first.layout.things)
