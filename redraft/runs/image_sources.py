"""Converts each accepted form of the `image` argument to a file."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.imaging.inline import (
    URL_ERROR,
    decode_content_block,
    decode_inline_text,
    is_inline_text,
    is_url,
    write_temporary_image,
)
from redraft.runs.result import Result, Task

# A string is a path, a data URI or base64. A mapping is a content block or a Result's JSON.
ImageSource = str | PathLike[str] | bytes | bytearray | memoryview | Result | Mapping[str, Any]


def resolve_image_source(source: object) -> Path | bytes:
    """Return the path that `source` names, or the file content that it holds. No file is read."""
    match source:
        case bytes() | bytearray() | memoryview():
            return bytes(source)
        case Result():
            return source.image
        case {"run_dir": _, "image": str() | Path() as path}:
            return Path(path)
        case Mapping():
            return decode_content_block(source)
        case str() if is_url(source):
            raise InputError(URL_ERROR)
        case str() if is_inline_text(source):
            return decode_inline_text(source)
        case str() | PathLike():
            return Path(source)
    raise InputError(
        "`image` must be a path, bytes, a data URI, base64, a content block or a Result, not "
        f"{type(source).__name__}."
    )


@contextmanager
def open_image_path(source: Path | bytes) -> Generator[Path]:
    """Yield the path of `source`. Content is in a temporary file until the block exits."""
    if isinstance(source, Path):
        yield source
    else:
        with write_temporary_image(source) as path:
            yield path


def get_result_prompt(source: object, task: Task | None) -> str | None:
    """Return the default prompt of `task` if `source` is a Result. An edit has no description."""
    match source:
        case Result(task=origin, prompt=prompt) | {"run_dir": _, "task": origin, "prompt": prompt}:
            return None if "edit" in (task, origin) else prompt
    return None
