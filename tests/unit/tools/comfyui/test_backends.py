"""The ComfyUI backends and their client, against a loopback server."""

from functools import partial
from threading import Event

import numpy as np
import pytest
from PIL import Image

import redraft
from redraft.errors import AccessError, BudgetError, InputError, ModelError, StoppedError
from redraft.graph.policy import AccessPolicy
from redraft.interfaces.batch.model_ids import ModelIdentifier
from redraft.interfaces.diagnostics import run_diagnostics
from redraft.settings import Settings
from redraft.tools.comfyui.backends import create_editor, create_generator
from redraft.tools.meter import UsageTracker, track_usage, watch_cancellation
from redraft.tools.roles import Drawing, EditRequest, Patch
from tests.support.comfyui_server import EDITING, GENERATION, INPAINTING, save_workflow
from tests.support.synthetic_images import draw_apples

DRAWING = Drawing("a cat", 1)
MISSING_MODEL = {
    "4": {
        "class_type": "CheckpointLoaderSimple",
        "errors": [{"message": "Value not in list", "details": "ckpt_name: 'model.safetensors'"}],
    }
}


@pytest.fixture
def backend_name(tmp_path):
    return save_workflow(tmp_path, GENERATION)


@pytest.fixture
def generator(backend_name):
    return create_generator(backend_name, 30)


def test_generate_sets_the_inputs_and_returns_the_saved_image(server, generator):
    image = generator.generate(Drawing('a "cat"', 2**64 + 5, "dog", (96, 64), 4, 1.5))
    generator.generate(DRAWING)
    first, second = (
        {key: node["inputs"] for key, node in graph.items()} for graph in server.prompts
    )
    assert (first["7"]["text"], first["6"]["text"]) == ('a "cat"', "watermark, dog")
    assert [first["3"][name] for name in ("seed", "steps", "cfg")] == [5, 4, 1.5]
    assert first["5"] == {"width": 96, "height": 64, "batch_size": 1}
    assert (second["6"]["text"], second["3"]["steps"], second["5"]["width"]) == (
        "watermark",
        20,
        256,
    )
    assert (image.getcolors(), image.info) == ([(96 * 64, (0, 128, 128))], {})


def test_edit_image_uploads_the_image_without_metadata(server, tmp_path):
    image = Image.new("RGB", (400, 100), "red")
    image.info["exif"] = b"Exif\0\0home address"
    editor = create_editor(save_workflow(tmp_path, EDITING), 30)
    output = editor.edit_image(EditRequest(image, "Add a cat.", 3))
    [prompt] = server.prompts
    upload = server.get_input_image(prompt)
    assert (upload.tobytes(), upload.info) == (image.tobytes(), {})
    assert (prompt["7"]["inputs"]["text"], output.size) == ("Add a cat.", image.size)
    assert prompt["5"]["inputs"] == {"width": 512, "height": 128, "batch_size": 1}


def test_blend_uploads_the_mask_as_transparency(server, tmp_path):
    editor = create_editor(save_workflow(tmp_path, INPAINTING), 30)
    image, mask = Image.new("RGB", (64, 64), "red"), np.tri(64, dtype=bool)
    assert editor.blend(Patch(image, mask, "a cat", 0, strength=0.1)) == image
    editor.blend(Patch(image, mask, "a cat", 0))
    [prompt] = server.prompts
    assert np.array_equal(np.asarray(server.get_input_image(prompt))[..., 3] == 0, mask)


def test_generate_polls_until_the_job_finishes(server, generator):
    steps = iter([lambda: None, lambda: server.complete_job(server.pending_ids.pop())])
    server.on_job, server.on_poll = server.pending_ids.append, lambda: next(steps)()
    assert generator.generate(DRAWING).size == (256, 256)


@pytest.mark.parametrize(
    ("route", "reply", "expected_type", "expected_message"),
    [
        (
            "POST /prompt",
            (400, {"error": {"message": "Failed validation"}, "node_errors": MISSING_MODEL}),
            AccessError,
            r"Failed validation; node 4 \(CheckpointLoaderSimple\).*model\.safetensors",
        ),
        (
            "POST /prompt",
            (200, {"prompt_id": "a", "node_errors": MISSING_MODEL}),
            AccessError,
            "Value not in list",
        ),
        ("POST /prompt", (200, b"<html>"), AccessError, "not ComfyUI's JSON"),
        ("POST /prompt", (401, b""), AccessError, "/prompt with HTTP 401"),
        ("POST /upload/image", (413, b""), ModelError, "/upload/image with HTTP 413"),
        ("GET /history/job-1", (200, {}), ModelError, "lost the job"),
        ("GET /history/job-1", (200, {"job-1": {"outputs": {}}}), ModelError, "Add a SaveImage"),
        ("GET /view", (200, b"text"), ModelError, "unreadable image"),
    ],
)
def test_edit_image_names_a_bad_response(
    server, tmp_path, route, reply, expected_type, expected_message
):
    server.overrides[route] = reply
    editor = create_editor(save_workflow(tmp_path, EDITING), 30)
    with pytest.raises(ModelError, match=expected_message) as raised:
        editor.edit_image(EditRequest(Image.new("RGB", (8, 8)), "Add a cat.", 0))
    assert raised.type is expected_type


