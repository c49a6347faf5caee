"""The contract of each role, over each of its backends. These tests do not measure quality."""

import numpy as np
import pytest

from redraft.backend_table import DISABLED, ROLE_SPECS
from redraft.interfaces.smoke_tests import SMOKE_TESTS
from redraft.scene.box import Box
from redraft.tools.hosted.endpoint import DEFAULT_MODELS
from redraft.tools.meter import get_step_cost
from redraft.tools.presets import PRESETS
from redraft.tools.roles import Drawing, EditRequest, Patch, Question, get_capabilities
from tests.support.plugin_backends import REWRITE
from tests.support.synthetic_images import compute_foreground_mask, draw_scene

AZURE_IMAGE_MODEL = f"azure:{DEFAULT_MODELS['generator']}"
BACKENDS = {
    "generator": ["plugin", "builtin", "tiny", "openai", AZURE_IMAGE_MODEL, "comfyui:generation"],
    "editor": [
        "lama:tiny",
        "instruction",
        "comfyui:inpainting",
        "plugin",
        "pixel",
        "latent",
        "builtin",
        "tiny",
        "openai",
        AZURE_IMAGE_MODEL,
    ],
    "detector": ["plugin"],
    "segmenter": ["plugin"],
    "scorer": ["plugin"],
    "ocr": ["plugin", "rapidocr"],
    "judge": ["plugin", "chat", "openai", "azure:deployment"],
    "chat": ["plugin", "openai", "azure:deployment"],
}
IMAGE = draw_scene(("apple", "red", 60, 50), size=(160, 96))
APPLE_BOX = Box.of(38, 28, 83, 73)


def parametrize_backends(role):
    cases = list(BACKENDS[role])
    if role in ("detector", "segmenter", "scorer", "judge"):
        cases.append(pytest.param(PRESETS["light"][role], marks=pytest.mark.models))
    return pytest.mark.parametrize("name", cases)


@pytest.fixture(autouse=True)
def azure_environment(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.root)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", server.key)


def assert_declares_calls(backend, server):
    capabilities = get_capabilities(backend)
    assert capabilities.paid == (get_step_cost().paid_calls > 0)
    assert capabilities.remote or not server.hits


@pytest.mark.parametrize("role", ROLE_SPECS)
def test_contract_cases_cover_every_named_backend(role):
    covered_names = {name.partition(":")[0] for name in BACKENDS[role]}
    assert ROLE_SPECS[role].named_backends.keys() - {DISABLED} <= covered_names


@parametrize_backends("generator")
def test_generate_returns_rgb_at_the_requested_size(create_backend, server, name):
    generator = create_backend("generator", name)
    drawing = Drawing("an apple", seed=1, size=(96, 64), steps=2)
    first_image, second_image = generator.generate(drawing), generator.generate(drawing)
    assert (first_image.mode, first_image.size) == ("RGB", (96, 64))
    assert first_image.tobytes() == second_image.tobytes()
    assert_declares_calls(generator, server)


@parametrize_backends("editor")
def test_blend_fills_the_mask_and_leaves_its_arguments_unchanged(create_backend, server, name):
    editor, mask = create_backend("editor", name), compute_foreground_mask(IMAGE)
    patch = Patch(IMAGE.copy(), mask.copy(), "an empty background", seed=1)
    output = editor.blend(patch)
    assert (output.mode, output.size) == ("RGB", IMAGE.size)
    assert (np.asarray(output)[mask] != np.asarray(IMAGE)[mask]).any()
    assert patch.image == IMAGE and (patch.holes == mask).all()
    assert_declares_calls(editor, server)


@pytest.mark.parametrize("name", ["instruction", "openai", AZURE_IMAGE_MODEL, "comfyui:editing"])
def test_edit_image_returns_rgb_and_leaves_its_argument_unchanged(create_backend, server, name):
    editor, request = create_backend("editor", name), EditRequest(IMAGE.copy(), "Add a pear.", 1)
    output = editor.edit_image(request)
    assert output.mode == "RGB" and output.width / output.height == pytest.approx(160 / 96, 0.03)
    assert request.image == IMAGE != output
    assert_declares_calls(editor, server)


@parametrize_backends("detector")
def test_detect_returns_pixel_boxes_and_probabilities(create_backend, name):
    # The wrapper would clip the boxes.
    detections = create_backend("detector", name).backend.detect(IMAGE, ["apple", "ball"])
    assert any(box.compute_iou(APPLE_BOX) > 0.5 for _, box, _ in detections)
    assert all(0 <= score <= 1 for _, _, score in detections)


@parametrize_backends("segmenter")
def test_segment_returns_one_boolean_mask_per_box(create_backend, name):
    segmenter = create_backend("segmenter", name).backend
    masks = segmenter.segment(IMAGE, [APPLE_BOX, Box.of(110, 10, 150, 50)])
    assert [(mask.shape, mask.dtype) for mask in masks] == [((96, 160), bool)] * 2
    assert masks[0][50, 60] and not masks[0][5, 5]
    assert segmenter.segment(IMAGE, []) == []


@parametrize_backends("scorer")
def test_score_texts_returns_one_logit_per_image_and_text(create_backend, name):
    scorer = create_backend("scorer", name)
    logits = scorer.score_texts([IMAGE, IMAGE.rotate(90)], ["a red circle", "a dog", "a bus"])
    assert logits.shape == (2, 3) and logits[0, 0] >= logits[0, 1]
    assert scorer.score_texts([IMAGE], []).shape == (1, 0)


@parametrize_backends("ocr")
def test_read_text_returns_no_lines_for_a_blank_image(create_backend, name):
    assert create_backend("ocr", name).read_text(draw_scene(size=(96, 96))) == []


@parametrize_backends("judge")
def test_ask_returns_one_probability_per_question(create_backend, server, name):
    judge = create_backend("judge", name, chat="openai")
    probabilities = judge.ask(IMAGE, [Question("a red circle", APPLE_BOX), Question("a dog")])
    assert len(probabilities) == 2 and 0 <= probabilities[1] <= probabilities[0] <= 1
    assert judge.ask(IMAGE, []) == []
    assert_declares_calls(judge, server)


@parametrize_backends("chat")
def test_chat_client_returns_a_parsed_response(create_backend, server, name, tmp_path):
    server.on_chat = REWRITE
    chat = create_backend("chat", name)
    assert REWRITE["feedback"] in SMOKE_TESTS["chat"](chat)
    assert len(list(tmp_path.glob("receipt-*.json"))) == 1
    assert_declares_calls(chat, server)
