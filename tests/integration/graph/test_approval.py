"""Approval interrupts before edits and paid calls."""

import io

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from PIL import Image

import redraft
from redraft.errors import InputError, RecoverableError, StoppedError
from redraft.graph import build, serializer
from tests.support.fake_backends import ScriptedGenerator, ShapeDetector
from tests.support.openai_server import create_judge_handler, serve_openai
from tests.support.synthetic_images import draw_apples, draw_scene

THREAD = {"configurable": {"thread_id": "1"}}
LEFT_ID, MIDDLE_ID, RIGHT_ID = 32, 35, 38  # The ids of the three apples.


def detect_centers(result):
    return sorted(
        (detection.box.x, detection.box.y)
        for detection in ShapeDetector().detect(Image.open(result.image), [])
    )


def approximate_points(*points):
    return [pytest.approx(point, abs=2) for point in points]


def create_recording_approver(proposals, answer="accept"):
    return lambda proposal: proposals.append(proposal) or answer


def test_fix_proposes_the_plan_before_editing(fake_settings):
    proposals = []
    result = redraft.fix(
        draw_apples(3),
        "two apples",
        approve=create_recording_approver(proposals, False),
        **fake_settings,
    )
    [proposal] = proposals
    assert (proposal.kind, list(proposal.boxes.values()).count(None)) == ("edit", 1)
    assert Image.open(proposal.preview).size == (640, 640)
    assert (result.stop_reason, result.rounds, result.cost.segmenter_passes) == ("stopped", [], 0)


def test_fix_deletes_the_object_that_the_answer_selects(fake_settings):
    def delete_middle_apple(proposal):
        return {"boxes": {LEFT_ID: (18, 48, 63, 93), MIDDLE_ID: None, RIGHT_ID: (186, 48, 231, 93)}}

    result = redraft.fix(draw_apples(3), "two apples", approve=delete_middle_apple, **fake_settings)
    assert (result.status, detect_centers(result)) == (
        "met",
        approximate_points((40, 70), (208, 70)),
    )


def test_edit_verifies_against_the_answered_boxes(fake_settings):
    answer = redraft.Decision(boxes={LEFT_ID: (100, 150, 145, 195)})
    result = redraft.edit(
        draw_apples(1), "move the apple right", approve=lambda _: answer, **fake_settings
    )
    assert (result.status, detect_centers(result)) == ("met", approximate_points((122, 172)))


def test_generate_uses_the_answered_prompt_and_keeps_the_spec(fake_settings):
    generator = ScriptedGenerator(draw_scene(), draw_apples(2))
    answer = {"prompt": "a pair of fruit"}
    result = redraft.generate(
        "two apples", approve=lambda _: answer, **fake_settings | {"generator": generator}
    )
    assert [drawing.prompt for drawing in generator.drawings] == ["two apples", "a pair of fruit"]
    assert (result.status, result.spec.prompt) == ("met", "two apples")


def test_run_makes_no_paid_call_before_approval(fake_settings, monkeypatch):
    with serve_openai(monkeypatch) as server:
        server.on_image, server.on_chat = draw_apples(3), create_judge_handler(lambda claim: "yes")
        hosted_settings = fake_settings | {"generator": "openai", "judge": "openai", "size": 256}
        prompt = "three apples on a beach"
        with pytest.raises(StoppedError):
            redraft.generate(prompt, approve=lambda _: "stop", **hosted_settings)
        assert (
            redraft.check(draw_apples(3), prompt, approve=lambda _: "no", **hosted_settings).status
            != "met"
        )
        assert server.hits == 0

        proposals = []
        assert (
            redraft.generate(
                prompt, approve=create_recording_approver(proposals), **hosted_settings
            ).status
            == "met"
        )
        assert (
            redraft.check(
                draw_apples(3),
                prompt,
                approve=create_recording_approver(proposals),
                **hosted_settings,
            ).status
            == "met"
        )
        assert ([proposal.kind for proposal in proposals], server.hits) == (["draw", "pay"], 3)


def test_prompt_for_decision_repeats_after_an_invalid_answer(fake_settings, monkeypatch, capsys):
    input_lines = [
        "perhaps",
        "7 delete",
        f"{LEFT_ID} 1,2,3",
        f"{LEFT_ID} 100,150,145,195; {MIDDLE_ID} delete",
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(input_lines)))
    result = redraft.edit(draw_apples(2), "move the left apple down", approve=True, **fake_settings)
    assert detect_centers(result) == approximate_points((122, 172))
    captured = capsys.readouterr()
    assert "There is no #7" in captured.err and not captured.out


def test_generate_stays_resumable_when_there_is_no_terminal(fake_settings, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    with pytest.raises(RecoverableError, match=r"waits for approval.*redraft resume"):
        redraft.generate("two apples", approve=True, **fake_settings)
    [run_directory] = fake_settings["out"].iterdir()
    assert redraft.resume(run_directory, approve=lambda _: True, **fake_settings).status == "met"


def test_request_decision_raises_when_the_callback_answer_is_invalid(fake_settings):
    with pytest.raises(InputError, match="cannot be used"):
        redraft.generate("two apples", approve=lambda _: None, **fake_settings)


def test_graph_keeps_its_settings_across_an_interrupt(fake_settings, caplog):
    graph = build(**fake_settings).compile(checkpointer=InMemorySaver(serde=serializer()))
    paused = graph.invoke({"prompt": "two apples"}, THREAD, context={"approve": True, "seed": 7})
    assert paused["__interrupt__"][0].value["kind"] == "edit"
    repeated = graph.invoke(Command(resume={"boxes": {LEFT_ID: [900, 900, 950, 950]}}), THREAD)
    assert "outside the image bounds" in repeated["__interrupt__"][0].value["problem"]
    result = graph.invoke(Command(resume="accept"), THREAD)["result"]
    assert (result.status, result.settings["seed"], caplog.records) == ("met", 7, [])


@pytest.mark.parametrize("is_addressed_by_id", [False, True])
def test_graph_honors_stop_in_the_first_node_when_resumed_without_context(
    fake_settings, monkeypatch, is_addressed_by_id
):
    with serve_openai(monkeypatch) as server:
        builder = build(**fake_settings | {"chat": "openai"})
        graph = builder.compile(checkpointer=InMemorySaver(serde=serializer()))
        output = graph.invoke({"prompt": "drei rote Äpfel"}, THREAD, context={"approve": True})
        [pause] = output["__interrupt__"]
        with pytest.raises(StoppedError):
            graph.invoke(
                Command(resume={pause.id: "stop"} if is_addressed_by_id else "stop"), THREAD
            )
        assert server.hits == 0
