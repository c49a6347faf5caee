"""The scorer's opinions, nouns without a box, overlapping colors, and their evidence."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import redraft
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.roles import Capabilities, Detection
from tests.support.fake_backends import FixedJudge, PaletteModel, ShapeDetector
from tests.support.synthetic_images import draw_apples

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (128, 192, 3), np.uint8))
LEFT, RIGHT = Box.of(10, 20, 50, 100), Box.of(100, 20, 180, 100)


class ListDetector:
    def __init__(self, *detections):
        self.detections = [Detection(*detection) for detection in detections]

    def detect(self, image, nouns):
        return self.detections


class TableScorer:
    """Has a table of logits by phrase for `PHOTO`, and for the crops of `LEFT` and `RIGHT`."""

    def __init__(self, whole=None, left=None, right=None):
        self.whole, self.left, self.right = whole or {}, left or {}, right or {}
        self.crop_batches = []

    def score_texts(self, images, texts):
        if crops := [image for image in images if image.size != PHOTO.size]:
            self.crop_batches.append(len(crops))
        tables = [
            self.left if image.width < 60 else self.right if image.width < 120 else self.whole
            for image in images
        ]
        phrases = [text.removeprefix("a photo of ") for text in texts]
        return np.array([[table.get(phrase, -15.0) for phrase in phrases] for table in tables])


@pytest.fixture
def check_photo(fake_settings):
    def run_check(prompt, detections=(), scorer="none", judge="none"):
        backends = {"detector": ListDetector(*detections), "scorer": scorer, "judge": judge}
        return redraft.check(PHOTO, prompt, **fake_settings | backends)

    return run_check


@pytest.mark.parametrize(("dog_logit", "expected"), [(-3, "unmet"), (-7, "met")])
def test_check_relabels_a_confident_box_only_on_a_clear_margin(check_photo, dog_logit, expected):
    scorer = TableScorer(
        {"a cat": -7, "a dog": -7}, {"a cat": -9, "a dog": dog_logit}, {"a cat": -3}
    )
    result = check_photo("two cats", [("cat", LEFT, 0.97), ("cat", RIGHT, 0.99)], scorer)
    assert (result.status, scorer.crop_batches) == (expected, [2])
    assert ("looks like a dog, not a cat" in result.findings[0].evidence) == (expected == "unmet")


def test_check_finds_a_forbidden_animal_that_the_detector_mislabels(check_photo):
    scorer = TableScorer({"a cat": -7, "a dog": -8}, {"a dog": -4}, {"a cat": -3})
    result = check_photo("no dogs", [("cat", LEFT, 0.97), ("cat", RIGHT, 0.99)], scorer)
    assert (result.status, [each.box for each in result.findings[0].things]) == ("unmet", [LEFT])


def test_check_scores_no_crop_when_the_boxes_are_decisive(check_photo):
    scorer = TableScorer({"a cat": -3})
    result = check_photo("two cats", [("cat", LEFT, 0.97), ("cat", RIGHT, 0.99)], scorer)
    assert (result.status, scorer.crop_batches) == ("met", [])


@pytest.mark.parametrize(
    ("phrase", "score", "expected"), [("a cup", 0.5, "met"), ("a wall", 0.4, "unmet")]
)
def test_check_decides_an_ambiguous_box_from_its_crop(check_photo, phrase, score, expected):
    detections = [("cup", LEFT, score), ("cup", RIGHT, 0.99)]
    assert check_photo("two cups", detections).status == "uncertain"
    assert check_photo("two cups", detections, TableScorer(left={phrase: -3})).status == expected


@pytest.mark.parametrize(
    ("phrase", "judge", "expected"),
    [
        ("a wooden chair", "none", "met"),
        ("a plastic chair", "none", "unmet"),
        ("a wooden chair", FixedJudge(0.03), "unmet"),
        ("a sofa", "none", "uncertain"),
    ],
)
def test_check_compares_a_material_with_its_distractors(check_photo, phrase, judge, expected):
    scorer = TableScorer(left={phrase: -3})
    result = check_photo("a wooden chair", [("chair", LEFT, 0.98)], scorer, judge)
    assert result.status == expected


@pytest.mark.parametrize(
    ("prompt", "scorer", "judge", "expected"),
    [
        ("a gnome", TableScorer({"a gnome": -3}), FixedJudge(), "met"),
        ("four gnomes", TableScorer({"a gnome": -3}), FixedJudge(), "uncertain"),
        ("no gnomes", TableScorer({"a gnome": -3}), "none", "unmet"),
        ("a gnome", "none", FixedJudge(), "uncertain"),
        ("no gnomes", "none", "none", "uncertain"),
        ("four gnomes", "none", FixedJudge(0.02), "unmet"),
    ],
)
def test_check_asks_other_verifiers_about_an_unboxable_noun(
    check_photo, prompt, scorer, judge, expected
):
    result = check_photo(prompt, [], scorer, judge)
    assert result.status == expected and "Found no" not in result.findings[0].evidence


def test_check_is_not_met_on_the_scorer_alone_when_a_boxable_noun_has_no_box(check_photo):
    assert check_photo("a dog", [], TableScorer({"a dog": 5})).status == "uncertain"


@pytest.mark.parametrize(
    ("prompt", "whole", "expected"),
    [
        ("a cat on a beach", {"a beach": -2}, "met"),
        ("a cat on a beach", {"a kitchen": -2}, "unmet"),
        ("a cat sleeping", {"a cat sleeping": 5}, "uncertain"),
    ],
)
def test_check_verifies_a_scene_but_no_action_without_a_judge(check_photo, prompt, whole, expected):
    result = check_photo(prompt, [("cat", LEFT, 0.98)], TableScorer(whole | {"a cat": -3}))
    assert result.status == expected
    assert ("more like a kitchen" in result.findings[-1].evidence) == (expected == "unmet")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [("three shiny apples on a beach", "met"), ("no apples", "unmet"), ("a box", "unmet")],
)
def test_check_ignores_the_scorer_on_a_flat_graphic(fake_settings, prompt, expected):
    table = {"a tomato": 5, "a box": 5, "a matte apple": 5}
    settings = fake_settings | {"scorer": TableScorer(table, table, table)}
    assert redraft.check(draw_apples(3), prompt, **settings).status == expected


def test_check_takes_color_from_the_mask_when_boxes_overlap(fake_settings):
    image = Image.new("RGB", (256, 256), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((30, 60, 226, 190), BASIC_COLOR_RGB["green"])
    draw.rectangle((50, 80, 206, 180), BASIC_COLOR_RGB["red"])
    model = PaletteModel(green="bus", red="bench")
    settings = fake_settings | {"detector": model, "segmenter": model}
    assert redraft.check(image, "a green bus and a red bench", **settings).status == "met"
    (finding,) = redraft.check(image, "a red bus", **settings).findings
    assert finding.status == "unmet" and "is green, not red" in finding.evidence


class UncalibratedDetector(ShapeDetector):
    capabilities = Capabilities(calibrated=False)


@pytest.mark.parametrize(("judged_count", "expected"), [(2, "unmet"), (3, "met")])
def test_fix_deletes_for_an_uncalibrated_detector_only_if_the_judge_counts_an_excess(
    fake_settings, judged_count, expected
):
    judge = FixedJudge()
    judge.count = lambda image, noun: [float(n == judged_count) for n in range(10)]
    settings = fake_settings | {"detector": UncalibratedDetector(), "judge": judge}
    result = redraft.fix(draw_apples(3), "two apples", **settings)
    assert (result.status, result.changed is None) == (expected, expected == "unmet")
