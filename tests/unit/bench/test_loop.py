"""The comparison of strategies: its prompts, its grader and its statistics."""

import pytest
from typer.testing import CliRunner

import redraft
from redraft.bench import loop_statistics
from redraft.bench.datasets.builtin_prompts import HARD_TASK, MAX_PROMPTS, build_builtin_prompts
from redraft.bench.graders.sprite_detector import Sprite
from redraft.bench.graders.sprites import find_failed_kinds
from redraft.bench.loop import bench_loop, compute_matching_rounds
from redraft.bench.trial import Trial, TrialOutcome, grade_run
from redraft.errors import InputError
from redraft.interfaces.cli import app
from redraft.scene.box import Box
from redraft.scene.grammar import parse_prompt
from redraft.tools.meter import Cost
from tests.support.fake_backends import ScriptedGenerator, ShapeDetector
from tests.support.synthetic_images import draw_apples
from training.finder import compute_accuracy


def create_outcome(*failed, passes=0):
    return TrialOutcome(failed=failed, status="met", repair_cost=Cost(denoiser_passes=passes))


def test_build_builtin_prompts_raises_above_max_prompts():
    assert len(build_builtin_prompts(MAX_PROMPTS, seed=1)) == MAX_PROMPTS
    with pytest.raises(InputError, match="at most"):
        build_builtin_prompts(MAX_PROMPTS + 20, seed=1)


def test_build_builtin_prompts_returns_distinct_prompts_that_match_answers():
    entries = build_builtin_prompts(300, seed=1)
    assert len({entry.prompt for entry in entries}) == 300
    for entry in entries:
        assert parse_prompt(entry.prompt).replace_fields(unchecked=[]) == entry.answer


def test_build_builtin_prompts_combines_three_kinds_in_half_of_prompts():
    hard = [entry.answer for entry in build_builtin_prompts(300, seed=1) if entry.task == HARD_TASK]
    assert len(hard) == 150
    for answer in hard:
        first, last = answer.objects[0], answer.objects[-1]
        kinds = [first.at_most, first.attributes, answer.relations, last.at_most == 0]
        assert sum(map(bool, kinds)) >= 3


@pytest.mark.parametrize(("touching", "reconstructed"), [(False, False), (True, True)])
def test_sprite_detector_reaches_98_percent_on_new_scenes(touching, reconstructed):
    assert compute_accuracy(60, touching, reconstructed) >= 0.98


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("two red apples to the left of one star and no chairs", []),
        ("a red apple", []),
        ("one red apple", ["count"]),
        ("a balloon above a star", ["count"]),
        ("a red star", ["attribute"]),
        ("a star above an apple", ["position"]),
        ("two apples and no stars", ["absence"]),
    ],
)
def test_find_failed_kinds_returns_violated_requirement_kinds(prompt, expected):
    sprites = [Sprite("apple", "red", Box.from_center(x, 100, 40, 40)) for x in (30, 80)]
    sprites.append(Sprite("star", "blue", Box.from_center(150, 90, 40, 40)))
    assert find_failed_kinds(sprites, parse_prompt(prompt)) == expected


def test_grade_run_matches_actual_runs_at_lower_round_limits(fake_settings):
    def run_trial(rounds):
        generator = ScriptedGenerator(draw_apples(1), draw_apples(3), draw_apples(2))
        overrides = {"generator": generator, "strategy": "resample", "rounds": rounds}
        result = redraft.generate("two apples", **fake_settings | overrides)
        return grade_run(result, lambda image: [str(len(ShapeDetector().detect(image, [])))])

    def summarize_outcome(trial_outcome):
        return trial_outcome.failed, trial_outcome.status, trial_outcome.repair_cost.detector_passes

    # Of the two unmet images, the one with three apples has the higher score.
    expected = [(["1"], "unmet", 0), (["3"], "unmet", 1), (["2"], "met", 2), (["2"], "met", 2)]
    assert list(map(summarize_outcome, run_trial(3).outcomes)) == expected
    assert [summarize_outcome(run_trial(rounds).outcomes[-1]) for rounds in range(3)] == expected[
        :3
    ]


def test_compute_matching_rounds_gives_resample_at_least_the_passes_of_auto():
    outcomes = [create_outcome(passes=passes) for passes in (0, 7, 73, 73, 73)]
    auto = Trial(
        run="",
        first_picture="",
        first_cost=Cost(denoiser_passes=24),
        outcomes=outcomes,
        attempts=[],
    )
    assert compute_matching_rounds(auto) == [0, 1, 4, 4, 4]


def test_rate_and_compare_paired_match_reference_values():
    rate = loop_statistics.Rate.from_flags([True] * 90 + [False] * 10)
    assert (rate.low, rate.high) == pytest.approx((0.8256, 0.9448), abs=1e-4)
    auto, other = [create_outcome()] * 8, [create_outcome("count")] * 7 + [create_outcome()]
    paired = loop_statistics.compare_paired(auto, other, ["count", *[HARD_TASK] * 7])
    assert paired == {"only auto correct": 6, "only this correct": 0, "p": "0.031"}


def test_bench_loop_raises_for_another_generator(fake_settings):
    with pytest.raises(InputError, match="only the builtin model's images"):
        bench_loop(2, ["auto"], print, **fake_settings)


@pytest.mark.models
def test_bench_loop_shares_first_images_and_generates_nothing_on_rerun(tmp_path):
    command = f"bench loop --prompts 2 --compare auto,resample,tir --preset light --out {tmp_path}"
    first = CliRunner().invoke(app, [*command.split(), "--json"])
    assert first.stdout.count('"same first image": "2 of 2"') == 4
    assert (tmp_path / "loop.png").exists()
    runs = set(tmp_path.glob("*/run.json"))
    assert CliRunner().invoke(app, [*command.split(), "--json"]).stdout == first.stdout
    assert set(tmp_path.glob("*/run.json")) == runs
