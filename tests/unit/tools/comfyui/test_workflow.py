import json

import pytest

from redraft.errors import InputError
from redraft.tools.comfyui.backends import create_editor, create_generator
from redraft.tools.comfyui.workflow import load_workflow
from tests.support.comfyui_server import (
    EDITING,
    GENERATION,
    INPAINTING,
    create_node,
    create_sampler,
    save_workflow,
)

REFINER = GENERATION | {
    "20": create_sampler(["21", 0], ["6", 0], ["3", 0]),
    "21": create_node(
        "CLIPTextEncodeSDXL", text_g="a bottle", text_l="a bottle", width=9, height=9
    ),
}
TWO_PROMPTS = REFINER | {"21": create_node("CLIPTextEncode", text="sharp details")}
GUIDER = GENERATION | {
    "3": create_node("SamplerCustomAdvanced", guider=["20", 0], latent_image=["5", 0]),
    "20": create_node("BasicGuider", conditioning=["7", 0]),
}


@pytest.mark.parametrize(
    ("graph", "expected_prompts", "expected_negatives"),
    [
        (GENERATION, {("7", "text")}, {("6", "text")}),
        ({"prompt": GENERATION, "client_id": "a"}, {("7", "text")}, {("6", "text")}),
        (INPAINTING, {("7", "text")}, {("6", "text")}),
        (EDITING, {("7", "text")}, set()),
        (GUIDER, {("7", "text")}, set()),
        (REFINER, {("7", "text"), ("21", "text_g"), ("21", "text_l")}, {("6", "text")}),
        (
            TWO_PROMPTS | {"30": create_node("PrimitiveString", "Redraft:Prompt", value="a")},
            {("30", "value")},
            {("6", "text")},
        ),
        (
            {"1": create_node("AllInOne", prompt="a", negative_prompt="b")},
            {("1", "prompt")},
            {("1", "negative_prompt")},
        ),
    ],
)
def test_find_prompt_inputs_separates_positive_from_negative(
    tmp_path, graph, expected_prompts, expected_negatives
):
    save_workflow(tmp_path, graph)
    workflow = load_workflow(tmp_path / "workflow.json")
    assert set(workflow.find_prompt_inputs()) == expected_prompts
    assert set(workflow.find_negative_inputs()) == expected_negatives


def test_find_size_nodes_includes_only_nodes_with_the_latent_size(tmp_path):
    scheduler = create_node("Flux2Scheduler", width=256, height=256)
    save_workflow(tmp_path, REFINER | {"30": scheduler})
    assert load_workflow(tmp_path / "workflow.json").find_size_nodes() == ["5", "30"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load_workflow_preserves_the_graph(tmp_path, encoding):
    graph = GENERATION | {"30": create_node("Note", text="café", size=[1, 2]) | {"mode": 0}}
    (path := tmp_path / "a.json").write_text(json.dumps(graph, ensure_ascii=False), encoding)
    assert load_workflow(path).create_prompt({}) == graph


@pytest.mark.parametrize(
    ("graph", "expected_message"),
    [
        ({"nodes": [], "links": []}, r"UI format.*Export \(API\)"),
        ([], "not in API format"),
        ({"3": {"inputs": {}}}, "3.class_type: Field required"),
        ({}, "no positive text node"),
        (TWO_PROMPTS, r"several positive text nodes \(21, 7\).*redraft:prompt"),
        (GENERATION | {"8": create_node("VAEDecode", samples=["99", 0])}, "missing node '99'"),
        (GENERATION | {"8": create_node("VAEDecode", samples=["9", 0])}, "cycle"),
    ],
)
def test_create_generator_raises_when_the_workflow_is_invalid(tmp_path, graph, expected_message):
    with pytest.raises(InputError, match=expected_message):
        create_generator(save_workflow(tmp_path, graph), 30)


@pytest.mark.parametrize("content", [b"", b"{", b"\x89PNG", b"[" * 100_000, b"[NaN]"], ids=len)
def test_load_workflow_raises_when_the_file_is_not_json(tmp_path, content):
    (path := tmp_path / "a.json").write_bytes(content)
    with pytest.raises(InputError, match="as JSON"):
        load_workflow(path)


@pytest.mark.parametrize("name", ["comfyui", "comfyui:", "comfyui:missing.json"])
def test_create_generator_raises_when_the_file_is_missing(name):
    with pytest.raises(InputError, match="no workflow file"):
        create_generator(name, 30)


@pytest.mark.parametrize(
    ("graph", "expected_message"),
    [(GENERATION, "no LoadImage"), (EDITING | {"30": EDITING["11"]}, "several LoadImage")],
)
def test_create_editor_raises_unless_one_node_loads_an_image(tmp_path, graph, expected_message):
    with pytest.raises(InputError, match=f"{expected_message}.*redraft:image"):
        create_editor(save_workflow(tmp_path, graph), 30)
