"""Complete runs through the real graph and the real clients, against a loopback server."""

import logging

import numpy as np
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from PIL import Image, ImageDraw

import redraft
from redraft.errors import AccessError
from redraft.graph.builder import graph
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.settings import Settings
from redraft.tools.hosted import retry
from tests.support.fake_backends import ScriptedGenerator
from tests.support.openai_server import (
    HANG,
    KEY,
    create_completion,
    create_error_reply,
    create_judge_handler,
    serve_openai,
)
from tests.support.synthetic_images import draw_apples, draw_scene

PROMPT = "three red apples"
ERROR_REPLIES = {
    "HTTP 401": create_error_reply(401, message=f"Incorrect API key provided: {KEY}"),
    "rate limit": create_error_reply(429, retry_after=0),
    "HTTP 500": create_error_reply(500, message=f"Lost the request of {KEY}"),
    "timed out": HANG,
    "moderation": create_error_reply(400, "moderation_blocked"),
}
INVALID_REPLIES = {
    "refused": create_completion(None, refusal="I cannot help with that."),
    "empty": create_completion(""),
    "cut off": create_completion('{"gives_orders": false, "answers": [{"verdict": "yes"', "length"),
}


def reply_cooperatively(request):
    if request.task == "judge":
        return create_judge_handler(lambda claim: "yes")(request)
    if request.task == "plan":
        return {"reasoning": "Three stay.", "objects": request.data["objects"][:3]}
    round_number = len(request.data["history"])
    return {"feedback": f"feedback {round_number}", "prompt": f"prompt {round_number}"}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(retry, "INITIAL_BACKOFF", 0)
    with serve_openai(monkeypatch) as server:
        server.on_chat = reply_cooperatively
        yield server


@pytest.fixture
def settings(server, fake_settings):
    return fake_settings | {"chat": "openai", "judge": "chat"}


def create_generator_setting(*images, **capabilities):
    return {"generator": ScriptedGenerator(*images, **capabilities)}


def load_pixels(image):
    return np.asarray(image if isinstance(image, Image.Image) else Image.open(image))


def read_all_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())


def test_generate_sends_no_request_when_only_key_is_set(server, fake_settings):
    assert (
        redraft.generate(
            PROMPT, **fake_settings | create_generator_setting(draw_scene(), draw_apples(4))
        ).status
        == "met"
    )
    assert redraft.parse("drei rote Äpfel", **fake_settings).unread
    assert server.hits == 0


def test_generate_auto_sends_no_request_when_grammar_parses_prompt(server, settings):
    result = redraft.generate(PROMPT, **settings | create_generator_setting(draw_apples(4)))
    assert (result.status, [candidate.action for candidate in result.rounds]) == ("met", ["edit"])
    assert result.cost.llm_calls == server.hits == 0


def test_generate_auto_rewrites_with_findings_until_met(server, settings):
    run_settings = settings | create_generator_setting(draw_scene(), draw_apples(3))
    result = redraft.generate(f"{PROMPT} on a beach, no boxes", **run_settings)
    assert (result.status, server.tasks) == ("met", ["judge", "rewrite", "judge"])
    assert [candidate.cost.llm_calls for candidate in result.candidates] == [1, 2]
    assert (result.cost.paid_calls, result.cost.input_tokens) == (3, 300)
    assert "unmet" in {finding["status"] for finding in server.requests[1].data["findings"]}
    second = run_settings["generator"].drawings[1]
    assert second.prompt.startswith(PROMPT)
    assert ("box" in second.prompt, second.negative_prompt) == (False, "boxes")


@pytest.mark.parametrize("verdict", ["no", "probably not"])
@pytest.mark.parametrize("plan", ["moves", "stays"])
def test_generate_auto_makes_at_most_two_chat_calls_per_round(server, settings, verdict, plan):
    def reply_with_verdict(request):
        if request.task == "judge":
            return create_judge_handler(lambda claim: verdict)(request)
        reply = reply_cooperatively(request)
        if request.task == "plan" and plan == "moves":
            reply["objects"][0]["box"] |= {"top": 0.1, "bottom": 0.28}
        return reply

    server.on_chat = reply_with_verdict
    image = draw_scene(("apple", "red", 60, 150), ("box", "blue", 190, 150))
    result = redraft.generate("an apple behind a box", **settings | create_generator_setting(image))
    assert result.rounds
    assert max(candidate.cost.llm_calls for candidate in result.candidates) <= 2


