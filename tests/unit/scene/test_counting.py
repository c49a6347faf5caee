"""Count distributions, and their fusion with a judge's count."""

import pytest
from hypothesis import given, strategies

import redraft
from redraft.scene.box import Box
from redraft.scene.checks import check_layout
from redraft.scene.counting import (
    MISS_PROBABILITY,
    compute_count_distribution,
    fuse_count_likelihoods,
)
from redraft.scene.grammar import parse_prompt
from redraft.scene.layout import Layout, SceneObject
from tests.support.fake_backends import FixedJudge, ShapeDetector
from tests.support.synthetic_images import draw_apples

LIKELIHOODS_OF_TWO = [0.02, 0.05, 0.9, 0.03]


def create_cat_layout(*scores):
    objects = [
        SceneObject(
            id=index, noun="cat", box=Box.from_center(50 + 60 * index, 50, 40, 40), score=score
        )
        for index, score in enumerate(scores)
    ]
    return Layout(width=600, height=100, things=objects)


def get_status(prompt, layout):
    return check_layout(parse_prompt(prompt), layout)[-1].status


def test_fuse_count_likelihoods_resolves_an_ambiguous_box():
    before = create_cat_layout(0.95, 0.4)
    after = fuse_count_likelihoods(before, "cat", LIKELIHOODS_OF_TWO)
    assert (get_status("two cats", before), get_status("two cats", after)) == ("uncertain", "met")
    assert get_status("one cat", after) == "unmet" and len(after.likely) == 2


def test_fuse_count_likelihoods_accounts_for_an_undetected_object():
    assert (
        get_status(
            "one cat",
            fuse_count_likelihoods(create_cat_layout(0.95), "cat", [0.001, 0.01, 0.98, 0.01]),
        )
        != "met"
    )


@given(strategies.lists(strategies.floats(0.05, 0.95), max_size=8))
def test_fuse_count_likelihoods_keeps_scores_when_likelihoods_are_uniform(scores):
    after = fuse_count_likelihoods(create_cat_layout(*scores), "cat", [0.1] * 10)
    assert [scene_object.score for scene_object in after.things] == pytest.approx(scores, abs=1e-3)
    assert after.counts["cat"] == pytest.approx(
        compute_count_distribution([*scores, MISS_PROBABILITY]), abs=1e-3
    )


def test_check_layout_applies_the_reference_score_once_for_several_subjects():
    dog = SceneObject(id=9, noun="dog", box=Box.from_center(500, 50, 40, 40), score=0.75)
    assert (
        get_status("three cats to the left of a dog", create_cat_layout(1, 1, 1).upsert_object(dog))
        == "met"
    )


def test_check_asks_the_judge_to_count_only_when_the_count_is_ambiguous(fake_settings):
    class AmbiguousDetector(ShapeDetector):
        def detect(self, image, nouns):
            return [detection._replace(score=0.7) for detection in super().detect(image, nouns)]

    class CountingJudge(FixedJudge):
        def count(self, image, noun):
            self.questions.append(noun)
            return LIKELIHOODS_OF_TWO

    judge = CountingJudge()
    redraft.check(draw_apples(2), "two apples", **fake_settings | {"judge": judge})
    assert judge.questions == []
    result = redraft.check(
        draw_apples(2),
        "two apples",
        **fake_settings | {"judge": judge, "detector": AmbiguousDetector()},
    )
    assert (judge.questions, result.status) == (["apple"], "met")
    assert "judge's count, 2" in result.findings[0].evidence
