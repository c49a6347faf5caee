"""Retries and errors of every hosted role, through the real clients and a loopback server."""

import logging
import re
import traceback
from inspect import getsource
from threading import Event
from typing import get_args

import numpy as np
import pytest
from openai.types import image_model
from openai.types.shared import chat_model
from PIL import Image, ImageColor

from redraft.errors import AccessError, BudgetError, InputError, ModelError, StoppedError
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.judge import ChatJudge
from redraft.tools.hosted import retry
from redraft.tools.hosted.endpoint import DEFAULT_MODELS, OPENAI_URL, find_endpoint
from redraft.tools.hosted.images import HostedEditor, HostedGenerator
from redraft.tools.meter import UsageTracker, track_usage, watch_cancellation
from redraft.tools.roles import Drawing, Patch, Question
from tests.support.openai_server import (
    HANG,
    HANG_UP,
    KEY,
    TRICKLE,
    Reply,
    create_completion,
    create_error_reply,
    create_judge_handler,
    serve_openai,
)

IMAGE = Image.new("RGB", (64, 64))


def call_chat(timeout=30, name="openai"):
    return ChatJudge(ChatClient(name, timeout)).ask(IMAGE, [Question("a cat")])


def call_generator(timeout=30, name="openai"):
    return HostedGenerator(name, timeout).generate(Drawing("a cat", 0, size=(64, 64)))


def call_editor(timeout=30, name="openai"):
    return HostedEditor(name, timeout).blend(Patch(IMAGE, np.eye(64, dtype=bool), "a cat", 0))


def assert_scripted_result(call_role, result):
    """Assert that `result` is the server's default response for the role."""
    if call_role is call_chat:
        assert result == [0.95]
    else:
        assert result.getcolors() == [(64 * 64, ImageColor.getrgb("teal"))]


parametrize_roles = pytest.mark.parametrize("call_role", [call_chat, call_generator, call_editor])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(retry, "INITIAL_BACKOFF", 0)
    with serve_openai(monkeypatch) as server:
        server.on_chat = create_judge_handler(lambda claim: "yes")
        server.images = server.chat  # All roles share one response queue.
        yield server


@parametrize_roles
def test_call_with_retry_records_calls_and_tokens(server, call_role):
    with track_usage(UsageTracker()) as tracker:
        call_role()
    cost = tracker.cost
    counts = (cost.llm_calls, cost.image_calls, cost.input_tokens, cost.output_tokens)
    assert counts == ((1, 0, 100, 10) if call_role is call_chat else (0, 1, 20, 400))
    assert cost.paid_calls == server.hits == 1


@parametrize_roles
def test_call_with_retry_raises_without_retry_when_key_is_invalid(server, call_role):
    server.key = "another"
    with pytest.raises(AccessError, match=r"401.*OPENAI_API_KEY"):
        call_role()
    assert server.hits == 1


@parametrize_roles
@pytest.mark.parametrize(
    ("response", "expected_type", "expected_message"),
    [
        (create_error_reply(429, "insufficient_quota"), AccessError, "quota"),
        (
            create_error_reply(404, "model_not_found", "No such model."),
            AccessError,
            "No such model",
        ),
        (create_error_reply(429, "credit_balance_exhausted"), AccessError, "quota"),
        (create_error_reply(429, "project_spend_limit_exceeded"), AccessError, "quota"),
        (create_error_reply(400, "moderation_blocked"), ModelError, "moderation"),
        (create_error_reply(400, "contentFilter"), ModelError, "moderation"),
        (Reply({}, 429, {"retry-after-ms": "3600000"}), ModelError, "rate limit"),
        (Reply({}, 500, {"x-should-retry": "false"}), ModelError, "HTTP 500"),
        (create_error_reply(400, message="Too long."), ModelError, "Too long"),
        (create_error_reply(429, retry_after=3600), ModelError, "rate limit"),
        (
            create_error_reply(429, retry_after="Fri, 01 Jan 2100 00:00:00 GMT"),
            ModelError,
            "rate limit",
        ),
        (
            Reply(b"<html>Sign in</html>", headers={"Content-Type": "text/html"}),
            ModelError,
            "failed",
        ),
        (Reply({}), ModelError, "failed"),
    ],
)
def test_call_with_retry_raises_without_retry_when_error_is_permanent(
    server, call_role, response, expected_type, expected_message
):
    server.chat.append(response)
    with pytest.raises(ModelError, match=expected_message) as caught:
        call_role()
    assert (caught.type, server.hits) == (expected_type, 1)


@parametrize_roles
def test_call_with_retry_succeeds_after_rate_limit_and_server_error(server, call_role):
    server.chat += [create_error_reply(429, retry_after=0.1), create_error_reply(500)]
    messages = []
    with track_usage(UsageTracker(announce=messages.append)) as tracker:
        assert_scripted_result(call_role, call_role())
    assert server.hits == tracker.cost.paid_calls == 3
    assert "in 0.1 s" in messages[0]


@parametrize_roles
def test_call_with_retry_stops_after_max_attempts(server, call_role):
    server.chat += [create_error_reply(500)] * 5
    with pytest.raises(ModelError, match="HTTP 500"):
        call_role()
    assert server.hits == 3


