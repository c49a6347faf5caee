from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import redraft
from redraft.errors import AccessError, InputError, ModelError
from redraft.tools import lama
from redraft.tools.registry import BackendSet
from redraft.tools.roles import Patch
from tests.support.synthetic_images import draw_apples
from tests.support.tiny_lama import GRAPH, save_lama_model

BACKGROUND = (200, 120, 40)


@pytest.fixture
def model_path(tmp_path):
    return save_lama_model(tmp_path / "lama.onnx")


def create_patch(size=(96, 64), **changes):
    image = Image.new("RGB", size, BACKGROUND)
    image.paste("blue", (20, 10, 50, 30))
    return Patch(image, np.asarray(image)[..., 2] == 255, "", 0, **changes)


@pytest.mark.parametrize("prefix", ["", "lama:"])
@pytest.mark.parametrize("size", [(96, 64), (60, 1100)])
def test_blend_erases_the_mask(model_path, prefix, size):
    editor = BackendSet({"editor": f"{prefix}{model_path}"}).get_editor(True)
    output = editor.blend(create_patch(size, strength=0.6))
    assert output.getcolors() == [(size[0] * size[1], BACKGROUND)]


def test_blend_returns_the_input_for_a_seam_pass(model_path):
    patch = create_patch(strength=0.1)
    assert lama.LamaEditor(str(model_path)).blend(patch) == patch.image


def test_edit_removes_an_object_with_lama(model_path, fake_settings):
    settings = fake_settings | {"editor": f"lama:{model_path}"}
    assert redraft.edit(draw_apples(1), "remove the apple", **settings).status == "met"


def test_blend_downloads_the_default_model(model_path, monkeypatch):
    monkeypatch.setattr("redraft.tools.loading._model_cache", {})
    monkeypatch.setattr(lama, "is_cached_locally", lambda name: False)
    monkeypatch.setattr(lama, "find_model_file", Mock(side_effect=[OSError("Offline"), model_path]))
    assert lama.describe_source("editor", "lama") == "downloads 93 MB from opencv/inpainting_lama"
    with pytest.raises(AccessError, match=r"Offline\n.*lama:FILE\.onnx"):
        lama.LamaEditor("lama").blend(create_patch())
    assert lama.LamaEditor("lama").blend(create_patch()).getpixel((30, 20)) == BACKGROUND


@pytest.mark.parametrize(
    ("graph", "expected_message"),
    [
        (GRAPH.replace("mask", "holes"), "is not LaMa"),
        (GRAPH.replace("512", "256"), r"\(LaMa\) failed"),
        (GRAPH.replace("{255}", "{nan}"), "returned NaN"),
    ],
    ids=["input names", "input size", "NaN"],
)
def test_blend_raises_when_the_graph_is_not_lama(tmp_path, graph, expected_message):
    editor = lama.LamaEditor(str(save_lama_model(tmp_path / "other.onnx", graph)))
    with pytest.raises(ModelError, match=expected_message):
        editor.blend(create_patch())


def test_lama_editor_raises_when_the_file_is_missing_or_corrupt(tmp_path):
    with pytest.raises(InputError, match="no ONNX file"):
        lama.LamaEditor(str(path := tmp_path / "model.onnx"))
    path.write_text("<html>Sign in to download</html>")
    with pytest.raises(AccessError, match="as an ONNX model"):
        lama.LamaEditor(str(path)).require_editing_support()
