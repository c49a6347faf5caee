"""The judge's review of detections, and score fusion across an edit."""

import pytest

import redraft
from redraft.scene.box import Box
from redraft.scene.grammar.instruction_parser import parse_instruction
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.score_fusion import fuse_previous_scores
from redraft.tools.roles import Detection
from redraft.tools.verification.detection_review import (
    confirm_detections,
    review_referenced_objects,
)
from tests.support.fake_backends import FixedJudge, ShapeDetector
from tests.support.synthetic_images import draw_scene

LEFT, RIGHT = Box.of(10, 100, 70, 160), Box.of(150, 100, 210, 160)
TWO_CATS = [Detection("cat", LEFT, 0.97), Detection("cat", RIGHT, 0.97)]


class PositionalJudge:
    """Confirms `left_claim` in the left half of the image, and "a cat" in the right half."""

    def __init__(self, left_claim):
        self.left_claim = left_claim

    def ask(self, image, questions):
        return [
            0.97
            if question.claim == (self.left_claim if question.box.x < 128 else "a cat")
            else 0.03
            for question in questions
        ]


@pytest.mark.parametrize(
    ("left_claim", "instruction", "nouns"),
    [
        ("a dog", "swap the cat and the dog", ["dog", "cat"]),
        ("a dog", "remove the cat", ["cat"]),
        ("a dog", "remove the left cat", ["cat", "cat"]),
        ("a cat", "remove the cat", ["cat", "cat"]),
        ("a cat", "remove the dog", ["cat", "cat"]),
    ],
)
def test_review_referenced_objects_corrects_detections_only_on_a_clear_answer(
    left_claim, instruction, nouns
):
    detections = review_referenced_objects(
        PositionalJudge(left_claim), draw_scene(), parse_instruction(instruction), TWO_CATS
    )
    assert [detection.noun for detection in detections] == nouns and detections[-1].box == RIGHT


@pytest.mark.parametrize(
    ("score", "probability", "expected_score"),
    [(0.2, 0.8, 0.8), (0.2, 0.5, 0.2), (0.05, 0.8, 0.05)],
)
def test_review_referenced_objects_promotes_a_low_score_when_the_judge_agrees(
    score, probability, expected_score
):
    commands, detections = parse_instruction("make the mug red"), [Detection("mug", LEFT, score)]
    (detection,) = review_referenced_objects(
        FixedJudge(probability), draw_scene(), commands, detections
    )
    assert detection.score == expected_score


@pytest.mark.parametrize(("score", "expected"), [(0.97, 0.9), (0.7, 0.1)])
def test_confirm_detections_widens_the_crop_only_for_a_high_score(score, expected):
    class WideCropJudge:
        def ask(self, image, questions):
            return [0.9 if question.box.width > LEFT.width else 0.1 for question in questions]

    (answer,) = confirm_detections(WideCropJudge(), draw_scene(), [Detection("cat", LEFT, score)])
    assert answer.probability == expected


def test_fuse_previous_scores_changes_only_objects_outside_the_edit():
    deleted = SceneObject(id=1, noun="sink", box=LEFT)
    residual, false_positive = (
        deleted.replace_fields(score=0.8),
        SceneObject(id=2, noun="sink", box=RIGHT, score=0.8),
    )
    previous_layout = Layout(width=256, height=256)
    layout = previous_layout.replace_fields(things=[residual, false_positive])
    scores = [
        each.score
        for each in fuse_previous_scores(
            layout, previous_layout, [Operation(kind="delete", before=deleted)]
        ).things
    ]
    assert scores[0] == 0.8 and 0.3 < scores[1] < 0.5


@pytest.mark.parametrize("probability", [0.45, 0.99])
def test_fix_keeps_a_deletion_as_uncertain_when_another_object_is_then_misdetected(
    fake_settings, probability
):
    class RankingDetector(ShapeDetector):
        def detect(self, image, nouns):
            detections = super().detect(image, nouns)
            return (
                detections
                if len(detections) > 1
                else [detections[0]._replace(noun="apple", score=0.8)]
            )

    image = draw_scene(("apple", "red", 60, 150), ("box", "blue", 190, 150))
    backends = {"detector": RankingDetector(), "judge": FixedJudge(probability)}
    result = redraft.fix(image, "no apples", **fake_settings | backends)
    assert result.changed and result.status == "uncertain"
