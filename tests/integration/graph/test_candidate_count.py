"""Choosing among several first images, and seeds of 64 bits."""

import pytest

import redraft
from redraft.interfaces.batch.api import dry_run, run_batch
from redraft.nodes.routing import select_candidate
from redraft.runs.result import Candidate
from redraft.scene.findings import Finding
from redraft.scene.prompt_rewriting import GenerationPrompt
from redraft.strategies import STRATEGIES
from redraft.tools.meter import pay
from tests.support.fake_backends import ScriptedGenerator
from tests.support.fake_batches import read_result_rows, write_file
from tests.support.synthetic_images import draw_apples

PROMPT = "two red apples"
BEST, WORSE = draw_apples(3), draw_apples(3, "green")


class PaidScriptedGenerator(ScriptedGenerator):
    def generate(self, drawing):
        pay()
        return super().generate(drawing)


def list_actions(result):
    return [candidate.action for candidate in result.candidates]


def test_generate_stops_at_the_first_met_image(fake_settings):
    generator = fake_settings["generator"] = ScriptedGenerator(WORSE, draw_apples(2))
    result = redraft.generate(PROMPT, candidate_count=4, rounds=0, seed=2**64 - 1, **fake_settings)
    assert (result.status, result.chosen, result.repairs) == ("met", 1, [])
    first, second = generator.drawings
    assert first.seed == 2**64 - 1 != second.seed and first.prompt == second.prompt


def test_generate_repairs_the_best_first_image_in_one_round(fake_settings):
    fake_settings["generator"] = ScriptedGenerator(WORSE, BEST, WORSE)
    result = redraft.generate(PROMPT, candidate_count=3, rounds=1, **fake_settings)
    assert list_actions(result) == ["first", "first", "first", "edit"]
    assert (result.status, result.repairs[0].source, result.repairs[0].round) == ("met", 1, 1)


def test_generate_reuses_the_best_seed_for_tir(fake_settings):
    generator = fake_settings["generator"] = ScriptedGenerator(WORSE, BEST, WORSE)
    redraft.generate(PROMPT, candidate_count=3, rounds=1, strategy="tir", **fake_settings)
    seeds = [drawing.seed for drawing in generator.drawings]
    assert seeds[3] == seeds[1] and len(set(seeds)) == 3


def test_generate_approves_each_paid_image_and_still_edits_at_the_limit(fake_settings):
    fake_settings["generator"], kinds = PaidScriptedGenerator(WORSE, BEST, paid=True), []
    fake_settings["approve"] = lambda proposal: kinds.append(proposal.kind) or "accept"
    result = redraft.generate(PROMPT, candidate_count=4, max_paid_calls=2, **fake_settings)
    assert (result.status, result.cost.paid_calls, kinds) == ("met", 2, ["draw", "draw", "edit"])


def test_resume_generates_only_the_remaining_first_images(fake_settings):
    fake_settings["generator"] = ScriptedGenerator(WORSE, BEST, MemoryError())
    with pytest.raises(redraft.RedraftError) as error_info:
        redraft.generate(PROMPT, candidate_count=3, **fake_settings)
    generator = fake_settings["generator"] = ScriptedGenerator(WORSE)
    result = redraft.resume(error_info.value.run_directory, **fake_settings)
    assert (result.status, len(generator.drawings), result.repairs[0].source) == ("met", 1, 1)


def test_run_batch_keeps_a_64_bit_seed_and_estimates_candidates(fake_settings, tmp_path):
    source = write_file(tmp_path / "rows.csv", f"prompt,seed\nthree apples,{2**64 - 2}\n")
    assert dry_run(source, candidate_count=4, rounds=1, **fake_settings).most_pictures == 5
    rows = read_result_rows(run_batch(source, samples=2, **fake_settings).out)
    assert [(row["status"], row["seed"]) for row in rows] == [("met", 2**64 - n) for n in (2, 1)]


@pytest.mark.parametrize(
    ("prompt", "probability", "score", "expected_index"),
    [(PROMPT, 0.1, 0.6, 1), (None, 0.1, 0.6, 0), (PROMPT, 0.9, 0.4, 1), (None, 0.9, 0.4, 1)],
)
def test_select_candidate_uses_findings_then_score_except_for_a_user_image(
    prompt, probability, score, expected_index
):
    def create_candidate(probability, **fields):
        return Candidate(
            image="a.png",
            wording=prompt and GenerationPrompt(prompt=prompt),
            findings=[Finding.from_probability(PROMPT, "count", probability, "")],
            **fields,
        )

    candidates = [
        create_candidate(0.1, action="first", score=0.5),
        create_candidate(probability, action="edit", score=score, changed_pixels=9),
    ]
    assert select_candidate(candidates, STRATEGIES["auto"]) == expected_index
