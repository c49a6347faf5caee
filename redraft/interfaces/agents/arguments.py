"""The arguments of an agent's call, which accept the forms that real clients send."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from redraft.errors import InputError
from redraft.runs.request import validate_prompt
from redraft.runs.result import Task
from redraft.scene.intent import classify_wording

MAX_RANKED_IMAGES = 50
_OMITTED_TEXTS = ("", "null", "none", "undefined")

AgentTask = Literal[Task, "rank", "list_objects", "ask"]


def _normalize_omitted(value: Any) -> Any:
    is_omitted_text = isinstance(value, str) and value.strip().lower() in _OMITTED_TEXTS
    return None if is_omitted_text or value in ([], {}) else value


def _normalize_text(value: Any) -> Any:
    is_text_list = isinstance(value, list) and all(isinstance(part, str) for part in value)
    return _normalize_omitted(", ".join(value) if is_text_list else value)


def _normalize_task(value: Any) -> Any:
    return _normalize_omitted(value.strip().lower() if isinstance(value, str) else value)


def _decode_json_text(value: Any) -> Any:
    """Decode a list, an object or a string that a client has serialized twice."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return _normalize_omitted(value)


def _normalize_image(value: Any) -> Any:
    value = _decode_json_text(value)
    return _normalize_omitted(value[0]) if isinstance(value, list) and len(value) == 1 else value


def _normalize_images(value: Any) -> Any:
    value = _decode_json_text(value)
    return value if value is None or isinstance(value, list | tuple) else [value]


def _normalize_target(value: Any) -> Any:
    """Convert a number, a list, an object or bracketed text to the `target` syntax."""
    match value := _decode_json_text(value):
        case bool():
            return value
        case int() | float():
            return f"#{value:g}"
        case {"id": object_id}:
            return f"#{object_id}"
        case {"left": left, "top": top, "right": right, "bottom": bottom}:
            return f"{left},{top},{right},{bottom}"
        case {"x": x, "y": y, **others} if not others:
            return f"{x},{y}"
        case [[*parts]] | [*parts]:
            return ",".join(map(str, parts))
        case str() if value.strip()[0] + value.strip()[-1] in ("[]", "()"):
            return _normalize_omitted(value.strip()[1:-1].replace("'", ""))
    return value


_Omittable = BeforeValidator(_normalize_omitted)
OptionalText = Annotated[str | None, BeforeValidator(_normalize_text)]
# The schemas show strings. `resolve_image_source` validates the value, which has other forms too.
_Image = Annotated[Any, WithJsonSchema({"type": "string"})]
ImageArgument = Annotated[_Image | None, BeforeValidator(_normalize_image)]
ImagesArgument = Annotated[
    Annotated[list[_Image], Field(max_length=MAX_RANKED_IMAGES)] | None,
    BeforeValidator(_normalize_images),
    Field(description="The images to rank, each as for a single image."),
]
TargetArgument = Annotated[
    str | None,
    BeforeValidator(_normalize_target),
    Field(description='For edit, the object to edit: "#ID", "x,y" or "left,top,right,bottom".'),
]
Rounds = Annotated[
    int | None, _Omittable, Field(description="Maximum repair rounds. Usually omitted.")
]
Seed = Annotated[
    int | None, _Omittable, Field(description="A different seed gives a different image.")
]
Deadline = Annotated[
    float | None,
    _Omittable,
    Field(description="Seconds after which the best image so far is returned."),
]
IMAGE_DESCRIPTION = "The input image: a local path, a data URI or base64. It is not overwritten."


class ToolCall(BaseModel):
    model_config = ConfigDict(extra="forbid")

    prompt: OptionalText = Field(
        None,
        description="What the image should show, an edit instruction, or a question. For "
        "list_objects, further nouns to detect. Default: the prompt embedded in the image.",
    )
    image: ImageArgument = Field(None, description=IMAGE_DESCRIPTION)
    images: ImagesArgument = None
    task: Annotated[AgentTask | None, BeforeValidator(_normalize_task)] = Field(
        None, description="Default: inferred from the images and the wording of `prompt`."
    )
    target: TargetArgument = None
    rounds: Rounds = None
    seed: Seed = None
    deadline: Deadline = None

    def list_images(self) -> list[Any]:
        """Return the values of both `image` and `images`, which clients confuse."""
        return [*(_normalize_images(self.image) or []), *(self.images or [])]

    def resolve_task(self) -> tuple[AgentTask, str | None]:
        """Return the task, inferred if it is omitted, and its prompt."""
        image_count = len(self.list_images())
        if self.task or image_count > 1:
            return self.task or "rank", self.prompt
        if self.prompt is None:
            return "fix" if image_count else "generate", None
        intent = classify_wording(validate_prompt(self.prompt), image_count > 0, image_count > 0)
        if not image_count:
            if intent.kind == "instruction":
                raise InputError(
                    '`prompt` is an edit instruction. Add `image`, or set task="generate".'
                )
            return "generate", self.prompt
        if intent.kind == "instruction" or self.target:
            return "edit", self.prompt
        if intent.kind == "question":
            return "ask", intent.text
        return "fix", (intent.text or None) if intent.kind == "fix" else self.prompt
