"""Batches through the real graph, with fake backends."""

import csv
import json
import shutil
from html.parser import HTMLParser

import pytest
from filelock import FileLock
from PIL import Image
from typer.testing import CliRunner

import redraft
from redraft.errors import InputError
from redraft.interfaces import gallery
from redraft.interfaces.batch import api, ledger
from redraft.interfaces.batch.api import dry_run, run_batch
from redraft.interfaces.batch.jobs import Job
from redraft.interfaces.batch.output_directory import LOCK_FILE
from redraft.interfaces.batch.progress import ProgressTracker
from redraft.interfaces.batch.results import JobResult, RowRequest
from redraft.interfaces.cli import app
from redraft.tools.meter import announce
from redraft.tools.presets import PRESETS
from tests.support.fake_backends import ShapeDetector
from tests.support.fake_batches import (
    create_batch_settings,
    read_call_log,
    read_result_images,
    read_result_rows,
    write_seeded_rows,
)
from tests.support.synthetic_images import draw_apples

MIXED_ROWS = """id,task,prompt,image,target,shelf
a,,two red apples,,,top
b,fix,two apples,three.png,,
c,edit,remove it,three.png,"40,70",
d,check,four red apples,three.png,,
e,check,an apple,notes.png,,
"""


@pytest.fixture
def mixed_source(tmp_path):
    draw_apples(3).save(tmp_path / "three.png")
    (tmp_path / "notes.png").write_text("not an image")
    (tmp_path / "rows.csv").write_text(MIXED_ROWS)
    return tmp_path / "rows.csv"


def test_run_batch_runs_each_task_when_rows_are_mixed(mixed_source, output_directory):
    messages = []
    summary = run_batch(
        mixed_source, progress=messages.append, **create_batch_settings(output_directory)
    )
    result_rows = read_result_rows(output_directory)
    assert [(row["id"], row["task"], row["status"]) for row in result_rows] == [
        ("a", "generate", "met"),
        ("b", "fix", "met"),
        ("c", "edit", "met"),
        ("d", "check", "unmet"),
        ("e", "check", "error"),
    ]
    assert (summary.met, summary.unmet, summary.error, summary.stopped) == (3, 1, 1, None)
    assert result_rows[0]["extra"] == {"shelf": "top"} and result_rows[3]["faults"]
    for row in result_rows[:3]:
        assert len(ShapeDetector().detect(Image.open(output_directory / row["image"]), [])) == 2
    assert any("Line 6, error" in text and "not an image" in text for text in messages)


def test_run_batch_repeats_only_changed_rows(mixed_source, output_directory):
    def count_reused_rows(**overrides):
        return run_batch(
            mixed_source, **create_batch_settings(output_directory, **overrides)
        ).reused

    assert count_reused_rows() == 0
    original_results = (output_directory / "results.jsonl").read_bytes()
    assert count_reused_rows(timeout=5) == 5
    assert (output_directory / "results.jsonl").read_bytes() == original_results
    mixed_source.write_text("A title\n" + MIXED_ROWS.replace("four", "three"))
    assert count_reused_rows() == 4
    result_rows = read_result_rows(output_directory)
    assert (result_rows[3]["status"], result_rows[0]["line"]) == ("met", 3)
    draw_apples(2).save(mixed_source.with_name("three.png"))
    assert count_reused_rows() == 2 and read_result_rows(output_directory)[3]["status"] == "unmet"
    assert len(read_call_log(output_directory)) == 1
    assert count_reused_rows(rounds=0) == 0 and len(read_call_log(output_directory)) == 2


def test_run_batch_reuses_rows_when_the_batch_is_moved(
    mixed_source, output_directory, tmp_path_factory
):
    run_batch(mixed_source, **create_batch_settings(output_directory))
    moved_directory = shutil.move(
        mixed_source.parent, tmp_path_factory.mktemp("elsewhere") / "moved"
    )
    assert (
        run_batch(
            moved_directory / mixed_source.name, **create_batch_settings(moved_directory / "out")
        ).reused
        == 5
    )
    output_directory = moved_directory / "out"
    run_directory = output_directory / read_result_rows(output_directory)[1]["run_dir"]
    assert redraft.open_run(run_directory).image.exists()


