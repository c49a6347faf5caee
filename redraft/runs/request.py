"""The validated input of a run."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from redraft.errors import InputError, format_validation_error
from redraft.runs.result import Task
from redraft.scene.layout import SceneObject
from redraft.scene.target import Target

MAX_PROMPT_LENGTH = 4000
OWN_PROMPT_TASKS = ("fix", "check")  # Without a prompt, these use the image's own.


class Request(BaseModel):
    prompt: str = Field(
        "",
        description="What the image should show, or an edit instruction. "
        "Default for fix and check: the image's own prompt.",
    )
    image: str | Path | None = Field(
        None, description="An input image: a path, a data URI or base64."
    )
    task: Task | None = Field(None, description="Default: fix with an image, else generate.")
    target: Target | None = Field(None, description="For edit: the object to edit.")
    layout: list[SceneObject] | None = Field(None, description="For edit: the target layout.")

    @model_validator(mode="after")
    def _validate_task_inputs(self) -> Self:
        self.image = str(self.image) if self.image else None
        self.task = resolve_task(self.task, has_image=bool(self.image))
        allow_empty = self.layout is not None or self.task in OWN_PROMPT_TASKS
        self.prompt = validate_prompt(self.prompt, allow_empty)
        if (self.task == "generate") == bool(self.image):
            raise InputError(
                f"Cannot run task={self.task}: `generate` takes no image, and `fix`, `edit` and "
                "`check` need one."
            )
        if self.task != "edit" and (self.target or self.layout is not None):
            raise InputError(f"`target` and `layout` go with `edit` only, not task={self.task}.")
        if self.layout is not None and (self.prompt or self.target):
            raise InputError(
                "`layout` replaces the instruction and `target`. Give either `layout` or those."
            )
        return self

    def map_paths(self, transform: Callable[[Path], Path]) -> Request:
        """Return a copy with `transform` applied to the paths of the image and the mask."""
        image, target = self.image and str(transform(Path(self.image))), self.target
        if target and target.mask:
            target = target.replace_fields(mask=str(transform(Path(target.mask))))
        return self.model_copy(update={"image": image, "target": target})


def resolve_task(task: Task | None, has_image: bool) -> Task:
    """Return `task`, or the default: fix with an image, generate without one."""
    return task or ("fix" if has_image else "generate")


def validate_prompt(prompt: str, allow_empty: bool = False) -> str:
    if not isinstance(prompt, str) or not (prompt.strip() or allow_empty):
        raise InputError('The prompt is empty. Describe the image, as in "two red apples".')
    if len(prompt) > MAX_PROMPT_LENGTH:
        raise InputError(
            f"The prompt has {len(prompt)} characters. Shorten it to {MAX_PROMPT_LENGTH}."
        )
    if surrogate := re.search("[\ud800-\udfff]", prompt):
        raise InputError(
            f"The prompt has a lone surrogate at index {surrogate.start()}, which is not valid "
            "Unicode. Check the encoding of its source."
        )
    return prompt.strip()


def parse_request(values: Mapping[str, Any]) -> Request:
    try:
        return Request.model_validate(
            {key: value for key, value in values.items() if value is not None}
        )
    except ValidationError as error:
        raise format_validation_error(error, "request") from None
