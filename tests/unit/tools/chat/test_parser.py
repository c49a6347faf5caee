"""Conversion of scripted parser responses. These tests do not measure any model's quality."""

import json
from importlib.resources import files

import pytest

from redraft.errors import AccessError, CannotEditError, ModelError
from redraft.scene.commands import EditCommand, ObjectSelector
from redraft.scene.spec import ObjectRequirement, Relation, Spec
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.parser import parse_instruction_with_chat, parse_prompt_with_chat
from tests.support.openai_server import serve_openai


@pytest.fixture
def server(monkeypatch):
    with serve_openai(monkeypatch) as server:
        yield server


def parse_prompt(prompt, unread=None, **spec_fields):
    unread = unread or [prompt]
    spec = Spec(prompt=prompt, unread=unread, **{"open": unread} | spec_fields)
    return parse_prompt_with_chat(ChatClient("openai", 30), spec)


def load_prompt_example():
    """Return the example prompt and response from parse_prompt.md."""
    text = files("redraft.tools.chat").joinpath("prompts", "parse_prompt.md").read_text("utf-8")
    request, response = text.splitlines()[-2:]
    return request.split('"')[1], json.loads(response)


def create_object_item(words, id=0, noun="cat", **fields):
    return {"words": words, "id": id, "noun": noun, **fields}


def test_parse_prompt_returns_expected_spec_for_prompt_example(server):
    prompt, response = load_prompt_example()
    server.chat = [response]
    assert parse_prompt(prompt) == Spec(
        prompt=prompt,
        objects=[
            ObjectRequirement(noun="cup", attributes=["blue"], at_least=2, at_most=2),
            ObjectRequirement(noun="cat"),
            ObjectRequirement(noun="flower", at_least=0, at_most=0),
        ],
        relations=[Relation(subject=0, kind="left of", others=[1])],
        open=["a sleeping cat"],
        unchecked=["acuarela"],
    )


def test_parse_prompt_normalizes_terms_when_script_has_no_spaces(server):
    cats = create_object_item("三只灰猫", noun=" Cats", attributes=["Grey"], at_least=3, at_most=3)
    server.chat = [
        {"objects": [cats, create_object_item("一只狗", 1, "dog")], "joining": ["和"], "open": None}
    ]
    spec = parse_prompt("三只灰猫和一只狗")
    assert spec.objects[0] == ObjectRequirement(
        noun="cat", attributes=["gray"], at_least=3, at_most=3
    )
    assert spec.open == spec.unread == []


def test_parse_prompt_keeps_grammar_requirements(server):
    dog, clause = ObjectRequirement(noun="dog"), "a cat perched atop it"
    on = {"words": "perched atop", "subject": 7, "kind": "on", "others": [0]}
    server.chat = [
        {
            "objects": [create_object_item("a cat", 7), create_object_item("it", 0, "dog")],
            "relations": [on],
        }
    ]
    spec = parse_prompt(
        f"a dog, at night, {clause}", [clause], objects=[dog], open=["at night", clause]
    )
    assert spec.objects == [dog, ObjectRequirement(noun="cat")]
    assert spec.relations == [Relation(subject=1, kind="on", others=[0])]
    assert spec.open == ["at night"]


@pytest.mark.parametrize(
    "response",
    [
        {"objects": [create_object_item("un chat")]},
        {"objects": [], "joining": ["un chat qui dort"]},
    ],
)
def test_parse_prompt_keeps_open_claim_when_response_skips_words(server, response):
    server.chat = [response]
    spec = parse_prompt("un chat qui dort")
    assert spec.open == spec.unread == ["un chat qui dort"]


def create_relation_response(**changes):
    item = {"words": "chat", "subject": 0, "kind": "on", "others": [0]} | changes
    return {"objects": [create_object_item("un chat")], "relations": [item]}


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (load_prompt_example()[1], "not copied from the prompt"),
        (
            {"objects": [create_object_item("un chat", at_least=2, at_most=1)]},
            "at_least <= at_most",
        ),
        ({"objects": [create_object_item("un chat", at_least=-1)]}, "0 <= at_least"),
        ({"objects": [create_object_item("un chat", noun="None")]}, "words are needed"),
        ({"objects": [create_object_item("un chat", place="behind")]}, "objects.0.place"),
        (
            {"objects": [create_object_item("un"), create_object_item("chat", noun="dog")]},
            "two objects have the id 0",
        ),
        (create_relation_response(others=[4]), "id 4"),
        (create_relation_response(kind="between"), "takes two"),
    ],
)
def test_parse_prompt_sends_repair_hint_then_raises_when_response_is_invalid(
    server, response, expected_message
):
    server.on_chat = response
    with pytest.raises(ModelError, match=expected_message):
        parse_prompt("un chat")
    repair = server.requests[1].fields["messages"][-1]["content"]
    assert expected_message in json.loads(repair.splitlines()[-1])["problem"]