def test_run_batch_adds_reproducible_samples_when_samples_increases(tmp_path, output_directory):
    source = tmp_path / "rows.txt"
    source.write_text("two red apples\n")
    run_batch(source, **create_batch_settings(output_directory))
    assert run_batch(source, samples=3, **create_batch_settings(output_directory)).reused == 1
    assert (
        len({image[-1] for image in read_result_images(output_directory)})
        == len(read_call_log(output_directory))
        == 3
    )
    single_run = redraft.generate(
        "two red apples",
        **create_batch_settings(
            output_directory, seed=read_result_rows(output_directory)[2]["seed"]
        ),
    )
    assert single_run.image.read_bytes() == read_result_images(output_directory)[2][-1]


def test_run_batch_ignores_model_directory_and_limit_columns(tmp_path, output_directory):
    source, messages = tmp_path / "rows.jsonl", []
    restricted_settings = {
        "generator": "other",
        "out": str(tmp_path / "other"),
        "max_paid_calls": 0,
    }
    source.write_text(json.dumps({"prompt": "two red apples", "rounds": 1} | restricted_settings))
    assert (
        run_batch(source, progress=messages.append, **create_batch_settings(output_directory)).met
        == 1
    )
    settings = redraft.open_run(
        output_directory / read_result_rows(output_directory)[0]["run_dir"]
    ).settings
    assert (settings["rounds"], settings["max_paid_calls"]) == (1, 20)
    assert len(read_call_log(output_directory)) == 1 and not (tmp_path / "other").exists()
    assert messages[0].endswith("generator, max_paid_calls, out")


def test_run_batch_enforces_the_budget_across_workers_and_invocations(tmp_path, output_directory):
    source = write_seeded_rows(tmp_path, 6)
    for _ in range(2):
        summary = run_batch(source, budget=3, **create_batch_settings(output_directory))
        assert "budget=3" in summary.stopped
        assert len(read_call_log(output_directory)) == summary.paid_calls == 3
    assert dry_run(source, **create_batch_settings(output_directory)).to_run == summary.pending > 0
    assert (
        run_batch(source, budget=6, **create_batch_settings(output_directory)).met
        == len(read_call_log(output_directory))
        == 6
    )


def test_reserve_call_returns_a_delay_when_the_rate_is_exceeded(tmp_path, monkeypatch):
    rate_ledger = ledger.Ledger(tmp_path, rate=30)
    delays = []
    for now in (1000, 1000.5, 1002, 1002):
        with monkeypatch.context() as patch:
            patch.setattr(ledger.time, "time", lambda now=now: now)
            delays.append(rate_ledger.reserve_call())
    assert delays == [0, 1.5, 0, 2] and rate_ledger.paid_call_count == 2


def test_record_result_excludes_reused_rows_and_model_loading_from_the_estimate():
    messages, now = [], [100]
    tracker = ProgressTracker(13, messages.append, clock=lambda: now[0])
    job = Job(RowRequest(line=1, prompt="a cat"))
    tracker.record_reuse(job)
    for _ in range(2):
        tracker.record_result(job, JobResult(status="met"))
        now[0] += 30
    assert messages[-1] == "[3/13, 0:05:00 left] Line 1, met: a cat"


def test_run_batch_prunes_runs_and_exports_met_images(mixed_source, output_directory):
    run_batch(mixed_source, keep="final", export=True, **create_batch_settings(output_directory))
    file_names = {
        path.name
        for path in (output_directory / read_result_rows(output_directory)[1]["run_dir"]).iterdir()
    }
    assert file_names == {"final.png", "changed.png", "preview.jpg", "run.json", "outcome.json"}
    split_directory = output_directory / "dataset" / "train"
    generated, fixed, edited = map(
        json.loads, (split_directory / "metadata.jsonl").read_text().splitlines()
    )
    assert generated["text"] == "two red apples" and fixed["edits"].startswith("delete")
    assert (edited["text"], edited["instruction"]) == ("", "remove it")
    assert edited["objects"]["bbox"] == [[102, 48, 45, 45], [186, 48, 45, 45]]
    assert Image.open(split_directory / edited["file_name"]).getpixel((124, 70))[0] > 150

    mixed_source.write_text("\n".join(MIXED_ROWS.splitlines()[:2]))
    run_batch(mixed_source, export=True, **create_batch_settings(output_directory))
    assert {path.name for path in split_directory.iterdir()} == {
        "metadata.jsonl",
        generated["file_name"],
    }


