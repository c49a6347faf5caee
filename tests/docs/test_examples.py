"""Runs the examples in the manual, with fake backends."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from redraft import Result
from redraft.graph.policy import load_policy
from redraft.interfaces.cli import app
from redraft.settings import Settings
from redraft.tools import presets
from tests.support.doc_examples import DOCS_DIRECTORY, read_code_blocks
from tests.support.fake_cli import FAKE_BACKENDS
from tests.support.scripted_agent import ScriptedAgent
from tests.support.synthetic_images import draw_apples


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    """A working directory with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.PRESETS, "light", presets.PRESETS["light"] | FAKE_BACKENDS)
    Path("redraft.toml").write_text('preset = "light"')
    Path("photos").mkdir()
    for name in ("photo.png", "photos/three.png"):
        draw_apples(3).save(name)


@pytest.mark.parametrize("page", ["python", "ranking", "agents", "backends"])
def test_python_examples_end_met(example_directory, page):
    agent = ScriptedAgent(calls=[{"prompt": "two red apples"}])
    namespace, results = {"__name__": __name__, "model": agent}, []
    for example in read_code_blocks(page, "python"):
        exec(example, namespace)
        results += [value for value in namespace.values() if isinstance(value, Result)]
    unmet = [result for result in results if result.task != "check" and result.status != "met"]
    assert results and not unmet


def test_command_line_examples_exit_0(example_directory):
    [commands] = read_code_blocks("settings", "sh")
    for command in commands.splitlines():
        process = CliRunner().invoke(app, shlex.split(command)[1:])
        assert process.exit_code == 0, process.output
        if "--json" in command:
            assert json.loads(process.stdout)["status"] == "met"


@pytest.mark.parametrize("page", ["settings", "studio"])
def test_load_policy_accepts_the_toml_examples(example_directory, page):
    [example] = read_code_blocks(page, "toml")
    Path("redraft.toml").write_text(example)
    assert load_policy().resolve_readable_path("photos/three.png").is_absolute()


def test_settings_page_lists_every_setting_and_preset_model():
    text = (DOCS_DIRECTORY / "settings.md").read_text()
    names = [name for preset in presets.PRESETS.values() for name in preset.values()]
    names += [*Settings.model_fields, presets.SMALL_VISION_MODEL]
    assert [name for name in names if f"`{name}`" not in text] == []


def test_help_imports_no_heavy_library():
    program = """
import sys
from redraft.interfaces.cli import app
app(["--help"], standalone_mode=False)
sys.exit(" ".join({"torch", "langgraph", "langchain_core", "mcp"} & set(sys.modules)) or 0)
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert all(name in process.stdout for name in ("resume", "batch", "doctor", "mcp"))
