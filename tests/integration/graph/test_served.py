"""The served graph's restrictions on a caller's input, settings and state."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from redraft.errors import InputError
from redraft.graph import serializer
from redraft.graph.served import build_served_graph
from tests.support.synthetic_images import draw_apples

THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def served_graph(fake_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shared").mkdir()
    for name in ("shared/three.png", "private.png"):
        draw_apples(3).save(name)
    (tmp_path / "shared" / "link.png").symlink_to(tmp_path / "private.png")
    (tmp_path / "redraft.toml").write_text('allow_folders = "shared"\nallow_models = ["ink"]')
    return build_served_graph(**fake_settings).compile(
        checkpointer=InMemorySaver(serde=serializer())
    )


@pytest.mark.parametrize(
    "inputs",
    [
        {"image": "private.png"},
        {"image": "shared/link.png"},
        {"image": "shared/three.png", "task": "edit", "target": {"mask": "private.png"}},
    ],
)
def test_served_graph_rejects_files_outside_the_allowed_directories(served_graph, inputs):
    with pytest.raises(ValueError, match="outside the allowed"):
        served_graph.invoke({"prompt": "remove it"} | inputs, THREAD)


@pytest.mark.parametrize(
    ("context", "expected_message"),
    [
        ({"out": "elsewhere"}, "Only the owner"),
        ({"device": "cuda:1"}, "Only the owner"),
        ({"image_quality": "high"}, "Only the owner"),
        ({"rounds": 4}, "at most 3"),
        ({"candidate_count": 2}, "at most 1"),
        ({"max_paid_calls": 21}, "at most 20"),
        ({"generator": "shared"}, "Not an allowed model: shared"),
        ({"chat": "openai"}, "Not an allowed model: openai"),
        ({"preset": "openai"}, "Not an allowed model: openai"),
        ({"editor": {"not": "a name"}}, "Not an allowed model"),
        ({"loras": ["ink:0.5", "oil:0.5"]}, r"Not an allowed model: oil\."),
    ],
)
def test_served_graph_rejects_settings_beyond_the_policy(
    served_graph, fake_settings, context, expected_message
):
    with pytest.raises(ValueError, match=expected_message):
        served_graph.invoke({"prompt": "two apples"}, THREAD, context=context)
    assert not fake_settings["out"].exists()


def test_served_graph_reads_a_sidecar_only_inside_the_allowed_directories(served_graph, tmp_path):
    sidecar, inputs = tmp_path / "shared/three.txt", {"image": "shared/three.png", "task": "check"}
    sidecar.write_text("three apples")
    assert served_graph.invoke(inputs, THREAD)["result"].prompt == "three apples"
    sidecar.symlink_to(sidecar.rename(tmp_path / "private.txt"))
    with pytest.raises(ValueError, match="outside the allowed"):
        served_graph.invoke(inputs, THREAD)


def test_served_graph_counts_first_images_against_candidate_count_not_rounds(fake_settings):
    builder = build_served_graph(**fake_settings, candidate_count=2, rounds=0)
    graph = builder.compile(checkpointer=InMemorySaver(serde=serializer()))
    assert len(graph.invoke({"prompt": "two apples"}, THREAD)["result"].candidates) == 2
    plan = {"action": "first", "wording": {"prompt": "two apples"}}
    graph.update_state(THREAD, {"redraw": plan}, as_node="rewrite_prompt")
    with pytest.raises(ValueError, match="candidate_count=2"):
        graph.invoke(None, THREAD)


def test_served_graph_accepts_settings_within_the_policy(served_graph):
    context = {"rounds": 1, "judge": "none", "loras": ["ink:0.5"], "strategy": "sld", "seed": 3}
    assert served_graph.invoke({"prompt": "two apples"}, THREAD, context=context)["status"] == "met"


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"run_dir": "."}, "must be a run directory"),
        ({"pending": {"action": "first", "image": "../../private.png"}}, "Bad pending"),
        ({"settings": {"detector": "shared"}}, "Not an allowed model"),
        ({"settings": {"rounds": 20}}, "at most 3"),
        ({"cost": {"paid_calls": -100}}, "below zero"),
        ({"tried": [{"source": 0, "operations": []}] * 3}, "used its 3 rounds"),
    ],
)
def test_served_graph_rejects_an_invalid_state_edit(served_graph, values, expected_message):
    served_graph.invoke({"prompt": "two apples"}, THREAD, interrupt_before=["apply_latent_ops"])
    with pytest.raises((ValueError, InputError), match=expected_message):
        served_graph.update_state(THREAD, values)
        served_graph.invoke(None, THREAD)
