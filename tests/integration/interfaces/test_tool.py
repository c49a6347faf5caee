"""The LangChain tool and its access policy."""

import asyncio
import time
from threading import Event

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from PIL import Image

import redraft
from redraft.errors import InputError
from redraft.graph import serializer
from redraft.tools.meter import check_limits
from tests.support.chat import create_image_blocks, encode_base64
from tests.support.fake_backends import ScriptedGenerator, ShapeDetector
from tests.support.openai_server import serve_openai
from tests.support.scripted_agent import ScriptedAgent, create_tool_call
from tests.support.synthetic_images import compute_foreground_mask, draw_apples, draw_scene


class BlockingGenerator(ScriptedGenerator):
    """Generates one wrong image, then blocks until the run is stopped."""

    def __init__(self):
        super().__init__(draw_scene(("box", "red", 99, 99)))
        self.blocked_event = Event()

    def generate(self, drawing):
        while self.drawings:
            self.blocked_event.set()
            check_limits()
            time.sleep(0.01)
        return super().generate(drawing)


@pytest.fixture
def allowed_directory(tmp_path):
    (directory := tmp_path / "shared").mkdir()
    draw_apples(3).save(directory / "three.png")
    (tmp_path / "shared-not").mkdir()
    Image.fromarray(compute_foreground_mask(draw_apples(1))).save(
        tmp_path / "shared-not" / "private.png"
    )
    (directory / "link.png").symlink_to(tmp_path / "shared-not" / "private.png")
    return directory


def test_as_tool_returns_an_error_message_then_a_repaired_image_to_an_agent(fake_settings, caplog):
    model = ScriptedAgent(calls=[{"prompt": " "}, {"prompt": "two apples"}])
    saver = InMemorySaver(serde=serializer())
    agent = create_agent(model, [redraft.as_tool(**fake_settings)], checkpointer=saver)
    output = agent.invoke({"messages": "Two apples, please."}, {"configurable": {"thread_id": "1"}})
    error_message, result_message = [
        message for message in output["messages"] if message.type == "tool"
    ]
    assert error_message.status == "error" and "prompt is empty" in error_message.text
    result = result_message.artifact
    assert result_message.text.splitlines() == [
        "status: met (repairs: edit)",
        f"changed: {result.rounds[0].operations[0]}",
        f"image: {result.image}",
    ]
    assert len(ShapeDetector().detect(Image.open(result.image), [])) == 2
    assert set(saver.storage["1"]) == {""} and not caplog.records


def test_as_tool_reports_violations_and_ids_that_a_later_call_can_target(
    fake_settings, allowed_directory
):
    tool = redraft.as_tool(allow_folders=allowed_directory, show_image=True, **fake_settings)
    check_message = tool.invoke(
        create_tool_call(prompt="two apples", image=f"{allowed_directory}/three.png", task="check")
    )
    assert "unmet: " in check_message.text and "found: apple #35 at" in check_message.text
    assert check_message.content[1]["mime_type"] == "image/jpeg"
    result_path = str(check_message.artifact.image)
    edit_message = tool.invoke(
        create_tool_call(prompt="remove it", image=result_path, task="edit", target="#35")
    )
    assert edit_message.artifact.status == "met"


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ({"prompt": "remove the left apple", "task": "null", "target": "null"}, "delete apple #32"),
        ({"prompt": "remove it", "target": "[124, 70]", "rounds": "2"}, "delete apple #35"),
        ({"prompt": "remove it", "target": (124, 70), "seed": ""}, "delete apple #35"),
        ({"prompt": "remove it", "target": 38, "task": "Edit"}, "delete apple #38"),
        ({"prompt": "make #32 green"}, "to green apple at 18,48,63,93"),
        ({"prompt": "three apples", "image": ["three.png"]}, "status: met (repairs: none)"),
        ({"prompt": "how many apples are there?"}, "I found three apples"),
        ({"task": "list_objects", "image": "shot 9.41 AM.png"}, "found: red apple #32 at"),
        ({"prompt": "an apple", "image": '["three.png", "three.png"]'}, "2. images[1] "),
        ({"prompt": "an apple", "image": encode_base64(draw_apples(1))}, "status: met"),
        ({"prompt": "remove the bench", "image": ""}, "error: `prompt` is an edit instruction"),
        ({"prompt": "an apple", "image": "link.png"}, "error: link.png is outside"),
        ({"task": "rank", "image": None}, "error: task=rank takes 1 to 50"),
    ],
)
def test_as_tool_infers_the_task_and_accepts_client_argument_forms(
    fake_settings, allowed_directory, arguments, expected_text
):
    draw_apples(1).save(allowed_directory / "shot 9.41\u202fAM.png")
    tool = redraft.as_tool(allow_folders=allowed_directory, **fake_settings)
    assert expected_text in tool.invoke({"image": "three.png"} | arguments)