@parametrize_roles
@pytest.mark.parametrize("response", [HANG, TRICKLE])
def test_call_with_retry_does_not_retry_after_timeout(server, call_role, response):
    server.chat += [response] * 3
    with track_usage(UsageTracker()) as tracker, pytest.raises(ModelError, match="timed out"):
        call_role(timeout=0.3)
    assert tracker.cost.paid_calls == 1


@pytest.mark.parametrize("response", [HANG_UP, create_error_reply(504), create_error_reply(408)])
def test_call_with_retry_retries_only_chat_when_request_may_be_billed(server, response):
    server.chat += [response, response]
    with pytest.raises(ModelError):
        call_generator()
    assert server.hits == 1
    assert call_chat() == [0.95]


@parametrize_roles
def test_call_with_retry_stops_at_max_paid_calls(server, call_role):
    server.chat += [create_error_reply(500)] * 2
    with (
        track_usage(UsageTracker(paid_calls_left=1)),
        pytest.raises(BudgetError, match="max_paid_calls"),
    ):
        call_role()
    assert server.hits == 1


@parametrize_roles
def test_call_with_retry_stops_waiting_at_deadline(server, call_role):
    server.chat.append(HANG)
    with track_usage(UsageTracker(seconds_left=0.3)), pytest.raises(BudgetError, match="deadline"):
        call_role()


@parametrize_roles
@pytest.mark.parametrize("response", [HANG, create_error_reply(429, retry_after=50)])
def test_call_with_retry_stops_waiting_when_cancelled(server, call_role, response):
    event = Event()
    server.chat.append(lambda request: event.set() or response)
    with watch_cancellation(event), pytest.raises(StoppedError):
        call_role()


@parametrize_roles
@pytest.mark.parametrize("key", [KEY, "0123456789abcdef"])
@pytest.mark.parametrize("status", [400, 401, 403, 500])
def test_call_with_retry_redacts_key_from_errors_and_logs(
    server, monkeypatch, caplog, call_role, key, status
):
    monkeypatch.setenv("OPENAI_API_KEY", key + "\n")
    server.key = key
    server.chat += [create_error_reply(status, message=f"Bad request with {key}")] * 3
    messages = []
    with (
        caplog.at_level(logging.DEBUG),
        track_usage(UsageTracker(announce=messages.append)),
        pytest.raises(ModelError, match=str(status)) as caught,
    ):
        call_role()
    assert caught.value.__context__ is None
    assert key not in "".join([*traceback.format_exception(caught.value), caplog.text, *messages])


@parametrize_roles
def test_find_endpoint_needs_no_key_for_local_server(server, monkeypatch, call_role):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.key = None
    assert_scripted_result(call_role, call_role())


def test_find_endpoint_reads_azure_variables(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.root + "/")
    with pytest.raises(AccessError, match="AZURE_OPENAI_API_KEY"):
        call_chat(name="azure:eyes")
    server.key = "azure-key-0123"
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", server.key)
    assert call_chat(name="azure:eyes") == [0.95]
    [request] = server.requests
    assert (request.path, request.fields["model"]) == ("/openai/v1/chat/completions", "eyes")
    with pytest.raises(InputError, match="DEPLOYMENT"):
        call_chat(name="azure")


def test_find_endpoint_resolves_name_and_environment(server, monkeypatch):
    assert find_endpoint("chat", "openai:qwen3-vl:8b").model == "qwen3-vl:8b"
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:secret@127.0.0.1:1/v1")
    assert str(find_endpoint("chat", "openai:m")) == "m at 127.0.0.1:1"
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:11434")
    with pytest.raises(AccessError, match="OPENAI_BASE_URL is not an HTTP"):
        find_endpoint("chat", "openai")
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert find_endpoint("chat", "openai").url == OPENAI_URL
    for key in ("", "sk-\u2026abcd"):
        monkeypatch.setenv("OPENAI_API_KEY", key)
        with pytest.raises(AccessError, match="OPENAI_API_KEY"):
            find_endpoint("chat", "openai")


@pytest.mark.parametrize("model", DEFAULT_MODELS.values())
def test_default_models_are_current_in_sdk(model):
    assert model in get_args(chat_model.ChatModel) + get_args(image_model.ImageModel)
    deprecation_notes = [
        getsource(module).partition("Deprecated values")[2] for module in (chat_model, image_model)
    ]
    assert model not in re.findall(r'"([\w.-]+)"', "".join(deprecation_notes))


def test_call_with_retry_follows_the_retry_headers(server, monkeypatch):
    monkeypatch.setattr(retry, "sleep_within_limits", (sleep_seconds := []).append)
    headers = {"x-should-retry": "true", "retry-after-ms": "12500", "retry-after": "13"}
    server.chat.append(Reply({}, 400, headers))
    assert_scripted_result(call_generator, call_generator())
    assert sleep_seconds == [12.5]


def test_request_structured_advises_a_longer_context_when_the_server_truncates(server):
    server.on_chat = create_completion("", finish_reason="length")
    with pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH"):
        call_chat()
