"""An interrupted run resumes from its last checkpoint."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import redraft
from redraft.errors import InputError, RecoverableError
from redraft.graph.checkpointing import open_checkpointer
from redraft.interfaces.runner import start_run
from redraft.settings import Settings
from redraft.tools.meter import intercept_nodes, intercept_payments
from tests.support.fake_backends import ScriptedGenerator
from tests.support.fake_cli import ENDLESS_SEED
from tests.support.interruption import get_only_run_directory, interrupt_at
from tests.support.openai_server import KEY, create_judge_handler, serve_openai
from tests.support.paths import REPOSITORY_ROOT
from tests.support.synthetic_images import compute_foreground_mask, draw_apples


@contextmanager
def expect_interrupt(kind):
    with interrupt_at(kind), pytest.raises(KeyboardInterrupt) as exception_info:
        yield exception_info


def has_same_pixels(first, second):
    return np.array_equal(Image.open(first.image), Image.open(second.image))


@pytest.mark.parametrize("kind", ["generate", "detect", "verify", "plan", "edit"])
def test_resume_generates_no_image_twice_when_the_run_has_moved(
    fake_settings, tmp_path, kind, caplog
):
    with expect_interrupt(kind) as exception_info:
        redraft.generate("two apples", seed=5, **fake_settings)
    assert (
        f"redraft resume {get_only_run_directory(fake_settings)}"
        in exception_info.value.__notes__[0]
    )
    moved_directory = shutil.move(
        get_only_run_directory(fake_settings), tmp_path / "moved_directory"
    )
    result = redraft.resume(moved_directory, **fake_settings)
    assert (result.status, result.run_dir, result.settings["seed"]) == ("met", moved_directory, 5)
    assert len(fake_settings["generator"].drawings) == 1
    assert not list(moved_directory.glob("*.sqlite*")) and not caplog.records
    assert redraft.resume(moved_directory) == result
    assert has_same_pixels(result, redraft.generate("two apples", seed=5, **fake_settings))


@pytest.mark.parametrize("node_index", range(9))
def test_resume_finishes_when_interrupted_before_any_node(fake_settings, node_index):
    node_indices = itertools.count()

    def interrupt_node():
        if next(node_indices) == node_index:
            raise KeyboardInterrupt

    with intercept_nodes(interrupt_node), pytest.raises(KeyboardInterrupt):
        redraft.generate("two apples", **fake_settings)
    result = redraft.resume(get_only_run_directory(fake_settings), **fake_settings)
    assert (result.status, len(fake_settings["generator"].drawings)) == ("met", 1)
    assert (result.cost.detector_passes, len(result.rounds)) == (2, 1)


@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_resume_finds_the_input_image_and_mask_when_the_run_has_moved(
    fake_settings, tmp_path, has_checkpoint
):
    mask = Image.fromarray(compute_foreground_mask(draw_apples(1)))
    with expect_interrupt("plan"):
        redraft.edit(draw_apples(3), "remove it", target=mask, **fake_settings)
    moved_directory = shutil.move(
        get_only_run_directory(fake_settings), tmp_path / "moved_directory"
    )
    if not has_checkpoint:
        (moved_directory / "checkpoints.sqlite").unlink()
    assert redraft.resume(moved_directory, **fake_settings).status == "met"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "disk is full"),
        (MemoryError(), "Memory ran out"),
        (RuntimeError("CUDA out of memory. Tried to allocate 2 GiB"), "Memory ran out"),
    ],
)
def test_generate_raises_recoverable_error_when_disk_or_memory_is_exhausted(
    fake_settings, error, cause
):
    with (
        interrupt_at("edit", error),
        pytest.raises(RecoverableError, match=f"{cause}.*redraft resume") as exception_info,
    ):
        redraft.generate("two apples", **fake_settings)
    assert (
        cause in exception_info.value.cause and "redraft resume" not in exception_info.value.cause
    )
    assert exception_info.value.run_directory == get_only_run_directory(fake_settings)
    assert redraft.resume(get_only_run_directory(fake_settings), **fake_settings).status == "met"
    assert len(fake_settings["generator"].drawings) == 1


def test_resume_names_the_cause_when_it_cannot_continue(fake_settings, tmp_path):
    with pytest.raises(InputError, match="no run to resume"):
        redraft.resume(tmp_path)
    with expect_interrupt("edit"):
        redraft.generate("two apples", **fake_settings)
    with pytest.raises(InputError, match="Pass again: generator, detector"):
        redraft.resume(get_only_run_directory(fake_settings))
    with (
        open_checkpointer(get_only_run_directory(fake_settings)),
        pytest.raises(RecoverableError, match="Another process"),
    ):
        redraft.resume(get_only_run_directory(fake_settings), **fake_settings)


def test_start_run_discards_an_earlier_run_in_the_same_directory(fake_settings, tmp_path):
    run_directory = tmp_path / "rows" / "1"
    with expect_interrupt("edit"):
        start_run("generate", "no apples", Settings(**fake_settings), run_directory=run_directory)
    settings = Settings(**fake_settings | {"generator": ScriptedGenerator(draw_apples(1))})
    result = start_run("generate", "one apple", settings, run_directory=run_directory)
    assert (result.run_dir, result.prompt, result.rounds) == (run_directory, "one apple", [])


def test_resume_repeats_no_completed_paid_call_when_interrupted_within_a_node(
    fake_settings, monkeypatch
):
    def interrupt_third_call():
        if server.hits == 2:
            raise KeyboardInterrupt

    with serve_openai(monkeypatch) as server:
        server.on_image = lambda request: request.images[0]
        hosted_settings = fake_settings | {"editor": "openai", "rounds": 1}
        with intercept_payments(interrupt_third_call), pytest.raises(KeyboardInterrupt):
            redraft.fix(draw_apples(1), "four apples", **hosted_settings)
        assert KEY.encode() not in b"".join(
            map(Path.read_bytes, get_only_run_directory(fake_settings).iterdir())
        )
        result = redraft.resume(get_only_run_directory(fake_settings), **hosted_settings)
        assert server.hits == result.cost.paid_calls == result.cost.image_calls == 3
    assert not list(result.run_dir.glob("receipt*"))


def test_resume_reuses_a_paid_response_when_its_node_was_interrupted(fake_settings, monkeypatch):
    with serve_openai(monkeypatch) as server:
        server.on_chat = create_judge_handler(lambda claim: "yes")
        hosted_settings = fake_settings | {"judge": "openai"}
        with expect_interrupt("verify"):
            redraft.check(draw_apples(1), "an apple on a beach", **hosted_settings)
        result = redraft.resume(get_only_run_directory(fake_settings), **hosted_settings)
        assert (result.status, result.cost.llm_calls, server.hits) == ("met", 1, 1)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_cli_resumes_after_a_signal(tmp_path, signal_number):
    program = [sys.executable, "-m", "tests.support.fake_cli"]
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)},
        "text": True,
    }
    arguments = ["generate", "a dog", "--preset", "light", "--seed", str(ENDLESS_SEED)]
    with subprocess.Popen([*program, *arguments], stderr=subprocess.PIPE, **options) as process:
        generation_lines = (line for line in process.stderr if line.startswith("Generating"))
        assert next(generation_lines) and next(generation_lines)
        process.send_signal(signal_number)
        stderr_tail = process.stderr.read()
    [run_directory] = (tmp_path / "redraft-runs").iterdir()
    if signal_number == signal.SIGINT:
        assert process.returncode == 130 and f"redraft resume {run_directory}" in stderr_tail
    arguments = ["resume", run_directory, "--seed", "1", "--json"]
    resumed_process = subprocess.run([*program, *arguments], capture_output=True, **options)
    assert (resumed_process.returncode, resumed_process.stderr.count("Generating")) == (1, 1)
    assert json.loads(resumed_process.stdout)["first"]["seed"] == ENDLESS_SEED