def test_parse_prompt_sends_no_request_when_nothing_is_unread(server):
    spec = Spec(prompt="a cat", objects=[ObjectRequirement(noun="cat")])
    assert (parse_prompt_with_chat(ChatClient("openai", 30), spec), server.hits) == (spec, 0)


def create_instruction_response(*commands, problem=None):
    return {"reasoning": "So.", "problem": problem, "commands": list(commands)}


def test_parse_instruction_returns_normalized_commands(server):
    text = "enlève la tasse de gauche"
    response = create_instruction_response(
        {"verb": "remove", "target": {"noun": "cup", "pick": "left"}}
    )
    move_command = {
        "verb": "move",
        "target": {"noun": "Cups", "id": 12},
        "shift": [-0.1, 0],
        "count": None,
    }
    server.chat = [response, create_instruction_response(move_command)]
    assert parse_instruction_with_chat(ChatClient("openai", 30), text) == [
        EditCommand(verb="remove", target=ObjectSelector(noun="cup", pick="left"))
    ]
    assert parse_instruction_with_chat(ChatClient("openai", 30), "décale #12 à gauche") == [
        EditCommand(verb="move", target=ObjectSelector(noun="cup", id=12), shift=(-0.1, 0))
    ]


CUP = {"target": {"noun": "cup"}}


@pytest.mark.parametrize(
    "response",
    [
        "Done!",
        create_instruction_response(),
        create_instruction_response({"verb": "remove"}),
        create_instruction_response({"verb": "move", "relation": "on"} | CUP),
        create_instruction_response({"verb": "move", "shift": [200, 0]} | CUP),
        create_instruction_response({"verb": "resize", "factor": -2} | CUP),
        create_instruction_response({"verb": "add", "noun": "cup", "count": 5000}),
        create_instruction_response({"verb": "remove", "target": {"id": 1}}),
    ],
)
def test_parse_instruction_raises_when_command_is_incomplete(server, response):
    server.on_chat = response
    with pytest.raises(CannotEditError, match="Cannot parse the instruction"):
        parse_instruction_with_chat(ChatClient("openai", 30), "do something to the cup")
    assert server.hits == 2


def test_parse_instruction_raises_when_model_reports_a_problem(server):
    server.chat = [
        create_instruction_response({"verb": "remove"} | CUP, problem="Night is not an object.")
    ]
    with pytest.raises(CannotEditError, match="Night is not an object"):
        parse_instruction_with_chat(ChatClient("openai", 30), "remove the cup and make it night")
    assert server.hits == 1


def test_parse_instruction_raises_access_error_when_key_is_invalid(server):
    server.key = "another"
    with pytest.raises(AccessError):
        parse_instruction_with_chat(ChatClient("openai", 30), "enlève la tasse")


REMOVE_ALL_CUPS = create_instruction_response(
    {"verb": "remove", "target": {"noun": "cup", "pick": "all"}}
)


@pytest.mark.parametrize(
    ("text", "word", "call_count"),
    [
        ("zap the cups except the one behind the jug", "except", 0),
        ("zap the cups and leave the dirty one alone", "leave", 0),
        ("zap all cups but the dirty one", "but", 1),
        ("zap both cups", "both", 1),
        ("zap 2 cups", "2", 1),
        ("remove the cups behind the jug", "behind", 1),
        ("remove the left cups", "left", 1),
        ("enlève les tasses sauf la bleue", "sauf", 1),
        ("quita las dos tazas", "dos", 1),
    ],
)
def test_parse_instruction_refuses_when_response_drops_a_qualifier(server, text, word, call_count):
    server.on_chat = REMOVE_ALL_CUPS
    with pytest.raises(CannotEditError, match=f'Could not apply "{word}'):
        parse_instruction_with_chat(ChatClient("openai", 30), text)
    assert server.hits == call_count


@pytest.mark.parametrize(
    "text",
    ["enlève les tasses", "zap the cups but keep the rest unchanged", "zap the cups in the photo"],
)
def test_parse_instruction_accepts_a_plural_when_nothing_restricts_it(server, text):
    server.on_chat = REMOVE_ALL_CUPS
    (command,) = parse_instruction_with_chat(ChatClient("openai", 30), text)
    assert command.target == ObjectSelector(noun="cup", pick="all")
