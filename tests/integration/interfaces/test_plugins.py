"""Backends selected by import path or entry point, and the sources that may name them."""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

import redraft
from redraft.backend_table import ROLES
from redraft.errors import InputError
from redraft.graph import build, serializer
from redraft.graph.served import build_served_graph
from redraft.interfaces.batch.api import dry_run, run_batch
from redraft.interfaces.diagnostics import run_diagnostics
from redraft.settings import Settings
from redraft.tools.plugins import find_entry_points
from tests.support.paths import REPOSITORY_ROOT
from tests.support.plugin_backends import IMPORT_PATHS
from tests.support.synthetic_images import draw_apples

THREAD = {"configurable": {"thread_id": "1"}}
MODULE = "local_plugin"
LOCAL_GENERATOR = f"{MODULE}:AppleGenerator"
PAID_GENERATOR = "tests.support.plugin_backends:PaidGenerator"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("redraft.tools.loading._model_cache", {})
    Path(f"{MODULE}.py").write_text("from tests.support.plugin_backends import AppleGenerator")
    yield
    sys.modules.pop(MODULE, None)
    find_entry_points.cache_clear()


@pytest.fixture
def other_settings(fake_settings):
    """Settings for every role but the generator."""
    return {name: value for name, value in fake_settings.items() if name != "generator"}


def test_console_script_runs_the_documented_example(tmp_path):
    page = (REPOSITORY_ROOT / "docs/backends.md").read_text()
    source, command = (
        re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1] for language in ("python", "sh")
    )
    Path("my_backends.py").write_text(source)
    program, *arguments = shlex.split(command)
    process = subprocess.run(
        [Path(sysconfig.get_path("scripts"), program), *arguments, "--json"],
        env=os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert len(json.loads(process.stdout)["rounds"]) == 1


def test_run_diagnostics_passes_with_a_plugin_in_every_role():
    results = run_diagnostics(Settings(**IMPORT_PATHS), paid=True)
    assert [result.status for result in results] == ["ok"] * len(ROLES)
    assert results[-1].source == f"imports {IMPORT_PATHS['chat']}, remote, paid"


def test_generate_accepts_an_entry_point_from_the_config_file(other_settings, tmp_path):
    distribution = Path("apples-1.0.dist-info")
    distribution.mkdir()
    (distribution / "METADATA").write_text("Name: apples\nVersion: 1.0")
    (distribution / "entry_points.txt").write_text(f"[redraft.backends]\napples={LOCAL_GENERATOR}")
    sys.path.append(str(tmp_path))
    find_entry_points.cache_clear()
    Path("redraft.toml").write_text('generator = "apples"')
    assert redraft.generate("two apples", **other_settings).status == "met"


def test_owner_arguments_accept_an_import_path(other_settings):
    settings, request = other_settings | {"generator": LOCAL_GENERATOR}, {"prompt": "two apples"}
    assert redraft.generate(**request, **settings).status == "met"
    assert build(**settings).compile().invoke(request)["status"] == "met"
    assert "met" in redraft.as_tool(**settings).invoke(request)
    # Studio sends back the owner's values.
    served = build_served_graph(**settings).compile()
    assert served.invoke(request, context={"generator": LOCAL_GENERATOR})["status"] == "met"


@pytest.mark.parametrize(
    "call",
    [
        lambda settings: redraft.generate("two apples", **settings),
        lambda settings: build(**settings).compile().invoke({"prompt": "two apples"}),
        lambda settings: build_served_graph(**settings),
        lambda settings: redraft.as_tool(**settings),
        lambda settings: dry_run("rows.txt", **settings),
    ],
)
def test_config_file_cannot_name_an_import_path(other_settings, call):
    Path("rows.txt").write_text("two apples")
    Path("redraft.toml").write_text(f'generator = "{LOCAL_GENERATOR}"')
    with pytest.raises(InputError, match=rf"{LOCAL_GENERATOR}.*redraft\.toml"):
        call(other_settings)
    assert MODULE not in sys.modules


def test_resume_requires_the_import_path_again(other_settings):
    def interrupt(message):
        if list(Path("runs").glob("*/round-*")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        redraft.generate(
            "two apples", generator=LOCAL_GENERATOR, progress=interrupt, **other_settings
        )
    [run_directory] = Path("runs").iterdir()
    del sys.modules[MODULE]
    with pytest.raises(InputError, match="Pass again: generator"):
        redraft.resume(run_directory, **other_settings)
    assert MODULE not in sys.modules
    result = redraft.resume(run_directory, generator=LOCAL_GENERATOR, **other_settings)
    assert result.status == "met"


@pytest.mark.parametrize("is_served", [False, True])
def test_stored_state_cannot_name_an_import_path(fake_settings, is_served):
    builder = (build_served_graph if is_served else build)(**fake_settings)
    graph = builder.compile(checkpointer=InMemorySaver(serde=serializer()))
    graph.invoke({"prompt": "two apples"}, THREAD, interrupt_before=["generate"])
    stored_settings = graph.get_state(THREAD).values["settings"]
    graph.update_state(THREAD, {"settings": stored_settings | {"generator": LOCAL_GENERATOR}})
    with pytest.raises((InputError, ValueError), match="would import code"):
        graph.invoke(None, THREAD)
    assert MODULE not in sys.modules


@pytest.mark.parametrize("role", ROLES)
def test_remote_caller_cannot_name_an_import_path_even_in_allow_models(fake_settings, role):
    graph = build_served_graph(allow_models=[LOCAL_GENERATOR], **fake_settings).compile()
    with pytest.raises(ValueError, match="would import code"):
        graph.invoke({"prompt": "two apples"}, context={role: LOCAL_GENERATOR})
    assert MODULE not in sys.modules


def test_batch_row_cannot_name_an_import_path(fake_settings):
    Path("rows.jsonl").write_text(
        json.dumps({"prompt": "two apples", "generator": LOCAL_GENERATOR})
    )
    assert run_batch("rows.jsonl", **fake_settings).met == 1
    assert MODULE not in sys.modules


def test_dry_run_counts_a_paid_plugin_and_applies_its_size_limits(other_settings):
    Path("rows.csv").write_text("prompt,size\ntwo apples,256\ntwo apples,1024\n")
    estimate = dry_run("rows.csv", generator=PAID_GENERATOR, **other_settings)
    assert (estimate.least_paid_calls, estimate.most_paid_calls) == (1, 20)
    assert ["256 to 512" in row.error for row in estimate.bad_rows] == [True]


def test_generate_refuses_a_size_outside_the_declared_limits(other_settings):
    with pytest.raises(InputError, match=r"size=128x256.*256 to 512"):
        redraft.generate("two apples", generator=PAID_GENERATOR, size="128x256", **other_settings)


def test_dry_run_refuses_an_outside_image_when_a_plugin_is_remote(fake_settings, tmp_path):
    draw_apples(3).save("private.png")
    Path("input").mkdir()
    Path("input/rows.csv").write_text(f"prompt,image\ntwo apples,{tmp_path / 'private.png'}\n")
    assert not dry_run("input/rows.csv", **fake_settings).bad_rows
    remote_settings = fake_settings | {"detector": "tests.support.plugin_backends:RemoteDetector"}
    assert len(dry_run("input/rows.csv", **remote_settings).bad_rows) == 1
