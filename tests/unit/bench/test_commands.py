import json

import pytest
from typer.testing import CliRunner

from redraft.bench import edits
from redraft.bench.builtin import bench_builtin
from redraft.bench.datasets.claims import read_claims
from redraft.bench.repairs import RepairResult, bench_repairs, compute_rates
from redraft.bench.verdicts import bench_verdicts
from redraft.errors import InputError
from redraft.interfaces.cli import app
from tests.support.fake_backends import ShapeDetector
from tests.support.synthetic_images import draw_apples


@pytest.fixture
def claims(tmp_path):
    rows = [("a", "three apples", True), ("a", "no apples", False), ("b", "three apples", False)]
    rows += [("b", "drei Äpfel", True)]
    for name in "ab":
        draw_apples(3).save(tmp_path / f"{name}.png")
    lines = [
        json.dumps({"image": f"{name}.png", "prompt": prompt, "true": true})
        for name, prompt, true in rows
    ]
    (tmp_path / "claims.jsonl").write_text("\n".join(lines))
    return tmp_path


def test_read_claims_returns_disjoint_images_for_the_two_halves(claims):
    halves = [{claim["image"] for claim in read_claims(claims, half)} for half in ("tune", "test")]
    assert halves == [{"a.png"}, {"b.png"}]


def test_bench_verdicts_counts_neither_decided_nor_wrong_when_uncertain(claims, fake_settings):
    metrics = bench_verdicts(claims, "all", print, **fake_settings)
    assert (metrics["decided"], metrics["wrong"]) == (0.75, 0.25)
    assert (metrics["false claims accepted"], metrics["true claims rejected"]) == (0.5, 0)


@pytest.mark.parametrize("name", ["lettering", "removals", "candidates"])
def test_bench_command_names_the_missing_input(name, tmp_path):
    arguments = [
        "bench",
        name,
        str(tmp_path),
        "--scorer",
        "tests.support.fake_backends:FixedScorer",
    ]
    error = CliRunner().invoke(app, arguments).exception
    assert isinstance(error, InputError) and str(tmp_path) in str(error)


def test_compute_rates_decrease_with_higher_caution():
    rows = [
        RepairResult(true=True, changed=True, ends_true=False, sureness=0.8),
        RepairResult(true=False, changed=True, ends_true=True, sureness=0.8),
        RepairResult(true=False, changed=True, ends_true=True, sureness=0.99),
    ]
    assert (compute_rates(rows, 0.7), compute_rates(rows, 0.9)) == ((1, 1), (0, 0.5))


def test_bench_builtin_raises_when_generator_declares_no_nouns(fake_settings):
    with pytest.raises(InputError, match="lists its nouns"):
        bench_builtin(1, 0, print, **fake_settings)


def test_bench_edits_counts_applied_and_declined_edits(fake_settings, monkeypatch):
    monkeypatch.setattr(
        edits, "_create_cases", lambda _: [(draw_apples(1), ["remove the apple", "add a cat"])]
    )
    metrics = edits.bench_edits(lambda message: None, **fake_settings)
    assert metrics == {"instructions": 2, "images changed": 1, "met": 1, "unmet": 1}
    assert (fake_settings["out"] / "sheet.png").exists()


def test_bench_repairs_grades_repairs_and_writes_sheet_and_plot(claims, fake_settings, monkeypatch):
    class CountingGrader:
        def is_satisfied(self, image, spec):
            count = len(ShapeDetector().detect(image, []))
            return all(requirement.at_least == count for requirement in spec.objects)

    monkeypatch.setattr("redraft.bench.repairs.DetrGrader", CountingGrader)
    metrics = bench_repairs(claims, "tune", 1, lambda message: None, **fake_settings)
    assert (metrics["true claims changed"], metrics["false claims repaired"]) == (0, 1)
    assert {"sheet.png", "trade-off.png"} <= {path.name for path in fake_settings["out"].iterdir()}
