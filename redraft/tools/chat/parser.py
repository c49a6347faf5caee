"""SLD's LLM parser, for prompts and instructions that the grammar cannot fully parse.

The text of each `ValueError` is sent in the repair request, so it is part of a response cache key.
"""

import re
from collections.abc import Iterable

from redraft.scene.commands import EditCommand, ObjectSelector, UnparsedInstructionError
from redraft.scene.inflection import singularize
from redraft.scene.spec import ObjectRequirement, Relation, Spec
from redraft.schema import FrozenModel
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.instruction_limits import (
    require_no_dropped_qualifier,
    require_no_restriction,
)
from redraft.tools.chat.instruction_schema import InstructionParseResponse
from redraft.tools.chat.structured_output import (
    InvalidResponseError,
    normalize_term,
    normalize_text,
)

MAX_ADDED_OBJECTS = 20
MAX_RESIZE_FACTOR = 10
# For each verb, the alternative sets of required fields.
REQUIRED_FIELDS = {
    "add": [["noun"]],
    "remove": [["target"]],
    "move": [["target", "place"], ["target", "relation", "other"], ["target", "shift"]],
    "resize": [["target", "factor"]],
    "swap": [["target", "other"]],
    "replace": [["target", "noun"]],
    "change": [["target", "attributes"]],
    "repaint": [["target", "phrase"]],
}


class QuotedItem(FrozenModel):
    words: str


class IdentifiedItem(QuotedItem):
    id: int


# pydantic orders fields from the last base first, so the model quotes before it interprets.
class ParsedObject(ObjectRequirement, IdentifiedItem):
    pass


class ParsedRelation(Relation, QuotedItem):
    pass


class ParsedClaim(QuotedItem):
    claim: str


class PromptParseResponse(FrozenModel):
    objects: list[ParsedObject]
    relations: list[ParsedRelation] = []
    open: list[ParsedClaim] = []
    unchecked: list[str] = []
    joining: list[str] = []


def parse_prompt_with_chat(chat: ChatClient, spec: Spec) -> Spec:
    """Return `spec` extended with the model's parse of `spec.unread`.

    The model can only add to the grammar's result. A clause with a word that the response does not
    account for remains an open requirement.
    """
    if not spec.unread:
        return spec
    known_objects = [
        {"id": index} | requirement.model_dump(exclude={"is_qualified", "is_restricted"})
        for index, requirement in enumerate(spec.objects)
    ]
    data = {"prompt": spec.prompt, "known_objects": known_objects, "unread": spec.unread}
    return chat.request_structured(
        ["parse_prompt"],
        data,
        PromptParseResponse,
        lambda response: _merge_response(spec, response),
    )


def _merge_response(spec: Spec, response: PromptParseResponse) -> Spec:
    items: list[QuotedItem] = [*response.objects, *response.relations, *response.open]
    quotes = [*(item.words for item in items), *response.unchecked]
    prompt_tokens = _tokenize(spec.prompt, *spec.unread)
    for quote in quotes:
        if not _tokenize(quote) or not _tokenize(quote) <= prompt_tokens:
            raise ValueError(f"{quote!r} is not copied from the prompt")
    # A clause with no quoted token is unparsed, even if the model lists all of it as joining words.
    quoted_tokens, joining_tokens = _tokenize(*quotes), _tokenize(*response.joining)
    unparsed_clauses = [
        clause
        for clause in spec.unread
        if not (
            _tokenize(clause) & quoted_tokens
            and _tokenize(clause) <= quoted_tokens | joining_tokens
        )
    ]
    objects, index_by_id = _merge_objects(spec.objects, response.objects)
    relations = [_convert_relation(relation, index_by_id) for relation in response.relations]
    open_claims = [claim for claim in spec.open if claim not in spec.unread]
    return spec.replace_fields(
        objects=objects,
        relations=_deduplicate([*spec.relations, *relations]),
        open=_deduplicate(
            [
                *open_claims,
                *(normalize_text(item.claim) for item in response.open),
                *unparsed_clauses,
            ]
        ),
        unchecked=_deduplicate([*spec.unchecked, *response.unchecked]),
        unread=unparsed_clauses,
    )


