"""A real MCP client, connected over stdio to `redraft mcp` in a subprocess."""

import asyncio
import sys
from base64 import b64decode
from io import BytesIO

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from PIL import Image

import redraft
from tests.support.chat import create_image_blocks, encode_base64
from tests.support.fake_backends import ShapeDetector
from tests.support.fake_cli import ENDLESS_SEED
from tests.support.paths import REPOSITORY_ROOT
from tests.support.synthetic_images import draw_apples

TIMEOUT = 100  # Seconds.


@pytest.fixture(scope="module")
def server_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mcp")
    (directory / "shared").mkdir()
    for name in ("shared/three.png", "private.png"):
        draw_apples(3).save(directory / name)
    return directory


@pytest.fixture(scope="module")
def portal():
    """An event loop that outlives each test, so that all tests share one server process."""
    with start_blocking_portal() as portal:
        yield portal


@pytest.fixture(scope="module")
def client(portal, server_directory):
    arguments = ["mcp", "--preset", "light", "--allow-folder", "shared"]
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "tests.support.fake_cli", *arguments],
        env={"PYTHONPATH": str(REPOSITORY_ROOT)},
        cwd=server_directory,
    )
    with portal.wrap_async_context_manager(Client(server)) as client:
        yield client


@pytest.fixture
def call_tool(portal, client):
    def call_tool(name, arguments, **options):
        return portal.call(asyncio.wait_for, client.call_tool(name, arguments, **options), TIMEOUT)

    return call_tool


def test_list_tools_returns_output_schemas_read_only_hints_and_abilities(portal, client):
    tools = portal.call(client.list_tools).tools
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
        **dict.fromkeys(["generate", "fix", "edit"], False),
        **dict.fromkeys(["check", "rank", "list_objects"], True),
    }
    assert all("status" in tool.output_schema["properties"] for tool in tools[:4])
    assert "any subject" in tools[0].description and "The editor can" in tools[2].description


def test_list_objects_returns_ids_that_edit_accepts_in_client_forms(call_tool):
    image = create_image_blocks(draw_apples(3))[3]
    objects = call_tool("list_objects", {"image": image, "nouns": "null"}).structured_content
    for target in (objects["things"][0]["id"], [40, 70], "[40, 70]"):
        arguments = {"image": "three.png", "instruction": "remove it", "target": target}
        response = call_tool("edit", arguments | {"seed": "", "deadline": "60"})
        assert "changed: delete apple #32 at" in response.content[0].text


def test_rank_orders_paths_and_image_data_and_reports_failures(call_tool):
    images = ["shared/three.png", encode_base64(draw_apples(2)), "private.png"]
    response = call_tool("rank", {"images": images, "prompt": "two apples"})
    ranking = response.structured_content["ranking"]
    assert [(entry["index"], entry["status"]) for entry in ranking] == [(1, "met"), (0, "unmet")]
    assert "not ranked: images[2]: private.png is outside" in response.content[0].text


@pytest.mark.parametrize("name", ["image", "target", "seed", "instruction"])
def test_call_tool_returns_a_short_error_when_an_argument_is_long(call_tool, name):
    arguments = {"image": "three.png", "instruction": "remove it", name: "x? " * 100_000}
    response = call_tool("edit", arguments)
    assert response.is_error and len(response.content[0].text) < 1100


def test_generate_returns_a_repaired_image_and_sends_progress(call_tool):
    notifications = []

    async def record_progress(progress, total, message):
        notifications.append(message)

    response = call_tool("generate", {"prompt": "two apples"}, progress_callback=record_progress)
    text, image = response.content
    assert len(ShapeDetector().detect(Image.open(BytesIO(b64decode(image.data))), [])) == 2
    output = response.structured_content
    assert (output["status"], output["repairs"], len(output["things"])) == ("met", ["edit"], 2)
    assert output["image"] in text.text and notifications[0] == "Generating: two apples"


def test_check_fix_and_edit_read_an_image_in_an_allowed_directory(call_tool):
    image = {"image": "shared/three.png"}
    responses = [
        call_tool("check", image | {"prompt": "two apples"}),
        call_tool("fix", image | {"prompt": "two apples"}),
        call_tool("edit", image | {"instruction": "remove it", "target": "40,70"}),
    ]
    statuses = [response.structured_content["status"] for response in responses]
    assert statuses == ["unmet", "met", "met"]


def test_call_tool_returns_an_error_when_arguments_violate_the_policy(call_tool):
    response = call_tool("check", {"image": "private.png", "prompt": "an apple"})
    assert response.is_error and "outside the allowed" in response.content[0].text
    response = call_tool("generate", {"prompt": "an apple", "rounds": 4})
    assert response.is_error and "at most 3" in response.content[0].text


def test_generate_stops_at_its_deadline_or_when_cancelled(
    call_tool, portal, client, server_directory
):
    arguments = {"prompt": "a dog", "seed": ENDLESS_SEED}
    response = call_tool("generate", arguments | {"deadline": 2})
    assert response.structured_content["stop_reason"] == "budget"
    assert response.content[1].type == "image"

    async def cancel_after_rewrite():
        rewrite_started = asyncio.Event()

        async def record_progress(progress, total, message):
            if message.startswith("Rewriting"):
                rewrite_started.set()

        call = asyncio.create_task(
            client.call_tool(
                "generate", arguments | {"prompt": "a cat"}, progress_callback=record_progress
            )
        )
        await rewrite_started.wait()
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        while not (run_files := list(server_directory.glob("redraft-runs/*a-cat*/run.json"))):
            await asyncio.sleep(0.05)
        return run_files[0].parent

    run_directory = portal.call(asyncio.wait_for, cancel_after_rewrite(), TIMEOUT)
    assert redraft.open_run(run_directory).stop_reason == "stopped"
