import pytest

import redraft
from redraft.scene.findings import Finding
from redraft.tools.roles import Question
from redraft.tools.verification import pipeline
from redraft.tools.verification.protocol import Verifier
from tests.support.fake_backends import ShapeDetector
from tests.support.synthetic_images import draw_apples, draw_scene


class SharpnessVerifier(Verifier):
    name = "sharpness"

    def create_questions(self, context):
        return {"open.0": Question("sharp edges")}

    def verify_requirements(self, context, answers):
        probability = answers["open.0"].probability
        return [Finding.from_probability("sharp edges", "open", probability, "", key="sharpness")]


class RecordingJudge:
    def __init__(self, probabilities):
        self.probabilities, self.requests = probabilities, []

    def ask(self, image, questions):
        self.requests.append([question.claim for question in questions])
        return [self.probabilities.get(question.claim, 0.95) for question in questions]


class AmbiguousDetector(ShapeDetector):
    def detect(self, image, nouns):
        return [detection._replace(score=0.6) for detection in super().detect(image, nouns)]


def test_run_verifiers_sends_one_request_and_routes_each_answer(fake_settings, monkeypatch):
    monkeypatch.setattr(pipeline, "VERIFIERS", (*pipeline.VERIFIERS, SharpnessVerifier()))
    judge = RecordingJudge({"sharp edges": 0.1})
    backends = {"judge": judge, "detector": AmbiguousDetector()}
    result = redraft.check(draw_apples(1), "a shiny apple on a beach", **fake_settings | backends)
    assert judge.requests == [["an apple", "a shiny apple", "a beach", "sharp edges"]]
    assert [(f.verifier, f.requirement_key, f.status) for f in result.findings] == [
        ("box_checks", "objects.0", "met"),
        ("judge_claims", "open.0", "met"),
        ("sharpness", "sharpness", "unmet"),
    ]


def test_fix_repairs_the_violated_requirement_when_a_verifier_prepends_a_finding(
    fake_settings, monkeypatch
):
    monkeypatch.setattr(pipeline, "VERIFIERS", (SharpnessVerifier(), *pipeline.VERIFIERS))
    image = draw_scene(
        ("apple", "red", 40, 70), ("apple", "red", 124, 70), ("box", "blue", 208, 70)
    )
    result = redraft.fix(image, "one apple and one box", **fake_settings)
    operations = [(op.kind, op.scene_object.noun) for op in result.rounds[0].operations]
    assert (operations, result.status) == ([("delete", "apple")], "met")


@pytest.mark.parametrize(("probability", "expected"), [(0.5, "uncertain"), (0.52, "met")])
def test_check_is_uncertain_when_the_judge_abstains_on_an_attribute(
    fake_settings, probability, expected
):
    judge = RecordingJudge({"a shiny apple": probability})
    result = redraft.check(draw_apples(3), "a shiny apple", **fake_settings | {"judge": judge})
    assert result.status == expected
