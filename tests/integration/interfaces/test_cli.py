"""The command line, as a user runs it."""

import json
import subprocess
import sys

import pytest

from redraft.interfaces.cli import main
from redraft.tools.registry import BackendSet
from tests.support.synthetic_images import draw_apples


@pytest.fixture
def run_cli(fake_settings, tmp_path, monkeypatch, capsys):
    """A function that runs a command with fake backends, and returns (code, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(BackendSet, "get_name", lambda _, role: fake_settings.get(role, "none"))
    draw_apples(3).save("apples.png")

    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["redraft", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run_cli


def test_generate_prints_progress_and_a_table(run_cli):
    exit_code, stdout, stderr = run_cli("generate", "two apples, watercolor")
    assert exit_code == 0 and "Editing: delete apple" in stderr
    assert "Found two apples" in stdout and "not checked" in stdout and "final.png" in stdout


def test_main_prints_json_and_returns_the_exit_code_of_the_status(run_cli):
    exit_code, stdout, _ = run_cli("check", "apples.png", "two apples", "--json")
    assert (exit_code, json.loads(stdout)["status"]) == (1, "unmet")
    exit_code, stdout, _ = run_cli("fix", "apples.png", "two apples", "--json", "--rounds", "1")
    assert (exit_code, json.loads(stdout)["rounds"][0]["action"]) == (0, "edit")
    assert json.loads(run_cli("parse", "no cats", "--json")[1])["objects"][0]["at_most"] == 0


def test_check_uses_the_sidecar_prompt_when_none_is_given(run_cli, tmp_path):
    (tmp_path / "apples.txt").write_text("three apples")
    exit_code, stdout, _ = run_cli("check", "apples.png", "--json")
    assert (exit_code, json.loads(stdout)["prompt"]) == (0, "three apples")


def test_rank_prints_the_order_and_copies_the_best(run_cli, tmp_path):
    draw_apples(2).save("two.png")
    arguments = ["rank", "apples.png", "two.png", "--prompt", "two apples", "--top", "1"]
    exit_code, stdout, _ = run_cli(*arguments)
    assert exit_code == 0 and stdout.index("two.png") < stdout.index("apples.png")
    exit_code, stdout, stderr = run_cli(*arguments, "gone.png", "--copy-to", "best", "--json")
    output = json.loads(stdout)
    assert [row["source"] for row in output["results"]] == ["two.png", "apples.png"]
    assert (exit_code, output["failures"][0]["source"]) == (1, "gone.png") and "[3/3]" in stderr
    assert output["copies"] == [str(tmp_path / "best/two.png")]
    assert "use --prompt" in run_cli("rank", "two.png", "two apples")[2]


def test_main_prints_user_text_without_markup_or_escapes(run_cli):
    stderr = run_cli("check", "[bold]\x1b[2J.png", "an apple")[2]
    assert "[bold]" in stderr and "\x1b" not in stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["generate", ""], "The prompt is empty"),
        (["fix", "gone.png", "an apple"], "no image at gone.png"),
        (["generate", "an apple", "--rounds", "many"], "Bad setting rounds='many'"),
        (["generate", "an apple", "--round", "2"], "--rounds"),
        (["generate", "20 apples, 20 boxes, 20 cats, 20 dogs, 20 cows and 20 hats"], "at most 100"),
        (["edit", "apples.png", "remove it", "--target", "1,2,3"], "Bad target"),
    ],
)
def test_main_names_the_cause_without_a_traceback_when_input_is_invalid(run_cli, arguments, cause):
    exit_code, _, stderr = run_cli(*arguments)
    assert exit_code == 2 and cause in stderr and "Traceback" not in stderr


def test_help_imports_neither_torch_nor_langgraph():
    code = (
        "import sys, redraft; from redraft.interfaces.cli import app\n"
        "app(['generate', '--help'], standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules or 'langgraph' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0 and "--strategy" in process.stdout