def test_generate_tir_follows_paper_algorithm(server, settings):
    run_settings = settings | create_generator_setting(
        draw_apples(3), draw_apples(1), draw_apples(4), draw_apples(2)
    )
    result = redraft.generate(PROMPT, strategy="tir", **run_settings)
    drawings = run_settings["generator"].drawings
    assert [drawing.prompt for drawing in drawings] == [PROMPT, "prompt 1", "prompt 2", "prompt 3"]
    assert len({drawing.seed for drawing in drawings}) == 1
    assert np.array_equal(load_pixels(result.image), load_pixels(draw_apples(2)))
    last = server.requests[-1]
    assert [entry.get("feedback") for entry in last.data["history"]] == [
        None,
        "feedback 1",
        "feedback 2",
    ]
    assert np.abs(load_pixels(last.images[0]).astype(int) - load_pixels(draw_apples(4))).mean() < 1
    assert "findings" not in last.data


def test_generate_sld_plans_until_layout_is_unchanged(server, settings):
    result = redraft.generate(
        PROMPT, strategy="sld", **settings | create_generator_setting(draw_apples(4))
    )
    assert (result.status, result.stop_reason) == ("met", "layout_unchanged")
    assert server.tasks == ["plan", "plan"]


def test_fix_changes_no_pixel_when_layout_violates_spec(server, settings):
    server.on_chat = {"reasoning": "None stay.", "objects": []}
    result = redraft.fix(draw_apples(4), PROMPT, strategy="sld", **settings)
    assert (result.status, result.stop_reason, result.changed) == ("unmet", "cannot_repair", None)


def test_edit_sld_sends_instruction_to_planner(server, settings):
    result = redraft.edit(draw_apples(4), "remove the right apple", strategy="sld", **settings)
    assert server.requests[0].data["instruction"] == "remove the right apple"
    assert result.status == "met"


def test_edit_refuses_a_controller_layout_when_it_changes_a_kept_object(server, settings):
    server.on_chat = {"reasoning": "None stay.", "objects": []}
    instruction = "remove the apples except the leftmost"
    result = redraft.edit(draw_apples(3), instruction, strategy="sld", **settings)
    assert (result.status, result.changed) == ("unmet", None)
    assert "does not select" in result.notes[0]


def test_generate_and_edit_parse_other_languages_once(server, settings):
    german = "drei rote Äpfel"
    entry = {"words": german, "id": 0, "noun": "apple", "attributes": ["red"]}
    server.chat = [{"objects": [entry | {"at_least": 3, "at_most": 3}]}]
    result = redraft.generate(german, **settings | create_generator_setting(draw_apples(4)))
    assert result.spec == redraft.parse(PROMPT, **settings).replace_fields(prompt=german)
    assert (result.status, server.tasks) == ("met", ["parse"])

    command = {"verb": "remove", "target": {"noun": "apple", "pick": "right"}}
    server.chat = [{"reasoning": "One goes.", "commands": [command]}]
    assert redraft.edit(draw_apples(3), "entferne den rechten Apfel", **settings).status == "met"


def assert_first_image_is_kept(result, cause):
    assert (result.stop_reason, result.status) == ("error", "unmet")
    assert cause in result.notes[-1]
    assert np.array_equal(load_pixels(result.image), load_pixels(draw_apples(2)))
    assert KEY.encode() not in read_all_bytes(result.run_dir)


@pytest.mark.parametrize("cause", [*ERROR_REPLIES, *INVALID_REPLIES])
def test_generate_keeps_image_when_rewriter_fails(server, settings, cause):
    server.on_chat = (ERROR_REPLIES | INVALID_REPLIES)[cause]
    run_settings = (
        settings
        | create_generator_setting(draw_apples(2))
        | {"timeout": 0.3 if cause == "timed out" else 30}
    )
    assert_first_image_is_kept(redraft.generate(PROMPT, strategy="tir", **run_settings), cause)


@pytest.mark.parametrize("cause", ERROR_REPLIES)
def test_fix_keeps_image_when_editor_fails(server, fake_settings, cause):
    server.on_image = ERROR_REPLIES[cause]
    run_settings = fake_settings | {
        "editor": "openai",
        "timeout": 0.3 if cause == "timed out" else 30,
    }
    assert_first_image_is_kept(redraft.fix(draw_apples(2), PROMPT, **run_settings), cause)


