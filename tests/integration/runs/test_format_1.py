"""Runs and batches stored in format 1 open and resume with no repeated paid call."""

import json
import shutil

import pytest

import redraft
from redraft.interfaces.batch.api import run_batch
from tests.support.format_1_replies import reply_to_chat, reply_to_image
from tests.support.openai_server import serve_openai
from tests.support.paths import REPOSITORY_ROOT

FIXTURE_DIRECTORY = REPOSITORY_ROOT / "tests" / "fixtures" / "format_1"
STORED_RUNS = json.loads((FIXTURE_DIRECTORY / "runs.json").read_text())


@pytest.fixture
def server(monkeypatch):
    with serve_openai(monkeypatch) as server:
        server.on_chat, server.on_image = reply_to_chat, reply_to_image
        yield server


def copy_fixture(name, tmp_path):
    return shutil.copytree(FIXTURE_DIRECTORY / name, tmp_path / "copy")


def assert_contains(actual, expected):
    """Assert that `actual` has every value of `expected`; its objects may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


@pytest.mark.parametrize("name", ["finished_generate", "finished_edit"])
def test_open_run_returns_every_stored_field(name, tmp_path):
    run_directory = copy_fixture(f"runs/{name}", tmp_path)
    expected = json.loads((run_directory / "run.json").read_text())
    assert expected.pop("format") == 1
    expected |= {key: str(run_directory / expected[key]) for key in ("image", "changed")}
    result = redraft.open_run(run_directory)
    assert_contains(result.model_dump(mode="json"), expected)
    assert "<img" in result._repr_html_()
    assert result.score == result.candidates[result.chosen].score > result.first.score


@pytest.mark.parametrize("name", STORED_RUNS)
def test_resume_repeats_no_paid_call(name, server, fake_settings, tmp_path, caplog):
    stored, proposals = STORED_RUNS[name], []
    settings = fake_settings | stored["settings"]
    if name == "pending_approval":
        settings["approve"] = lambda proposal: proposals.append(proposal.kind) or "accept"
    result = redraft.resume(copy_fixture(f"runs/{name}", tmp_path), **settings)
    assert (result.status, server.hits) == (stored["status"], stored["remaining_call_count"])
    assert result.cost.paid_calls == stored["paid_call_count"] + server.hits
    assert proposals == ["edit"] * (name == "pending_approval")
    assert redraft.open_run(result.run_dir) == result
    assert not caplog.records


def test_run_batch_pays_only_for_the_row_not_started(server, fake_settings, tmp_path):
    batch_directory = copy_fixture("batch", tmp_path)
    settings = {"out": batch_directory / "out", "generator": "openai", "size": 256, "deadline": 600}
    summary = run_batch(batch_directory / "rows.csv", **fake_settings | settings)
    assert (summary.reused, summary.pending, summary.error, server.hits) == (2, 0, 0, 1)
    assert (summary.met, summary.unmet, summary.paid_calls) == (3, 1, 3)
