"""The rewriter's request, and the constraints on its result. Responses are scripted."""

import pytest
from PIL import Image

from redraft.errors import ModelError
from redraft.scene.findings import Finding
from redraft.scene.prompt_rewriting import GenerationPrompt
from redraft.scene.spec import ObjectRequirement, Spec
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.rewriter import rewrite_with_chat
from tests.support.openai_server import serve_openai

SPEC = Spec(
    prompt="three apples and no mice, oil painting",
    objects=[
        ObjectRequirement(noun="apple", at_least=3, at_most=3),
        ObjectRequirement(noun="mouse", at_least=0, at_most=0),
    ],
    unchecked=["oil painting"],
)
HISTORY = [
    GenerationPrompt(prompt=SPEC.prompt, negative_prompt="blur"),
    GenerationPrompt(prompt="exactly three apples", feedback="There were two."),
]
FINDINGS = [Finding.from_probability("three apples", "count", 0.1, "Found four apples.")]


@pytest.fixture
def server(monkeypatch):
    with serve_openai(monkeypatch) as server:
        yield server


def run_rewriter(server, prompt, findings=FINDINGS, max_words=1000, spec=SPEC, **fields):
    server.on_chat = {"feedback": "There are four.", "prompt": prompt, **fields}
    image = Image.new("RGB", (64, 48))
    chat = ChatClient("openai", 30)
    return rewrite_with_chat(
        chat, spec, image, HISTORY, findings, lambda text: len(text.split()) <= max_words
    )


def test_rewrite_sends_history_and_uses_prompt_verbatim_without_findings(server):
    generation_prompt = run_rewriter(
        server, "Three apples,\nand no mice.", findings=None, max_words=2
    )
    assert generation_prompt == GenerationPrompt(
        prompt="Three apples, and no mice.", negative_prompt="blur", feedback="There are four."
    )
    [request] = server.requests
    assert [image.size for image in request.images] == [(64, 48)]
    assert request.data == {
        "original_prompt": SPEC.prompt,
        "history": [
            {"prompt": SPEC.prompt, "negative_prompt": "blur"},
            {"prompt": "exactly three apples", "feedback": "There were two."},
        ],
    }


def test_rewrite_moves_forbidden_nouns_to_negative_prompt(server):
    prompt = "A bare table, without any Mice, soft light. No mouse in sight."
    generation_prompt = run_rewriter(server, prompt, avoid=["extra apples", "cheese", ""])
    assert generation_prompt.prompt == "three apples. A bare table, soft light. oil painting"
    assert generation_prompt.negative_prompt == "blur, mice, cheese"
    assert server.requests[0].data["findings"] == [
        {"requirement": "three apples", "status": "unmet", "evidence": "Found four apples."}
    ]


def test_rewrite_keeps_noun_when_only_an_attribute_is_forbidden(server):
    no_red = ObjectRequirement(noun="car", attributes=["red"], at_least=0, at_most=0)
    spec = Spec(prompt="a car, no red cars", objects=[ObjectRequirement(noun="car"), no_red])
    generation_prompt = run_rewriter(server, "a blue car, not a red car", spec=spec)
    assert (generation_prompt.prompt, generation_prompt.negative_prompt) == (
        "a car. a blue car",
        "blur, red cars",
    )


@pytest.mark.parametrize(
    ("max_words", "prompt"),
    [
        (12, "three apples. on a rustic table, on a rustic table. oil painting"),
        (5, "three apples. oil painting"),
        (3, "three apples"),
    ],
)
def test_rewrite_keeps_requirements_when_prompt_exceeds_limit(server, max_words, prompt):
    long_prompt = "on a rustic table, " * 30 + "exactly three apples"
    assert run_rewriter(server, long_prompt, max_words=max_words).prompt == prompt


@pytest.mark.parametrize("findings", [None, FINDINGS])
@pytest.mark.parametrize("prompt", ["", "None", "...", None])
def test_rewrite_raises_when_prompt_is_a_placeholder(server, prompt, findings):
    with pytest.raises(ModelError, match="no valid response"):
        run_rewriter(server, prompt, findings)
