"""Allocation failures are resumable, and unusual input gives a result or an InputError."""

import errno
import os
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from PIL import Image

import redraft
from redraft.errors import InputError, OutOfMemoryError, RecoverableError
from redraft.settings import Settings
from redraft.tools.hub_files import MAX_HUB_TIMEOUT
from redraft.tools.loading import report_model_loading, report_pretrained_loading
from redraft.tools.registry import create_backends
from tests.support.interruption import get_only_run_directory
from tests.support.synthetic_images import draw_apples

MEMORY_ERRORS = [
    MemoryError(),
    torch.OutOfMemoryError("CUDA"),
    RuntimeError("MPS backend out of memory"),
    RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"),
    OSError(errno.ENOMEM, "Cannot allocate memory"),
]


@pytest.mark.parametrize("error", MEMORY_ERRORS)
@pytest.mark.parametrize(
    ("role", "method"), [("detector", "detect"), ("segmenter", "segment"), ("judge", "ask")]
)
def test_resume_finishes_after_model_runs_out_of_memory(
    fake_settings, monkeypatch, role, method, error
):
    with monkeypatch.context() as patch:
        patch.setattr(fake_settings[role], method, Mock(side_effect=error))
        with pytest.raises(RecoverableError, match=r"Memory ran out.*redraft resume"):
            redraft.generate("two apples on a beach", **fake_settings)
    assert redraft.resume(get_only_run_directory(fake_settings), **fake_settings).status == "met"
    assert len(fake_settings["generator"].drawings) == 1


@pytest.mark.parametrize("role", ["generator", "editor"])
def test_resume_finishes_after_diffusion_model_runs_out_of_memory(fake_settings, role):
    generator = create_backends(Settings(generator="builtin")).generator
    changes = {"generator": {"generator": generator, "rounds": 0}, "editor": {"editor": "builtin"}}
    settings = fake_settings | changes[role] | {"steps": 2}
    fail = Mock(side_effect=torch.OutOfMemoryError("CUDA"))
    with (
        generator.model.denoiser.register_forward_pre_hook(fail),
        pytest.raises(RecoverableError, match=r"Memory ran out.*redraft resume"),
    ):
        redraft.generate("two apples", **settings)
    result = redraft.resume(get_only_run_directory(fake_settings), **settings)
    assert result.halt is None and result.cost.denoiser_passes > 0


def test_report_model_loading_raises_out_of_memory_error_when_mapping_weights_fails(tmp_path):
    with pytest.raises(OutOfMemoryError), report_model_loading("judge", str(tmp_path)):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")


def test_report_pretrained_loading_caps_hub_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 2**31)
    with report_pretrained_loading("judge", str(tmp_path)):
        assert constants.HF_HUB_ETAG_TIMEOUT == MAX_HUB_TIMEOUT


def create_strip(size):
    """Create a light gray image whose first quarter is red."""
    pixels = np.full((*size[::-1], 3), 230, np.uint8)
    pixels.reshape(-1, 3)[: pixels.size // 12] = (200, 30, 30)
    return Image.fromarray(pixels)


@pytest.mark.parametrize("size", [(1, 3000), (3000, 1), (1, 1), (2, 2), (9, 3000)])
def test_fix_raises_input_error_when_image_is_too_narrow(fake_settings, size):
    with pytest.raises(InputError, match=f"Cannot edit a {size[0]} x {size[1]} image"):
        redraft.fix(create_strip(size), "no boxes", **fake_settings)
    assert (
        Image.open(redraft.check(create_strip(size), "no boxes", **fake_settings).image).size
        == size
    )


@pytest.mark.parametrize("size", [(8, 8), (8, 800), (3000, 30)])
@pytest.mark.parametrize("prompt", ["no boxes", "a blue box"])
def test_fix_returns_image_of_same_size_at_size_limits(fake_settings, size, prompt):
    assert Image.open(redraft.fix(create_strip(size), prompt, **fake_settings).image).size == size


@pytest.mark.parametrize("function", ["mkdir", "open"])
@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_generate_raises_input_error_when_out_is_read_only(
    fake_settings, monkeypatch, function, code
):
    fake_settings["out"].mkdir()
    original = getattr(os, function)

    def deny_writing(path, *args, **kwargs):
        if Path(path).is_relative_to(fake_settings["out"]):
            raise OSError(code, os.strerror(code))
        return original(path, *args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="another `out`"):
        patch.setattr(os, function, deny_writing)
        redraft.generate("two apples", **fake_settings)
    assert not fake_settings["generator"].drawings


@pytest.mark.parametrize("text", ["a\udcff", "a\ud800", "a\0"])
@pytest.mark.parametrize("name", ["out", "negative_prompt", "trigger_words", "judge", "loras"])
def test_generate_raises_input_error_when_setting_is_invalid_text(fake_settings, name, text):
    with pytest.raises(InputError, match=f"Bad setting {name}") as caught:
        redraft.generate(
            "two apples", **fake_settings | {name: [text] if name == "loras" else text}
        )
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("name", ["caf\udce9.png", "a.\udce9", "a.пнг", "~nobody-here.png"])
def test_fix_reads_image_with_unusual_file_name(tmp_path, fake_settings, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    draw_apples(3).save(name, "PNG")
    result = redraft.fix(name, "two apples", **fake_settings)
    assert redraft.open_run(result.run_dir).status == "met"


def test_tool_returns_printable_error_when_file_name_has_surrogate(fake_settings):
    for image in ("a\ud800.png", "a\udce9.png"):
        reply = redraft.as_tool(**fake_settings).invoke({"prompt": "two apples", "image": image})
        assert reply.startswith("error:") and reply.isprintable()
    with pytest.raises(InputError, match="Cannot read"):
        redraft.fix("a\ud800.png", "two apples", **fake_settings)
