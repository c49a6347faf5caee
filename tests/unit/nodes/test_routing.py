import pytest
from hypothesis import given
from hypothesis import strategies as st

import redraft
from redraft.nodes.routing import (
    RoutingInput,
    route_after_critique,
    route_after_plan,
    select_candidate,
)
from redraft.runs.result import Candidate, EarlyStop
from redraft.scene.findings import Finding
from redraft.strategies import STRATEGIES
from redraft.tools.meter import observe_progress
from tests.support.fake_backends import ShapeDetector
from tests.support.synthetic_images import draw_apples

ROUTING_INPUTS = st.builds(
    RoutingInput,
    strategy=st.sampled_from(list(STRATEGIES.values())),
    rounds_left=st.integers(0, 6),
    early_stop=st.sampled_from([None] * 6 + [EarlyStop(reason="budget", message="Limit reached.")]),
)
DEFAULT_INPUTS = {
    "strategy": STRATEGIES["auto"],
    "rounds_left": 3,
    "early_stop": None,
    **dict.fromkeys(["is_check_task", "is_user_image", "is_met", "has_global_violation"], False),
    **dict.fromkeys(["is_editable", "needs_regeneration", "has_rewrite_improved"], True),
}


class ConstantDetector(ShapeDetector):
    """Reports three apples in every image, so that no repair succeeds."""

    def detect(self, image, nouns):
        return super().detect(draw_apples(3), nouns)


@given(ROUTING_INPUTS, st.booleans())
def test_routes_have_a_reason_and_never_regenerate_a_user_image(inputs, has_edits):
    route = route_after_critique(inputs)
    if route.next == "plan_boxes":
        route = route_after_plan(inputs, has_edits)
    assert route.reason
    assert (route.next == "finish") == (route.stop_reason is not None)
    assert not (inputs.is_user_image and route.next == "rewrite_prompt")
    assert inputs.rounds_left or route.next == "finish"


@pytest.mark.parametrize("rounds", [0, 1, 3])
@pytest.mark.parametrize(
    ("strategy", "is_user_image"),
    [*((name, False) for name in STRATEGIES), ("auto", True), ("sld", True)],
)
def test_graph_finishes_within_rounds_when_no_repair_succeeds(
    fake_settings, strategy, is_user_image, rounds
):
    repair_events = []

    def count_repair(event):
        if event.kind in ("generate", "edit"):
            repair_events.append(event)
        assert len(repair_events) <= rounds + 1, "The round counter does not advance."

    settings = fake_settings | {"detector": ConstantDetector(), "strategy": strategy}
    with observe_progress(count_repair):
        if is_user_image:
            result = redraft.fix(draw_apples(3), "two apples", rounds=rounds, **settings)
        else:
            result = redraft.generate("two apples", rounds=rounds, **settings)
    repair_count = len(repair_events) - (not is_user_image)
    assert result.status != "met" and min(rounds, 1) <= repair_count <= rounds
    assert (result.stop_reason == "max_rounds") == (repair_count == rounds)
    assert repair_count == rounds or not STRATEGIES[strategy].always_regenerates


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"is_check_task": True, "is_met": True}, "checked"),
        ({"is_met": True, "rounds_left": 0}, "layout_unchanged"),
        ({"rounds_left": 0, "has_global_violation": True}, "max_rounds"),
        ({"has_global_violation": True}, "rewrite_prompt"),
        ({"has_global_violation": True, "is_user_image": True}, "plan_boxes"),
        ({}, "plan_boxes"),
        ({"is_editable": False}, "rewrite_prompt"),
        ({"is_editable": False, "has_rewrite_improved": False}, "cannot_repair"),
    ],
)
def test_route_after_critique_applies_the_first_matching_rule(overrides, expected):
    route = route_after_critique(RoutingInput(**DEFAULT_INPUTS | overrides))
    assert (route.stop_reason or route.next) == expected


def create_candidate(*probabilities, changed_pixels=0):
    findings = [Finding.from_probability("an apple", "count", value, "") for value in probabilities]
    return Candidate(action="edit", image="a.png", findings=findings, changed_pixels=changed_pixels)


@pytest.mark.parametrize(
    ("first", "second", "strategy", "expected_index"),
    [
        (create_candidate(0.5, 0.5), create_candidate(1, 0), "auto", 1),
        (create_candidate(1, 0), create_candidate(1, 0.5, changed_pixels=9), "auto", 1),
        (create_candidate(1, changed_pixels=9), create_candidate(1, changed_pixels=2), "auto", 1),
        (create_candidate(1), create_candidate(1), "auto", 0),
        (create_candidate(1), create_candidate(0), "sld", 1),
    ],
)
def test_select_candidate_returns_the_best_or_the_last(first, second, strategy, expected_index):
    assert select_candidate([first, second], STRATEGIES[strategy]) == expected_index
