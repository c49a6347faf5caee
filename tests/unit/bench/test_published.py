"""The runners of LMD, GenEval and open lists, and LMD's scorer."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy.special import logit
from skimage import data

from redraft.bench import published
from redraft.bench.datasets.published_prompts import build_geneval_metadata, build_lmd_prompts
from redraft.bench.graders.lmd import LmdScorer, group_boxes_by_query, satisfies_answer
from redraft.bench.published import bench_geneval, bench_lmd, bench_pairs
from redraft.errors import InputError, ModelError
from redraft.scene.box import Box
from redraft.scene.grammar import parse_prompt
from redraft.tools.detection.calibration import DetectorOutput
from tests.support.fake_backends import ScriptedGenerator
from tests.support.synthetic_images import draw_apples

LEFT, RIGHT = Box.of(0.1, 0.1, 0.3, 0.3), Box.of(0.6, 0.1, 0.8, 0.3)


def test_group_boxes_by_query_assigns_best_query_and_applies_nms_per_query():
    boxes = np.array([LEFT.xyxy, LEFT.translate_by(0.1, 0).xyxy, LEFT.xyxy, RIGHT.xyxy])
    scores = np.array([[0.5, 0.4], [0.3, 0.1], [0.1, 0.2], [0.14, 0.01]])
    detector_output = DetectorOutput(boxes, logit(scores), ["a cat", "a dog"], np.eye(2))
    assert group_boxes_by_query(detector_output, 0.15) == [[LEFT], [LEFT]]


@pytest.mark.parametrize(
    ("index", "passing", "failing"),
    [
        (0, [[]], [[LEFT]]),
        (120, [[LEFT, RIGHT]], [[LEFT]]),
        (200, [[LEFT, RIGHT], [LEFT]], [[LEFT], []]),
        (300, [[LEFT], [LEFT.translate_by(0.001, 0)]], [[RIGHT, LEFT], [RIGHT]]),
        (303, [[LEFT.translate_by(0, 0.1)], [RIGHT]], [[LEFT], [RIGHT]]),
    ],
)
def test_satisfies_answer_separates_boxes_for_each_lmd_task(index, passing, failing):
    answer = build_lmd_prompts()[index].answer
    assert satisfies_answer(passing, answer) and not satisfies_answer(failing, answer)


@pytest.mark.models
def test_lmd_scorer_counts_one_cat_in_a_photo():
    scorer, photo = LmdScorer("lmd", "cpu"), Image.fromarray(data.chelsea())
    verdicts = [
        scorer.is_satisfied(photo, parse_prompt(prompt))
        for prompt in ("one cat", "no cats", "no cars")
    ]
    assert verdicts == [True, False, True]


def test_bench_lmd_uses_unique_seeds_and_scores_each_task(fake_settings, monkeypatch):
    class AbsenceOnlyScorer:
        def __init__(self, *arguments):
            pass

        def is_satisfied(self, image, answer):
            return answer.objects[0].at_most == 0

    monkeypatch.setattr(published, "LmdScorer", AbsenceOnlyScorer)
    metrics = bench_lmd("lmd", 50, print, **fake_settings | {"rounds": 0})
    drawings = fake_settings["generator"].drawings
    assert [drawing.prompt for drawing in drawings] == [
        entry.prompt for entry in build_lmd_prompts()[::50]
    ]
    assert [drawing.seed for drawing in drawings] == list(range(0, 400, 50))
    scores = [metrics[f"final {task}"] for task in ("negation", "spatial", "all")]
    assert scores == [1, 0, 0.25]


def test_bench_geneval_writes_official_layout_and_resumes_after_failure(fake_settings):
    def run_geneval(*images):
        generator = ScriptedGenerator(*images)
        bench_geneval(2, 400, print, **fake_settings | {"generator": generator, "rounds": 0})
        return generator.drawings

    with pytest.raises(ModelError):
        run_geneval(draw_apples(1), ModelError("The model failed."))
    assert [drawing.seed for drawing in run_geneval(draw_apples(1))] == [553, 400, 953]
    for version in ("first", "final"):
        directory = fake_settings["out"] / version / "00400"
        assert (
            json.loads((directory / "metadata.jsonl").read_text()) == build_geneval_metadata()[400]
        )
        assert sorted(file.name for file in (directory / "samples").iterdir()) == [
            "0000.png",
            "0001.png",
        ]
    with pytest.raises(InputError, match="another benchmark"):
        bench_geneval(2, 400, print, **fake_settings | {"strategy": "tir"})


def test_bench_lmd_raises_when_generator_has_limited_nouns(fake_settings):
    with pytest.raises(InputError, match="too few for lmd"):
        bench_lmd(
            "lmd", 1, print, **fake_settings | {"generator": ScriptedGenerator(nouns=["apple"])}
        )


def test_bench_pairs_raises_without_caching_after_model_error(fake_settings, tmp_path):
    (tmp_path / "list.txt").write_text("a box")
    generator = ScriptedGenerator(draw_apples(1), ModelError("The model failed."))
    with pytest.raises(ModelError, match="same command again"):
        bench_pairs(tmp_path / "list.txt", 1, print, **fake_settings | {"generator": generator})


def test_bench_pairs_writes_first_image_beside_final_image(fake_settings, tmp_path):
    (tmp_path / "list.csv").write_text("Prompts,Category\ntwo apples,Counting\n")
    assert bench_pairs(tmp_path / "list.csv", 1, print, **fake_settings)["runs"] == 1
    pair = np.asarray(Image.open(fake_settings["out"] / "pairs" / "00000.png"))[-256:]
    assert (pair[:, :256] == np.asarray(draw_apples(3))).all()
    assert (pair[:, -256:] != pair[:, :256]).any()
