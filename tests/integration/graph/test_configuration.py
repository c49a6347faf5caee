"""Where a run's settings come from, and what the run reports about them."""

import json
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

import redraft
from redraft.errors import InputError
from redraft.graph import build, graph, serializer
from redraft.tools.meter import observe_progress
from tests.support.interruption import get_only_run_directory, interrupt_at
from tests.support.openai_server import create_judge_handler, serve_openai
from tests.support.synthetic_images import draw_apples

THREAD = {"configurable": {"thread_id": "1"}}
DETECTOR_PATH = "tests.support.fake_backends:ShapeDetector"
CONFIG_FILE = Path("redraft.toml")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # Restores sys.path, which an import path extends.


def test_graph_reads_the_config_file_once_per_run(fake_settings):
    CONFIG_FILE.write_text("seed = 4")
    with observe_progress(lambda event: CONFIG_FILE.write_text("not toml")):
        result = graph.invoke({"prompt": "two apples"}, context=fake_settings)["result"]
    assert (result.status, result.settings["seed"]) == ("met", 4)
    assert result.config_file == "redraft.toml"
    with pytest.raises(InputError, match=r"Cannot read .*redraft\.toml"):
        graph.invoke({"prompt": "two apples"}, context=fake_settings)


def test_check_reports_the_config_file_and_hosted_roles(fake_settings, tmp_path, monkeypatch):
    CONFIG_FILE.write_text('judge = "openai"')
    events, settings = [], fake_settings | {"judge": None}
    with serve_openai(monkeypatch) as server:
        server.on_chat = create_judge_handler(lambda claim: "yes")
        with observe_progress(lambda event: events.append((event, server.hits))):
            result = redraft.check(draw_apples(1), "an apple on a beach", **settings)
    (file_event, _), (roles_event, request_count) = events[:2]
    assert (file_event.kind, roles_event.kind, request_count) == ("config", "config", 0)
    assert str(CONFIG_FILE.resolve()) in file_event.message and "judge" in roles_event.message
    assert (result.config_file, result.hosted_roles) == ("redraft.toml", ["judge"])
    report = result.report.read_text()
    assert "<dd>redraft.toml</dd>" in report and "<dd>judge</dd>" in report
    assert not any(bytes(tmp_path) in path.read_bytes() for path in result.run_dir.iterdir())


def test_generate_reports_no_configuration_when_it_has_none(fake_settings):
    events = []
    with observe_progress(events.append):
        result = redraft.generate("three apples", **fake_settings)
    assert [event.kind for event in events] == ["generate", "detect", "verify"]
    assert (result.config_file, result.hosted_roles) == (None, [])


def test_entry_points_reject_an_import_path_in_the_config_file(fake_settings):
    CONFIG_FILE.write_text(f'detector = "{DETECTOR_PATH}"')
    settings = fake_settings | {"detector": None}
    with pytest.raises(InputError, match=r"in redraft\.toml would import"):
        redraft.generate("two apples", **settings)
    with pytest.raises(InputError, match=r"in redraft\.toml would import"):
        graph.invoke({"prompt": "two apples"}, context=settings)
    assert redraft.generate("two apples", **settings | {"detector": DETECTOR_PATH}).status == "met"


def test_resume_rejects_a_stored_import_path_unless_it_is_passed_again(fake_settings):
    settings = fake_settings | {"detector": DETECTOR_PATH}
    with interrupt_at("edit"), pytest.raises(KeyboardInterrupt):
        redraft.generate("two apples", **settings)
    run_directory = get_only_run_directory(settings)
    stored_settings = json.loads((run_directory / "request.json").read_text())["settings"]
    assert stored_settings["detector"] == DETECTOR_PATH
    with pytest.raises(InputError, match="in the run directory would import"):
        redraft.resume(run_directory, **settings | {"detector": None})
    assert redraft.resume(run_directory, **settings).status == "met"


def test_graph_rejects_an_import_path_in_the_state_unless_the_context_has_it(fake_settings):
    compiled = build(**fake_settings).compile(checkpointer=InMemorySaver(serde=serializer()))
    context = {"detector": DETECTOR_PATH}
    compiled.invoke({"prompt": "two apples"}, THREAD, context=context, interrupt_before=["detect"])
    with pytest.raises(InputError, match="in the stored state would import"):
        compiled.invoke(None, THREAD)
    assert compiled.invoke(None, THREAD, context=context)["status"] == "met"
