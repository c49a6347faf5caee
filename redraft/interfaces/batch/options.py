"""The options of a batch, in addition to the settings of its runs."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from redraft.errors import InputError, extract_validation_issue
from redraft.interfaces.concurrency import MAX_WORKERS
from redraft.runs.request import validate_prompt
from redraft.runs.result import Task
from redraft.schema import FrozenModel
from redraft.settings import Settings, load_settings

MAX_SAMPLES = 100


class BatchOptions(FrozenModel):
    task: Task | None = None  # For rows without a task.
    prompt: str | None = None  # For a directory's images, and for rows without a prompt.
    samples: int = Field(1, ge=1, le=MAX_SAMPLES)
    budget: int | None = Field(None, ge=0)  # Paid calls, summed over all invocations.
    rate: float | None = Field(None, gt=0)  # Paid calls per minute.
    retry: bool = False
    keep: Literal["all", "final"] = "all"
    export: bool = False
    engine: Literal["local", "ray"] = "local"
    workers: int | None = Field(None, ge=1, le=MAX_WORKERS)
    ray_address: str | None = None
    allow_folders: Any = None  # Validated by `get_allowed_directories`.


def load_options(source: Path, overrides: dict[str, Any]) -> tuple[BatchOptions, Settings]:
    """Split `overrides` into options and settings. `out` defaults to OUT/STEM of `source`."""
    overrides = {name: value for name, value in overrides.items() if value is not None}
    option_values = {
        name: overrides.pop(name) for name in BatchOptions.model_fields if name in overrides
    }
    try:
        options = BatchOptions(**option_values)
    except ValidationError as error:
        issue = extract_validation_issue(error)
        raise InputError(
            f"Bad option {issue.location[0]}={issue.value!r}: {issue.reason}."
        ) from None
    if options.prompt is not None:
        validate_prompt(options.prompt)
    if options.ray_address and options.engine != "ray":
        raise InputError(f"ray_address={options.ray_address!r} requires --engine ray.")
    settings = load_settings(**overrides)
    if settings.approve:
        raise InputError("A batch does not support approve=True. Limit it with --budget instead.")
    output_directory = settings.out if "out" in overrides else settings.out / source.resolve().stem
    return options, settings.model_copy(update={"out": output_directory.resolve()})