def test_as_tool_accepts_bytes_a_result_and_content_blocks(fake_settings):
    tool = redraft.as_tool(**fake_settings)
    result = tool.invoke(create_tool_call(prompt="three apples")).artifact
    for image in (result, result.image.read_bytes(), *create_image_blocks(draw_apples(3))):
        assert "I found three" in tool.invoke({"prompt": "how many apples?", "image": image})
    owner_result = redraft.generate("three apples", **fake_settings)
    assert "outside the allowed" in tool.invoke({"task": "check", "image": owner_result})


def test_as_tool_rejects_a_bare_name_that_two_allowed_directories_have(fake_settings, tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        draw_apples(1).save(tmp_path / name / "one.png")
    tool = redraft.as_tool(allow_folders=[tmp_path / "a", tmp_path / "b"], **fake_settings)
    assert "matches 2 files" in tool.invoke({"prompt": "an apple", "image": "one.png"})


def test_as_tool_describes_the_configured_generator_and_editor(fake_settings):
    limited = redraft.as_tool(**fake_settings | {"generator": "builtin"})
    assert "only these objects: apple, balloon" in limited.description
    assert "cannot add a new kind" in limited.description
    assert "--" not in limited.invoke({"prompt": "a dog"})
    hosted = redraft.as_tool(**fake_settings | {"generator": "openai", "editor": "openai"})
    assert "any subject" in hosted.description and "free-form" in hosted.description


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"image": "shared-not/private.png"}, "outside the allowed"),
        ({"image": "shared-not/absent.png"}, "outside the allowed"),
        ({"image": "shared/../shared-not/private.png"}, "outside the allowed"),
        ({"image": "shared/link.png"}, "outside the allowed"),
        ({"image": "shared/three.png", "task": "edit", "target": "shared/link.png"}, "outside"),
        ({"image": "shared/\0.png"}, "not a usable path"),
        ({"image": "shared"}, "no image at"),
        ({"rounds": 3}, "at most 2"),
        ({"rounds": -1}, "Bad setting"),
        ({"deadline": 61}, "at most 60"),
        ({"out": "elsewhere"}, "Bad arguments: out"),
        ({"generator": "openai"}, "Bad arguments: generator"),
        ({"max_paid_calls": 99}, "Bad arguments"),
    ],
)
def test_as_tool_returns_an_error_when_arguments_violate_the_policy(
    fake_settings, allowed_directory, monkeypatch, arguments, reason
):
    monkeypatch.chdir(allowed_directory.parent)
    tool = redraft.as_tool(allow_folders=["shared"], rounds=2, deadline=60, **fake_settings)
    message = tool.invoke(create_tool_call(prompt="remove it", **arguments))
    assert message.status == "error" and reason in message.text
    assert not fake_settings["out"].exists()


def test_as_tool_allows_no_directory_and_fetches_no_url_by_default(
    fake_settings, allowed_directory, monkeypatch
):
    monkeypatch.chdir(allowed_directory)
    tool = redraft.as_tool(**fake_settings)
    assert "outside the allowed" in tool.invoke({"prompt": "an apple", "image": "three.png"})
    with serve_openai(monkeypatch) as server:
        assert "not fetched" in tool.invoke({"prompt": "an apple", "image": f"{server.url}/a.png"})
        assert server.hits == 0
    with pytest.raises(InputError, match=r"No such .*nowhere"):
        redraft.as_tool(allow_folders=["nowhere"])


def test_as_tool_returns_the_best_image_at_the_deadline(fake_settings):
    tool = redraft.as_tool(**fake_settings | {"generator": BlockingGenerator()})
    result = tool.invoke(create_tool_call(prompt="two apples", deadline=3)).artifact
    assert (result.stop_reason, result.status, result.image.exists()) == ("budget", "unmet", True)


def test_as_tool_stops_the_run_and_keeps_the_image_when_cancelled(fake_settings):
    generator = BlockingGenerator()
    tool = redraft.as_tool(**fake_settings | {"generator": generator})

    async def cancel_call():
        task = asyncio.create_task(tool.ainvoke({"prompt": "two apples"}))
        await asyncio.to_thread(generator.blocked_event.wait, 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_call())
    [directory] = fake_settings["out"].iterdir()
    assert redraft.open_run(directory).stop_reason == "stopped"


def test_as_tool_enforces_the_deadline_when_backends_never_check_it(fake_settings):
    tool = redraft.as_tool(**fake_settings)
    result = tool.invoke(create_tool_call(prompt="two apples", deadline=1e-9)).artifact
    assert (result.stop_reason, result.status, result.rounds) == ("budget", "unmet", [])
