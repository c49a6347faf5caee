"""Chat turns on the plain and the served graph."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from PIL import Image

from redraft.errors import InputError
from redraft.graph import build, serializer
from redraft.graph.checkpointing import open_checkpointer
from redraft.graph.served import build_served_graph
from tests.support.chat import ChatThread, create_chat_input, create_image_blocks, read_pixels
from tests.support.fake_backends import ScriptedGenerator
from tests.support.paths import REPOSITORY_ROOT
from tests.support.synthetic_images import draw_apples, draw_scene

SCENE = draw_scene(("apple", "red", 50, 70), ("apple", "red", 130, 70), ("box", "blue", 200, 180))
FIRST_PROCESS_SOURCE = """
import sys
from pathlib import Path
from redraft.graph import build
from redraft.graph.checkpointing import open_checkpointer
from tests.support.chat import ChatThread
from tests.support.fake_backends import create_fake_settings
from tests.support.synthetic_images import draw_apples

directory = Path(sys.argv[1])
with open_checkpointer(directory) as checkpointer:
    graph = build(**create_fake_settings(directory / "runs")).compile(checkpointer=checkpointer)
    ChatThread(graph).send_message("remove the left apple", draw_apples(3))
"""


def create_thread(builder, **options):
    return ChatThread(builder.compile(checkpointer=InMemorySaver(serde=serializer())), **options)


@pytest.fixture
def thread(fake_settings):
    return create_thread(build(**fake_settings))


@pytest.fixture
def served_thread(fake_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return create_thread(build_served_graph(**fake_settings))


def test_graph_chains_edits_and_undoes_them_exactly(thread, caplog):
    assert thread.send_message("remove the box", SCENE) == "Removed box #78."
    first_pixels, first_result = thread.pixels, thread.output["result"]
    assert thread.send_message("make the left apple green") == "Made apple #32 green."
    result = thread.output["result"]
    is_unchanged = ~np.asarray(Image.open(result.changed))
    before, after = (np.asarray(Image.open(each.image)) for each in (first_result, result))
    assert (before[is_unchanged] == after[is_unchanged]).all() and (before != after).any()
    assert thread.send_message("how many green apples are there?").startswith("I found one green")
    assert thread.send_message("undo").startswith('Undid "make the left apple green"')
    assert (thread.pixels, thread.output["result"]) == (first_pixels, first_result)
    thread.send_message("undo")
    assert thread.pixels == SCENE.tobytes()
    assert thread.send_message("undo") == "There is nothing to undo."
    assert len(thread.output["messages"]) == 12 and not caplog.records


def test_graph_reports_when_an_edit_overrides_an_earlier_requirement(thread, fake_settings):
    assert thread.send_message("two red apples") == "Generated an image that matches."
    reply = thread.send_message("make the left apple green")
    assert 'overrides your earlier "two red apples"' in reply
    assert "overrides" not in thread.send_message("move it down a little")
    assert 'overrides your earlier "make the left apple green"' in thread.send_message("fix it")
    assert len(fake_settings["generator"].drawings) == 1


def test_graph_reports_a_requirement_that_an_earlier_turn_left_unmet(thread):
    thread.context = {"rounds": 0}
    assert "Still unmet: two apples." in thread.send_message("two apples")
    thread.context = None
    assert "Still unmet from your prompt: two apples" in thread.send_message("make #32 green")
    assert "unmet" not in thread.send_message("remove #32")


def test_graph_keeps_an_object_id_after_a_move(thread):
    assert thread.send_message("move #32 to the bottom left", SCENE) == "Moved apple #32."
    assert "red apple #32" in thread.send_message("what objects are there?")
    assert thread.send_message("remove #32").startswith("Removed apple #32.")


@pytest.mark.parametrize("answer", ["#35", "130,70", "the right one"])
def test_graph_completes_an_ambiguous_instruction_with_the_next_message(thread, answer):
    assert "There are 2 apples" in thread.send_message("remove the apple", SCENE)
    assert thread.pixels == SCENE.tobytes()
    assert thread.send_message(answer) == "Removed apple #35."
    thread.send_message("undo")
    assert thread.send_message("undo") == "There is nothing to undo."


def test_graph_retries_from_the_same_source_with_a_new_seed(fake_settings):
    generator = ScriptedGenerator(draw_apples(2), draw_apples(2, "green"))
    thread = create_thread(build(**fake_settings | {"generator": generator}), context={"seed": 5})
    for text in ("two apples", "try again"):
        thread.send_message(text)
    assert [drawing.seed for drawing in generator.drawings] == [5, 6]
    assert thread.pixels == draw_apples(2, "green").tobytes()
    thread.send_message("make the left apple blue")
    assert thread.send_message("try again") == "Trying again gave the same image."
    assert thread.send_message("undo").startswith('Undid "make the left apple blue"')
    assert thread.send_message("undo").startswith('Undid the retry of "two apples"')


@pytest.mark.parametrize(
    ("text", "expected_reply"),
    [
        ("hmm", "What should I do?"),
        ("the apple is too big", "What should I do?"),
        ("blur the ![x](y)", r"!\[x\]"),
        ("fix it", "What should the image show?"),
        ("try again", "There is no request"),
        ("new: two apples and no apples", "apples"),
        ("apple " * 1000, "Shorten it"),
    ],
)
def test_graph_replies_and_keeps_the_image_when_it_cannot_act(thread, text, expected_reply):
    thread.send_message("", SCENE)
    assert expected_reply in thread.send_message(text)
    assert (thread.pixels, thread.output["status"]) == (SCENE.tobytes(), None)


def test_graph_asks_the_chat_model_only_when_the_grammar_is_uncertain(fake_settings):
    responses = [{"reasoning": "", "kind": "question"}, {"answer": "Son frutas."}]
    chat = FakeListChatModel(responses=[*map(json.dumps, responses), "unused"])
    thread = create_thread(build(**fake_settings, chat=chat))
    thread.send_message("remove the box", SCENE)
    thread.context = {"approve": True}
    paused = thread.graph.invoke(
        create_chat_input("¿qué son?"), thread.config, context=thread.context
    )
    assert (paused["__interrupt__"][0].value["kind"], chat.i) == ("pay", 0)
    output = thread.graph.invoke(Command(resume="accept"), thread.config, context=thread.context)
    assert output["messages"][-1].content[0]["text"] == "Son frutas."


@pytest.mark.parametrize("block", create_image_blocks(SCENE))
def test_graph_stores_an_upload_as_a_file_for_each_block_shape(thread, block):
    thread.send_message("", block=block)
    assert thread.pixels == SCENE.tobytes()
    assert thread.output["messages"][0].content == [{"type": "text", "text": "[attachment]"}]


@pytest.mark.parametrize(
    ("block", "expected_reply"),
    [
        ({"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}, "fetched"),
        ({"type": "file", "data": "JVBERi0x" * 9000}, "not an image"),
        ({"type": "image", "base64": "?" * 90_000}, "not valid base64"),
        ({"type": "image"}, "no image data"),
    ],
)
def test_graph_rejects_and_drops_an_invalid_attachment(thread, block, expected_reply):
    assert expected_reply in thread.send_message("remove the box", block=block)
    assert len(str(thread.output["messages"])) < 1000


def test_graph_starts_clean_for_a_form_and_continues_from_its_result(served_thread):
    served_thread.send_message("remove the box", SCENE)
    output = served_thread.graph.invoke({"prompt": "three apples"}, served_thread.config)
    assert (output["result"].task, len(output["messages"])) == ("generate", 2)
    assert "three apples" in served_thread.send_message("remove the left apple")
    served_thread.send_message("undo")
    assert served_thread.pixels == draw_apples(3).tobytes()
    assert served_thread.send_message("undo") == "There is nothing to undo."


def test_graph_continues_a_thread_in_a_new_process(fake_settings, tmp_path):
    command = [sys.executable, "-c", FIRST_PROCESS_SOURCE, tmp_path]
    subprocess.run(command, cwd=REPOSITORY_ROOT, check=True)
    with open_checkpointer(tmp_path) as checkpointer:
        thread = ChatThread(build(**fake_settings).compile(checkpointer=checkpointer))
        assert thread.send_message("how many apples are there?").startswith("I found two")
        thread.send_message("undo")
    assert thread.pixels == draw_apples(3).tobytes()


def test_graph_keeps_concurrent_threads_separate(thread):
    def run_conversation(color):
        own_thread = ChatThread(thread.graph, color)
        own_thread.send_message("remove the left apple", draw_apples(3, color))
        answer = own_thread.send_message("what color are the apples?")
        own_thread.send_message("undo")
        return answer, own_thread.pixels

    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(run_conversation, ["red", "blue"]))
    assert outcomes == [
        (f"I found {color} apple #35, {color} apple #38.", draw_apples(3, color).tobytes())
        for color in ("red", "blue")
    ]


def test_graph_checkpoint_grows_only_with_the_text_over_30_turns(served_thread):
    noise = np.random.default_rng(0).integers(0, 8, (256, 256, 3), np.uint8)
    served_thread.send_message("", Image.fromarray(np.asarray(SCENE) - noise))
    checkpointer, sizes = served_thread.graph.checkpointer, []
    for color in ["green", "red"] * 5:
        for text in ("how many apples?", "where is the box?", f"make the left apple {color}"):
            served_thread.send_message(text)
        checkpoint = checkpointer.get(served_thread.config)
        sizes.append(len(checkpointer.serde.dumps_typed(checkpoint)[1]))
    assert served_thread.output["status"] == "met"
    assert sizes[0] < 40_000 and (sizes[-1] - sizes[1]) / 24 < 800  # Bytes, and bytes per turn.
    directory = Path(checkpoint["channel_values"]["conversation"].directory)
    assert len(list(directory.glob("upload-*"))) == 1


def test_served_graph_rejects_a_conversation_outside_the_callers_runs(served_thread, fake_settings):
    owner_thread = create_thread(build(**fake_settings))
    owner_thread.send_message("", SCENE)
    conversation = owner_thread.graph.get_state(owner_thread.config).values["conversation"]
    served_thread.send_message("hello")
    served_thread.graph.update_state(served_thread.config, {"conversation": conversation})
    with pytest.raises(ValueError, match="must be a caller's directory"):
        served_thread.send_message("how many apples?")
    own_directory = {"directory": ".", "version": f"../{conversation.version}"}
    with pytest.raises((ValueError, InputError), match="Bad conversation"):
        served_thread.graph.update_state(
            served_thread.config, {"conversation": own_directory}, as_node="reply"
        )
        served_thread.send_message("how many apples?")


def test_served_graph_does_not_read_a_private_image_from_an_edited_result(served_thread, tmp_path):
    SCENE.save(private_path := tmp_path / "private.png")
    graph, config = served_thread.graph, served_thread.config
    result = graph.invoke({"prompt": "three apples"}, config)["result"]
    graph.update_state(config, {"result": result.replace_fields(image=private_path)})
    assert "outside the allowed" in served_thread.send_message("how many apples?")
    assert len(served_thread.output["messages"][-1].content) == 1
    assert served_thread.output["best_image"] is None


def test_graph_accepts_a_new_upload_after_its_files_are_deleted(served_thread):
    served_thread.send_message("", SCENE)
    Path(served_thread.output["best_image"]).unlink()
    assert "no image at" in served_thread.send_message("remove the box")
    served_thread.send_message("", draw_apples(1))
    assert read_pixels(served_thread.output["best_image"]) == draw_apples(1).tobytes()
