"""Second opinions, unverified candidates, unparsed qualifiers and limits."""

from itertools import count

import pytest

import redraft
from redraft.errors import BudgetError, ModelError
from redraft.scene.box import Box
from redraft.scene.checks import check_layout
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.solver import solve_layout
from redraft.scene.spec import ObjectRequirement, Relation, Spec
from redraft.tools import meter, parsing
from tests.support.fake_backends import FixedJudge, ScriptedGenerator, ShapeDetector
from tests.support.synthetic_images import draw_apples, draw_scene

TWELVE_APPLES = draw_scene(
    *[("apple", "red", 35 + 62 * (i % 4), 40 + 80 * (i // 4)) for i in range(12)]
)


class CertainDetector(ShapeDetector):
    def detect(self, image, nouns):
        return [detection._replace(score=1.0) for detection in super().detect(image, nouns)]


class IncompleteDetector(ShapeDetector):
    """Misses the first object."""

    def detect(self, image, nouns):
        return super().detect(image, nouns)[1:]


class CountingJudge(FixedJudge):
    def count(self, image, noun):
        return [float(n == len(ShapeDetector().detect(image, []))) for n in range(10)]


class ThreeApplesJudge:
    """Has no `count`."""

    def ask(self, image, questions):
        return [0.9 if "three" in question.claim else 0.1 for question in questions]


def test_fix_asks_the_judge_before_a_deletion_when_the_detector_scores_one(fake_settings):
    backends = {"detector": CertainDetector(), "judge": FixedJudge(0.01)}
    result = redraft.fix(draw_apples(3), "two apples", **fake_settings | backends)
    assert (result.status, result.changed) == ("unmet", None)


@pytest.mark.parametrize("judge", [CountingJudge(), ThreeApplesJudge(), FixedJudge(0.5), "none"])
def test_fix_adds_nothing_when_the_judge_does_not_confirm_the_count(fake_settings, judge):
    backends = {"detector": IncompleteDetector(), "judge": judge}
    result = redraft.fix(draw_apples(3), "three apples", **fake_settings | backends)
    assert result.rounds == [] and "judge" in result.notes[0]


def test_fix_adds_an_object_when_the_judge_counts_the_same(fake_settings):
    result = redraft.fix(
        draw_apples(2), "three apples", **fake_settings | {"judge": CountingJudge()}
    )
    assert (result.status, len(result.rounds)) == ("met", 1)


class FailingAfterFirstImage:
    """A detector or a judge that raises for any image but the first that it saw."""

    def __init__(self):
        self.first = None

    def _require_first(self, image):
        self.first = self.first or image.tobytes()
        if image.tobytes() != self.first:
            raise ModelError("The model failed.")

    def detect(self, image, nouns):
        self._require_first(image)
        return ShapeDetector().detect(image, nouns)

    def ask(self, image, questions):
        self._require_first(image)
        return [0.95] * len(questions)


@pytest.mark.parametrize("role", ["detector", "judge"])
@pytest.mark.parametrize("strategy", ["auto", "sld", "tir", "resample"])
def test_generate_returns_the_last_verified_image_when_a_verifier_raises(
    fake_settings, role, strategy
):
    backends = {
        role: FailingAfterFirstImage(),
        "generator": ScriptedGenerator(draw_apples(3), draw_apples(2)),
    }
    result = redraft.generate(
        "two apples on a beach", strategy=strategy, **fake_settings | backends
    )
    assert (result.status, result.stop_reason) == ("unmet", "error")
    assert (result.chosen, len(result.rounds)) == (0, 1)


@pytest.mark.parametrize(
    ("prompt", "judge", "expected"),
    [
        ("at most ten shiny apples", FixedJudge(0.99), "unmet"),
        ("at most ten shiny apples", FixedJudge(0.01), "met"),
        ("at most ten shiny apples", "none", "uncertain"),
        ("a shiny apple", "none", "uncertain"),
        ("at most twelve shiny apples", "none", "met"),
    ],
)
def test_check_is_met_only_on_judged_attributes(fake_settings, prompt, judge, expected):
    assert (
        redraft.check(TWELVE_APPLES, prompt, **fake_settings | {"judge": judge}).status == expected
    )


@pytest.fixture
def set_spec(monkeypatch):
    def replace_parser(**fields):
        monkeypatch.setattr(parsing, "build_spec", lambda prompt, _: Spec(prompt=prompt, **fields))

    return replace_parser


@pytest.mark.parametrize("strategy", ["auto", "sld"])
@pytest.mark.parametrize(
    ("number", "is_restricted", "expected"),
    [(2, False, "uncertain"), (4, False, "uncertain"), (2, True, "uncertain"), (4, True, "unmet")],
)
def test_fix_makes_no_edit_for_a_qualified_count(
    fake_settings, set_spec, strategy, number, is_restricted, expected
):
    flags = {"is_qualified": True, "is_restricted": is_restricted}
    set_spec(objects=[ObjectRequirement(noun="apple", at_least=number, at_most=number, **flags)])
    result = redraft.fix(draw_apples(3), "apples", strategy=strategy, **fake_settings)
    assert (result.status, result.rounds) == (expected, [])


@pytest.mark.parametrize(("probability", "expected"), [(0.99, "uncertain"), (0.01, "unmet")])
def test_check_is_never_met_on_a_yes_about_lettering(
    fake_settings, set_spec, probability, expected
):
    set_spec(open=["a witty slogan"], lettering=["a witty slogan"])
    result = redraft.check(
        draw_apples(1), "a sign", **fake_settings | {"judge": FixedJudge(probability)}
    )
    assert result.status == expected


def create_grid(nouns):
    boxes = [
        Box.from_center(50 + 100 * (i % 10), 50 + 100 * (i // 10), 40, 40)
        for i in range(len(nouns))
    ]
    objects = [SceneObject(id=i, noun=noun, box=boxes[i]) for i, noun in enumerate(nouns)]
    return Layout(width=1000, height=1000, things=objects)


def create_limit_check(max_calls):
    calls = count(1)

    def check_limits():
        if next(calls) > max_calls:
            raise BudgetError("The deadline passed.")

    return check_limits


def test_solve_layout_stops_when_check_limits_raises():
    objects = [
        ObjectRequirement(noun="ball", at_least=16),
        ObjectRequirement(noun="cube", at_least=8),
    ]
    relations = [Relation(subject=0, kind="left of", others=[1])]
    spec = Spec(prompt="", objects=objects, relations=relations)
    with pytest.raises(BudgetError):
        solve_layout(
            spec, create_grid(["cube", "ball", "ball"] * 8), check_limits=create_limit_check(50)
        )


def test_check_layout_is_met_and_interruptible_for_between_among_a_hundred():
    relations = [Relation(subject=0, kind="between", others=[0, 0])]
    spec = Spec(prompt="", objects=[ObjectRequirement(noun="ball")], relations=relations)
    layout = create_grid(["ball"] * 100)
    assert check_layout(spec, layout)[1].status == "met"
    with pytest.raises(BudgetError):
        check_layout(spec, layout, check_limits=create_limit_check(5))


def test_fix_makes_no_plan_when_the_deadline_passes_during_planning(fake_settings, monkeypatch):
    def expire_deadline(message):
        if message == "Planning edits":
            monkeypatch.setattr(meter, "get_remaining_seconds", lambda: 0)

    result = redraft.fix(draw_apples(3), "two apples", progress=expire_deadline, **fake_settings)
    assert (result.status, result.stop_reason) == ("unmet", "budget")
    assert [route.next for route in result.routes] == ["plan_boxes", "finish"]