class PageParser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data.strip())


def test_write_reports_escapes_formulas_and_markup(tmp_path, output_directory, monkeypatch):
    monkeypatch.setattr(gallery, "ITEMS_PER_PAGE", 2)
    prompts = ["=1+1 apples", '<script>alert("apples")</script>', "@home apples"]
    source = tmp_path / "rows.jsonl"
    source.write_text("\n".join(json.dumps({"prompt": text, "id": text}) for text in prompts))
    run_batch(source, **create_batch_settings(output_directory, rounds=0))
    assert [row["prompt"] for row in read_result_rows(output_directory)] == prompts
    with (output_directory / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        summary_rows = list(csv.DictReader(file))
    assert [row["prompt"] for row in summary_rows] == [
        f"'{prompts[0]}",
        prompts[1],
        f"'{prompts[2]}",
    ]
    assert not any(cell.startswith(("=", "@")) for row in summary_rows for cell in row.values())
    page = PageParser(output_directory / "gallery.html")
    assert prompts[1] in page.text and "script" not in dict(page.tags)
    assert [
        (output_directory / attributes["src"]).exists()
        for tag, attributes in page.tags
        if tag == "img"
    ] == [True] * 2
    assert prompts[2] in PageParser(output_directory / "gallery-2.html").text


def test_run_batch_refuses_to_overwrite_its_source_or_a_running_batch(tmp_path, output_directory):
    source = write_seeded_rows(tmp_path, 1)
    with pytest.raises(InputError, match="would overwrite"):
        run_batch(
            shutil.copy(source, tmp_path / "summary.csv"),
            **create_batch_settings(output_directory) | {"out": tmp_path},
        )
    output_directory.mkdir()
    with FileLock(output_directory / LOCK_FILE), pytest.raises(InputError, match="Another batch"):
        run_batch(source, **create_batch_settings(output_directory))


def test_run_batch_writes_intermediate_reports(tmp_path, output_directory, monkeypatch):
    monkeypatch.setattr(api, "REPORT_INTERVAL", 0)
    status_snapshots = []

    def record_statuses(message):
        if message.startswith("[2/2"):
            status_snapshots.append([row["status"] for row in read_result_rows(output_directory)])

    run_batch(
        write_seeded_rows(tmp_path, 2),
        workers=1,
        progress=record_statuses,
        **create_batch_settings(output_directory),
    )
    assert status_snapshots == [["met", "pending"]]


def test_run_batch_forwards_only_model_loading_events(tmp_path, output_directory):
    class AnnouncingDetector(ShapeDetector):
        def detect(self, image, nouns):
            announce("Reading weights", "load")
            announce("Loading is not this event's kind")
            return super().detect(image, nouns)

    messages = []
    settings = create_batch_settings(output_directory, detector=AnnouncingDetector())
    run_batch(write_seeded_rows(tmp_path, 1), progress=messages.append, **settings)
    assert "Reading weights" in messages
    assert "Loading is not this event's kind" not in messages


def test_batch_command_returns_the_exit_code_of_each_status(
    tmp_path, output_directory, monkeypatch
):
    settings = create_batch_settings(output_directory)
    monkeypatch.setitem(PRESETS, "light", settings | {"chat": "none"})
    source = write_seeded_rows(tmp_path, 1)

    def invoke_batch(*options):
        arguments = [
            "batch",
            str(source),
            "--out",
            str(output_directory),
            "--preset",
            "light",
            *options,
        ]
        return CliRunner().invoke(app, arguments)

    assert json.loads(invoke_batch("--dry-run", "--json").stdout)["to_run"] == 1
    assert not output_directory.exists()
    stopped_result = invoke_batch("--budget", "0")
    assert stopped_result.exit_code == 2 and "same command again" in stopped_result.stderr
    met_result = invoke_batch("--json")
    assert met_result.exit_code == 0 and json.loads(met_result.stdout)["met"] == 1
    source.write_text(source.read_text() + "an apple,many\n")
    error_result = invoke_batch()
    assert error_result.exit_code == 1 and "Line 3, error" in error_result.stderr
    assert invoke_batch("--dry-run").exit_code == 1