def _merge_objects(
    known_objects: list[ObjectRequirement], items: list[ParsedObject]
) -> tuple[list[ObjectRequirement], dict[int, int]]:
    """Return the combined requirements and a mapping from response id to list index."""
    objects, index_by_id = (
        list(known_objects),
        {index: index for index in range(len(known_objects))},
    )
    for item in items:
        if item.at_least < 0 or (item.at_most is not None and item.at_most < item.at_least):
            raise ValueError(f"the count of object {item.id} needs 0 <= at_least <= at_most")
        requirement = _normalize_terms(
            ObjectRequirement(**item.model_dump(include=set(ObjectRequirement.model_fields)))
        )
        if requirement not in objects:
            objects.append(requirement)
        if index_by_id.setdefault(item.id, objects.index(requirement)) != objects.index(
            requirement
        ):
            raise ValueError(f"two objects have the id {item.id}")
    return objects, index_by_id


def _convert_relation(item: ParsedRelation, index_by_id: dict[int, int]) -> Relation:
    if unknown_ids := {item.subject, *item.others} - index_by_id.keys():
        raise ValueError(f"a relation names the id {min(unknown_ids)}, which no object has")
    if len(item.others) != (2 if item.kind == "between" else 1):
        raise ValueError('"between" takes two others, and every other relation takes one')
    others = [index_by_id[other] for other in item.others]
    return Relation(subject=index_by_id[item.subject], kind=item.kind, others=others)


def _tokenize(*texts: str) -> set[str]:
    """Split into words for Latin, Greek and Cyrillic, and into characters for other scripts."""
    return set(re.findall(r"(?:(?=\w)[\x00-\u052f])+|\w", " ".join(texts).casefold()))


def _deduplicate[T](items: Iterable[T]) -> list[T]:
    unique: list[T] = []
    for item in items:
        if item not in unique:
            unique.append(item)
    return unique


def _normalize_terms[T: (ObjectRequirement, EditCommand, ObjectSelector)](instance: T) -> T:
    noun = None if instance.noun is None else singularize(normalize_term(instance.noun))
    return instance.replace_fields(
        noun=noun, attributes=_deduplicate(map(normalize_term, instance.attributes))
    )


def parse_instruction_with_chat(chat: ChatClient, text: str) -> list[EditCommand]:
    """Return commands that cover all of `text`, or raise `UnparsedInstructionError`."""

    def convert_response(response: InstructionParseResponse) -> list[EditCommand]:
        if response.problem:
            raise UnparsedInstructionError(
                f"The chat model cannot convert the instruction {text[:200]!r} to edits: "
                f"{response.problem[:300]!r}. Name an object and what to do with it."
            )
        if not response.commands:
            raise ValueError("it needs either commands or a problem")
        commands = [
            _validate_command(EditCommand(**command.model_dump()), text)
            for command in response.commands
        ]
        require_no_dropped_qualifier(text, commands)
        return commands

    require_no_restriction(text)
    try:
        return chat.request_structured(
            ["parse_instruction"], {"instruction": text}, InstructionParseResponse, convert_response
        )
    except InvalidResponseError as error:
        raise UnparsedInstructionError(
            f"Cannot parse the instruction {text[:200]!r}. {error}"
        ) from None


def _validate_command(command: EditCommand, text: str) -> EditCommand:
    field_sets = REQUIRED_FIELDS[command.verb]
    if not any(all(getattr(command, field) for field in fields) for fields in field_sets):
        raise ValueError(f"{command.verb} needs {', or '.join(map(' and '.join, field_sets))}")
    if command.relation and not command.other:
        raise ValueError("a relation needs other")
    if not 1 <= command.count <= MAX_ADDED_OBJECTS:
        raise ValueError(f"count must be from 1 to {MAX_ADDED_OBJECTS}")
    if command.factor and not 1 / MAX_RESIZE_FACTOR <= command.factor <= MAX_RESIZE_FACTOR:
        raise ValueError(f"factor must be from {1 / MAX_RESIZE_FACTOR} to {MAX_RESIZE_FACTOR}")
    if command.shift and max(map(abs, command.shift)) > 1:
        raise ValueError("shift is in shares of the frame, from -1 to 1")
    target, other = command.target, command.other
    for selector in filter(None, (target, other)):
        # The model is shown no ids, so an invented id would select an arbitrary object.
        if selector.id is not None and str(selector.id) not in re.findall(r"\d+", text):
            raise ValueError(f"the instruction does not name the id {selector.id}")
    return _normalize_terms(command).replace_fields(
        target=target and _normalize_terms(target), other=other and _normalize_terms(other)
    )