@pytest.mark.parametrize(
    ("message", "expected_message"),
    [
        (["execution_interrupted", {}], "was interrupted"),
        (
            [
                "execution_error",
                {"node_id": "3", "node_type": "KSampler", "exception_message": "No\x1bmemory"},
            ],
            r"node 3 \(KSampler\).*No memory",
        ),
    ],
)
def test_generate_names_an_execution_failure(server, generator, message, expected_message):
    server.on_job = partial(server.fail_job, message)
    with pytest.raises(ModelError, match=expected_message):
        generator.generate(DRAWING)


def test_generate_raises_access_error_when_the_server_is_down(server, generator, monkeypatch):
    monkeypatch.setenv("COMFYUI_URL", f"http://user:secret@127.0.0.1:{server.server_port}")
    server.shutdown()
    server.server_close()
    with pytest.raises(AccessError, match=r"ComfyUI at 127\.0\.0\.1:\d+ is unreachable"):
        generator.generate(DRAWING)


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("error_type", [ModelError, BudgetError, StoppedError])
def test_generate_cancels_only_its_own_job(server, backend_name, error_type, is_running):
    event, tracker = Event(), UsageTracker()
    (server.pending_ids if is_running else server.running_ids).append("other")
    server.on_job = (server.running_ids if is_running else server.pending_ids).append
    server.on_poll = {
        ModelError: lambda: None,
        BudgetError: partial(setattr, tracker, "seconds_left", 0),
        StoppedError: event.set,
    }[error_type]
    generator = create_generator(backend_name, 0.5 if error_type is ModelError else 30)
    with track_usage(tracker), watch_cancellation(event), pytest.raises(error_type):
        generator.generate(DRAWING)
    assert server.interrupted_ids == ["job-1"] * is_running
    assert server.pending_ids == ["other"] * is_running


def test_generate_runs_the_graph_without_paid_calls(server, backend_name, fake_settings):
    server.create_image = lambda prompt: draw_apples(3)
    result = redraft.generate("three red apples", **fake_settings | {"generator": backend_name})
    assert (result.status, result.hosted_roles) == ("met", ["generator"])
    assert (result.cost.image_calls, result.cost.paid_calls) == (1, 0)


def test_run_diagnostics_describes_the_workflow(server, backend_name, fake_settings):
    settings = Settings(**fake_settings | {"generator": backend_name, "editor": backend_name})
    generator, editor, *_ = run_diagnostics(settings, paid=False)
    assert f"workflow.json on ComfyUI at 127.0.0.1:{server.server_port}" in generator.source
    assert (generator.status, editor.status) == ("ok", "failed")
    assert "no LoadImage" in editor.detail


@pytest.mark.parametrize("role", ["generator", "editor"])
def test_check_settings_refuses_a_workflow_from_a_caller(backend_name, tmp_path, role):
    policy = AccessPolicy(Settings(preset="light", out=tmp_path), (tmp_path,), frozenset())
    with pytest.raises(InputError, match="Not an allowed model"):
        policy.check_settings(policy.settings.model_copy(update={role: backend_name}))


def test_identify_models_changes_with_the_workflow_content(backend_name, tmp_path):
    identify_models = partial(
        ModelIdentifier().identify_models, Settings(preset="light", generator=backend_name)
    )
    model_ids = identify_models()
    save_workflow(tmp_path, GENERATION)
    assert identify_models() == model_ids
    save_workflow(tmp_path, EDITING)
    assert identify_models()["generator"] != model_ids["generator"]


def test_edit_pastes_back_the_output_of_the_workflow(server, tmp_path, fake_settings):
    def erase_left_apple(prompt):
        image = server.get_input_image(prompt).copy()
        image.paste(image.getpixel((0, 0)), (0, 0, image.width // 3, image.height))
        return image

    server.create_image = erase_left_apple
    settings = fake_settings | {"editor": save_workflow(tmp_path, EDITING)}
    result = redraft.edit(draw_apples(3), "remove the left apple", **settings)
    assert (result.status, len(server.prompts)) == ("met", 1)
    assert "apple" in server.prompts[0]["7"]["inputs"]["text"]