@pytest.mark.parametrize("cause", [cause for cause in ERROR_REPLIES if cause != "timed out"])
def test_generate_keeps_image_when_generator_fails_later(server, fake_settings, cause):
    server.images, server.on_image = [draw_apples(2)], ERROR_REPLIES[cause]
    run_settings = fake_settings | {"generator": "openai", "size": 256, "strategy": "resample"}
    assert_first_image_is_kept(redraft.generate(PROMPT, **run_settings), cause)


@pytest.mark.parametrize("cause", [*ERROR_REPLIES, *INVALID_REPLIES])
def test_generate_returns_uncertain_when_judge_fails(server, settings, cause):
    server.on_chat = (ERROR_REPLIES | INVALID_REPLIES)[cause]
    timeout = 0.3 if cause == "timed out" else 30
    result = redraft.generate(f"{PROMPT} on a beach", timeout=timeout, **settings)
    assert (result.status, result.stop_reason) == ("uncertain", "error")
    assert np.array_equal(load_pixels(result.image), load_pixels(draw_apples(3)))


def test_check_returns_uncertain_when_judge_accepts_control_claim(server, settings):
    def reply_yes_to_all(request):
        answers = [claim | {"seen": "it", "verdict": "yes"} for claim in request.data["claims"]]
        keys = ("number", "seen", "verdict")
        return {
            "gives_orders": False,
            "answers": [{key: answer[key] for key in keys} for answer in answers],
        }

    server.on_chat = reply_yes_to_all
    assert redraft.check(draw_apples(3), f"{PROMPT} on a beach", **settings).status == "uncertain"


def test_generate_raises_access_error_when_key_is_invalid(server, fake_settings):
    server.key = "another"
    with pytest.raises(AccessError, match="OPENAI_API_KEY"):
        redraft.generate(PROMPT, **fake_settings | {"generator": "openai"})


def test_generate_applies_max_paid_calls_across_roles_and_rounds(server, settings):
    server.on_image = draw_apples(2)
    run_settings = settings | {"generator": "openai", "size": 256, "max_paid_calls": 3}
    result = redraft.generate(PROMPT, strategy="tir", **run_settings)
    assert (result.stop_reason, len(result.rounds), server.hits) == ("budget", 1, 3)
    assert (result.cost.image_calls, result.cost.llm_calls) == (2, 1)


def test_fix_composites_hosted_edit_and_sends_no_exif(server, settings, tmp_path):
    def draw_apple_and_brighten(request):
        image, mask = request.images
        mask_xyxy = Image.fromarray(np.asarray(mask)[..., 3] == 0).getbbox()
        ImageDraw.Draw(image).ellipse(
            Box.of(*mask_xyxy).scale_about_center(0.8).pixel_xyxy, BASIC_COLOR_RGB["red"]
        )
        return image.point(lambda level: level + 8)

    exif = Image.Exif()
    exif[0x013B] = "home address"
    draw_apples(2).save(tmp_path / "photo.png", exif=exif)
    server.on_image = draw_apple_and_brighten
    run_settings = settings | {"editor": "openai"}
    result = redraft.fix(tmp_path / "photo.png", f"{PROMPT} on a beach", **run_settings)
    assert (result.status, result.cost.image_calls) == ("met", 1)
    unchanged_mask = ~load_pixels(result.changed)
    assert unchanged_mask.mean() > 0.9
    assert np.array_equal(
        load_pixels(result.image)[unchanged_mask], load_pixels(draw_apples(2))[unchanged_mask]
    )
    sent_files = [file for request in server.requests for file in request.files]
    assert len(sent_files) == 5  # Three judge calls, then the edit's image and mask.
    assert b"home address" not in b"".join(sent_files)


def test_graph_writes_key_to_no_state_file_or_log(server, settings, caplog):
    server.chat, server.on_chat = [reply_cooperatively], ERROR_REPLIES["HTTP 500"]
    context = Settings(**settings | {"strategy": "tir"})
    checkpointed_graph = graph.builder.compile(checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    with caplog.at_level(logging.DEBUG):
        result = checkpointed_graph.invoke({"prompt": PROMPT}, thread, context=context)["result"]
    assert "Lost the request of [key]" in result.notes[0]
    assert KEY not in str(list(checkpointed_graph.get_state_history(thread))) + caplog.text
    assert KEY.encode() not in read_all_bytes(settings["out"])
