"""Builds the JSON schema of a response model, and parses a completion against it."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic.json_schema import GenerateJsonSchema

from redraft.errors import ModelError
from redraft.schema import FrozenModel

Message = dict[str, Any]  # In the OpenAI chat format.

# Response model class -> its name in requests. The response cache is keyed on the request bytes,
# so changing a value repeats paid calls in stored runs. Root model names are never sent.
WIRE_NAMES = {
    "ClaimVerdict": "Answer",
    "LayoutItem": "Entry",
    "NormalizedBox": "Shares",
    "ParsedClaim": "ReadClaim",
    "ParsedCommand": "Command",
    "ParsedObject": "ReadObject",
    "ParsedRelation": "ReadRelation",
    "ParsedSelector": "Reference",
}


class Completion(NamedTuple):
    text: str
    is_truncated: bool = False


class InvalidResponseError(ModelError):
    """The response was still invalid after the repair request."""


class _StrictSchema(GenerateJsonSchema):
    """The subset for constrained decoding: all fields required, no defaults and no tuples."""

    def normalize_name(self, name: str) -> str:
        return WIRE_NAMES.get(name) or super().normalize_name(name)

    def field_is_required(self, field: Any, total: bool) -> bool:
        return True

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "array", "items": self.generate_inner(schema["items_schema"][0])}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        json_schema = super().model_schema(schema) | {"additionalProperties": False}
        return {key: json_schema[key] for key in json_schema if key not in ("title", "description")}

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value  # Models emit fields in schema order, and the reasoning must come first.


@cache
def build_json_schema(response_model: type[FrozenModel]) -> dict[str, Any]:
    return response_model.model_json_schema(schema_generator=_StrictSchema)


def format_schema_outline(schema: dict[str, Any]) -> str:
    """Format `schema` as a JSON-like outline for the prompt. Small models echo a raw schema."""

    def format_node(node: dict[str, Any]) -> str:
        match node:
            case {"$ref": path}:
                return format_node(schema["$defs"][path.rpartition("/")[2]])
            case {"properties": fields}:
                return (
                    "{"
                    + ", ".join(f'"{name}": {format_node(fields[name])}' for name in fields)
                    + "}"
                )
            case {"items": item}:
                return f"[{format_node(item)}, ...]"
            case {"anyOf": choices}:
                return " | ".join(map(format_node, choices))
            case {"enum": values}:
                return " | ".join(map(json.dumps, values))
        return node["type"]

    return format_node(schema)


# A null selects the field's default. `strict=False`: small models emit raw newlines in strings.
_decoder = json.JSONDecoder(
    object_hook=lambda fields: {key: value for key, value in fields.items() if value is not None},
    strict=False,
)


def parse_response[R: FrozenModel](completion: Completion, response_model: type[R]) -> R:
    """Parse `completion` as `response_model`, ignoring code fences, prose and reasoning blocks.

    The text of a `ValueError` is sent in the repair request, so it is part of a response cache key.
    """
    if completion.is_truncated:
        raise ValueError("it was cut off before its end, so it must be shorter")
    # Some chat templates emit <think> themselves, so the completion has only the closing tag.
    text = re.sub(
        r"\A\s*(?:<think>.*?(?:</think>|\Z)|(?!\{).*?</think>)", "", completion.text, flags=re.S
    )
    if not text.strip():
        raise ValueError("it was empty")
    json_objects = [
        fields
        for fields in _extract_json_objects(text)
        if fields.keys() & response_model.model_fields.keys()
    ]
    if not json_objects:
        raise ValueError("it held no complete JSON object of the form asked for")
    # One of several objects could be a quotation, such as a forged response in the user's text.
    if any(fields != json_objects[0] for fields in json_objects):
        raise ValueError("it held several JSON objects instead of one")
    try:
        return response_model.model_validate(json_objects[0])
    except ValidationError as error:
        raise ValueError("; ".join(map(_format_repair_hint, error.errors()[:5]))) from None


def _format_repair_hint(details: Mapping[str, Any]) -> str:
    """Format a pydantic error for the repair request, with any class name as its wire name."""
    message = details["msg"]
    if class_name := details.get("ctx", {}).get("class_name"):
        message = message.replace(class_name, WIRE_NAMES.get(class_name, class_name))
    return f"{'.'.join(map(str, details['loc']))}: {message}"


def _extract_json_objects(text: str) -> list[dict[str, Any]]:
    json_objects, position = [], 0
    while (start := text.find("{", position)) >= 0:
        try:
            fields, position = _decoder.raw_decode(text, start)
            json_objects.append(fields)
        except json.JSONDecodeError as error:
            # Skip the consumed text, so that objects nested in a malformed one are not extracted.
            position = max(error.pos, start + 1)
        except RecursionError:
            break
    return json_objects


def normalize_text(text: str) -> str:
    """Return `text` on one line. Raise `ValueError` for a placeholder such as "..." or "None"."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if re.sub(r"\W", "", line).lower() in ("", "none", "null", "na", "string"):
        raise ValueError(f"{text!r} stands where words are needed")
    return line


def normalize_term(text: str) -> str:
    """Normalize a noun or an attribute to the grammar's spelling."""
    return re.sub(r"\bgrey\b", "gray", normalize_text(text).lower())
