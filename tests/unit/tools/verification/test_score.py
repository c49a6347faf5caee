import pytest

from redraft.scene.findings import Finding
from redraft.tools.verification.score import Appearance, compute_score


def create_findings(*probabilities):
    return [Finding.from_probability("a dog", "count", p, "") for p in probabilities]


@pytest.mark.parametrize("appearance", [None, Appearance(2, 0)])
def test_compute_score_decreases_with_each_violation(appearance):
    cases = [(1, 1), (0.9, 0.5), (0.9, 0.2), (0.9, 0), (0, 0)]
    scores = [compute_score(create_findings(*case), appearance) for case in cases]
    assert scores == sorted(set(scores), reverse=True) and scores[-1] >= 0 and scores[0] <= 1


def test_compute_score_prefers_any_met_image_to_a_clear_violation():
    worst_met = compute_score(create_findings(0.75), Appearance(-30, -5))
    assert worst_met > compute_score(create_findings(*[1] * 9, 0.1), Appearance(30, 5))


def test_compute_score_increases_with_similarity_and_quality():
    appearances = [Appearance(-5, 0), Appearance(5, 0), Appearance(5, 1)]
    low, middle, high = (compute_score(create_findings(0.9), each) for each in appearances)
    assert low < middle < high


def test_compute_score_penalizes_an_open_claim_only_without_an_appearance():
    met, unmet = ([Finding.from_probability("at dusk", "open", p, "")] for p in (0.8, 0.1))
    similar, dissimilar = Appearance(10, 2), Appearance(-10, -2)
    assert compute_score(met, similar) > compute_score(unmet, similar)
    assert compute_score(unmet, similar) > compute_score(met, dissimilar)
    assert compute_score(unmet) < compute_score(met) / 3
