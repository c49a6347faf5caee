"""The real dev server on loopback, through langgraph-sdk. Studio's hosted page is not tested."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

import redraft
from tests.support.chat import create_chat_input, create_image_blocks, read_pixels
from tests.support.doc_examples import read_code_blocks
from tests.support.paths import REPOSITORY_ROOT
from tests.support.synthetic_images import draw_apples

NO_TELEMETRY_ENV = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
FAKE_BACKENDS_SOURCE = """
from tests.support.fake_cli import PRESETS, FAKE_BACKENDS
PRESETS["light"] |= FAKE_BACKENDS
"""
OWNER_CONFIG = 'preset = "light"\nrounds = 2\nseed = 11\nallow_folders = ["shared"]\n'


@pytest.fixture(scope="module")
def server_directory(tmp_path_factory):
    server_directory = tmp_path_factory.mktemp("studio")
    (server_directory / "shared").mkdir()
    for name in ("shared/three.png", "private.png"):
        draw_apples(3).save(server_directory / name)
    (server_directory / "shared" / "link.png").symlink_to(server_directory / "private.png")
    (server_directory / "redraft.toml").write_text(OWNER_CONFIG)
    config = json.loads((REPOSITORY_ROOT / "langgraph.json").read_text())
    module, name = config["graphs"]["redraft"]["path"].split(":")
    (server_directory / "fake_graph.py").write_text(
        FAKE_BACKENDS_SOURCE + f"from {module} import {name} as graph"
    )
    config["graphs"]["redraft"]["path"] = "./fake_graph.py:graph"
    (server_directory / "langgraph.json").write_text(json.dumps(config))
    return server_directory


@pytest.fixture(scope="module")
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def client(server_directory, port):
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    env_without_keys = {name: value for name, value in os.environ.items() if "KEY" not in name}
    with (server_directory / "server.log").open("w") as log:
        server = subprocess.Popen(
            [*command, "--port", str(port)],
            cwd=server_directory,
            env=env_without_keys | NO_TELEMETRY_ENV | {"PYTHONPATH": str(REPOSITORY_ROOT)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        client = get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None)
        for _ in range(600):
            assert server.poll() is None, (server_directory / "server.log").read_text()
            with suppress(Exception):
                if client.assistants.search():
                    break
            time.sleep(0.25)
        yield client
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]


def test_get_schemas_describes_settings_with_the_owners_defaults(client):
    schemas = client.assistants.get_schemas(client.assistants.search()[0]["assistant_id"])
    assert {"prompt", "messages"} <= set(schemas["input_schema"]["properties"])
    assert schemas["state_schema"] and schemas["output_schema"]
    settings = schemas["context_schema"]["properties"]
    assert all(field["description"] for field in settings.values())
    assert (settings["rounds"]["default"], settings["rounds"]["maximum"]) == (2, 2)
    # Studio submits every displayed default.
    form = {name: field["default"] for name, field in settings.items()}
    output = client.runs.wait(None, "redraft", input={"prompt": "three apples"}, context=form)
    assert (output["status"], output["result"]["settings"]["seed"]) == ("met", 11)


def test_server_streams_interrupts_applies_boxes_and_forks(client, thread):
    request = {"prompt": "two apples", "image": "shared/three.png"}
    parts = client.runs.stream(
        thread, "redraft", input=request, context={"approve": True}, stream_mode="updates"
    )
    updates = {
        node_name: update
        for part in parts
        if part.event == "updates"
        for node_name, update in part.data.items()
    }
    text, image = updates["critique"]["messages"][0]["content"]
    assert "unmet: " in text["text"] and "There is a confident local violation." in text["text"]
    assert image["image_url"]["url"].startswith("data:image/jpeg;base64,")
    assert updates["__interrupt__"][0]["value"]["kind"] == "edit"

    boxes = {"32": [100, 150, 145, 195], "35": None, "38": [186, 48, 231, 93]}
    output = client.runs.wait(thread, "redraft", command={"resume": {"boxes": boxes}})
    original = redraft.open_run(output["result"]["run_dir"])
    centers = [
        (scene_object.box.x, scene_object.box.y)
        for scene_object in original.rounds[0].layout.things
    ]
    assert centers == [pytest.approx(center, abs=2) for center in [(122, 172), (208, 70)]]
    assert (original.status, original.settings["seed"]) == ("met", 11)

    history = client.threads.get_history(thread, limit=50)
    step = next(step for step in history if step["next"] == ["apply_latent_ops"])
    plan = step["values"]["plan"]
    plan["operations"][0] |= {"kind": "move", "after": plan["operations"][0]["before"]}
    edited = client.threads.update_state(thread, {"plan": plan}, checkpoint=step["checkpoint"])
    context = {"approve": False, "rounds": 1}
    fork = client.runs.wait(thread, "redraft", checkpoint=edited["checkpoint"], context=context)
    assert fork["status"] == "unmet" and fork["result"]["run_dir"] != str(original.run_dir)
    assert redraft.open_run(original.run_dir) == original

    second = client.runs.wait(thread, "redraft", input={"prompt": "three apples"})
    assert (second["result"]["task"], second["result"]["rounds"]) == ("generate", [])
    assert len(client.threads.get_state(thread)["values"]["messages"]) == 2


def test_server_holds_a_conversation_and_serves_only_its_images(client, thread):
    def send_message(text, *blocks):
        return client.runs.wait(thread, "redraft", input=create_chat_input(text, *blocks))

    first = send_message("remove the left apple", create_image_blocks(draw_apples(3))[0])
    send_message("make the right apple green")
    assert "two apples" in str(send_message("how many apples are there?")["messages"][-1])
    output = send_message("undo")
    assert read_pixels(output["best_image"]) == read_pixels(first["best_image"])
    assert len(output["messages"]) == 8 and str(output["messages"]).count("data:image") == 1

    url = re.search(r"!\[image\]\((.+)\)", first["messages"][-1]["content"][1]["text"])[1]
    assert client.http.client.get(url).headers["content-type"] == "image/jpeg"
    run_url = f"/redraft/images/{Path(first['best_image']).parent.name}"
    for path in (f"{run_url}/final.png", f"{run_url}/run.jpg", "/redraft/images/%2e%2e/x.jpg"):
        assert client.http.client.get(path).status_code == 404


def test_server_returns_the_message_when_it_rejects_a_request(client):
    for request, expected_message in [
        ({"prompt": " "}, "is empty"),
        ({"image": "private.png"}, "outside"),
    ]:
        with pytest.raises(Exception, match=expected_message):
            client.runs.wait(None, "redraft", input={"prompt": "an apple"} | request)


def test_studio_doc_examples_print_the_replies_and_statuses(
    client, port, server_directory, capsys, monkeypatch
):
    monkeypatch.chdir(server_directory)
    draw_apples(3).save("photo.png")
    example = "\n".join(read_code_blocks("studio", "python"))
    example = re.sub(r'url="[^"]*"', f'url="http://127.0.0.1:{port}"', example)
    assert str(port) in example
    exec(example, {})
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "Removed apple #32." and lines[3].startswith("Undid")
    assert lines[-2:] == ["met", "unmet"]


def test_server_allows_cors_only_for_studio_origins(client):
    def send_preflight(origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return client.http.client.options("/threads", headers=headers).status_code

    assert send_preflight("https://other.example") == 400
    assert send_preflight("https://eu.smith.langchain.com") == 200
    assert send_preflight("https://smith.langchain.com") == 200
