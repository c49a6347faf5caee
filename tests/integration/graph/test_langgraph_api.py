"""The graph through LangGraph's own API."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

import redraft
from redraft.errors import InputError
from redraft.graph import build, graph, serializer
from tests.support.synthetic_images import draw_apples

THREAD = {"configurable": {"thread_id": "1"}}


def compile_with_checkpointer(builder):
    return builder.compile(checkpointer=InMemorySaver(serde=serializer()))


def test_graph_has_the_documented_edges():
    edges = {(edge.source, edge.target) for edge in graph.get_graph().edges}
    targets = {
        "__start__": "read_message parse",
        "read_message": "parse __end__",
        "parse": "generate detect reply",
        "generate": "detect",
        "detect": "critique",
        "critique": "plan_boxes rewrite_prompt finish",
        "rewrite_prompt": "generate",
        "plan_boxes": "apply_latent_ops rewrite_prompt finish",
        "apply_latent_ops": "detect",
        "finish": "reply __end__",
        "reply": "__end__",
    }
    assert edges == {
        (source, target) for source, names in targets.items() for target in names.split()
    }


def test_graph_supports_ainvoke_batch_and_stream(fake_settings):
    two_apples, three_apples = {"prompt": "two apples"}, {"prompt": "three apples"}
    assert asyncio.run(graph.ainvoke(two_apples, context=fake_settings))["status"] == "met"
    outputs = graph.batch([two_apples, three_apples], context=fake_settings)
    assert [len(output["result"].rounds) for output in outputs] == [1, 0]
    events = list(
        graph.stream(three_apples, context=fake_settings, stream_mode=["updates", "custom"])
    )
    steps = [name for mode, chunk in events if mode == "updates" for name in chunk]
    assert steps == ["parse", "generate", "detect", "critique", "finish"]
    assert ("custom", {"message": "Generating: three apples"}) in events


def test_graph_context_overrides_the_config_file(fake_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "redraft.toml").write_text('seed = 4\nrounds = 1\nallow_folders = ["."]')
    settings = graph.invoke({"prompt": "two apples"}, context=fake_settings | {"rounds": 0})[
        "result"
    ].settings
    assert (settings["seed"], settings["rounds"]) == (4, 0)


def test_graph_resets_the_thread_state_after_a_rejected_request(fake_settings, tmp_path):
    compiled = compile_with_checkpointer(build(**fake_settings))
    draw_apples(4).save(tmp_path / "four.png")
    compiled.invoke({"prompt": "two apples", "image": tmp_path / "four.png"}, THREAD)
    with pytest.raises(InputError, match="no image"):
        compiled.invoke({"prompt": "a box", "image": "missing.png", "task": "check"}, THREAD)
    result = compiled.invoke({"prompt": "three apples"}, THREAD)["result"]
    assert (result.task, result.rounds, len(result.routes)) == ("generate", [], 1)
    assert result.cost.detector_passes == 1


def test_graph_fork_keeps_the_original_files_from_any_checkpoint(fake_settings):
    compiled = compile_with_checkpointer(build(**fake_settings))
    original = compiled.invoke({"prompt": "two apples"}, THREAD)["result"]
    files = {path: path.read_bytes() for path in original.run_dir.iterdir()}
    for step in [step for step in compiled.get_state_history(THREAD) if step.next]:
        fork = compiled.invoke(None, step.config, context={"rounds": 0})["result"]
        assert fork.run_dir != original.run_dir
        assert redraft.open_run(fork.run_dir) == fork and fork.report.exists()
    assert (fork.status, original.status) == ("unmet", "met")
    assert {path: path.read_bytes() for path in files} == files


def test_graph_requires_model_objects_again_after_an_interrupt(fake_settings):
    compiled = compile_with_checkpointer(build())
    compiled.invoke({"prompt": "two apples"}, THREAD, context=fake_settings | {"approve": True})
    with pytest.raises(InputError, match="Pass again: generator"):
        compiled.invoke(Command(resume="accept"), THREAD)


@dataclass
class ParentContext:
    rounds: str = "the parent's own field"


class ParentState(TypedDict):
    prompt: str
    best_image: str
    status: str


def test_graph_runs_as_a_subgraph_when_the_parent_has_its_own_context(fake_settings, caplog):
    child = build(**fake_settings, approve=True).compile()
    parent = compile_with_checkpointer(
        StateGraph(ParentState, ParentContext).add_node("art", child).add_edge(START, "art")
    )
    paused = parent.invoke({"prompt": "two apples"}, THREAD, context=ParentContext())
    assert paused["__interrupt__"][0].value["kind"] == "edit"
    output = parent.invoke(Command(resume="accept"), THREAD, context=ParentContext())
    assert (output["status"], set(output)) == ("met", {"prompt", "best_image", "status"})
    assert len(fake_settings["generator"].drawings) == 1 and not caplog.records


def test_generate_gives_identical_files_when_runs_are_concurrent(fake_settings):
    def generate_image_bytes(count):
        return redraft.generate(f"{count} apples", seed=count, **fake_settings).image.read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(generate_image_bytes, range(8))) == list(
            map(generate_image_bytes, range(8))
        )
