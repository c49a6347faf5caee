"""The recognized input columns and their aliases."""

import re
from functools import lru_cache

# Models, directories and spending limits are excluded: an input file must not control them.
ROW_SETTINGS = ("seed", "size", "steps", "guidance", "negative_prompt", "rounds", "strategy")
PROMPT_COLUMNS = ("prompt", "instruction")
# If a file has several aliases of one column, the first in the tuple takes precedence.
COLUMN_ALIASES = {
    "prompt": ("prompt", "prompts", "caption", "text", "description"),
    "instruction": ("instruction", "edit_instruction"),
    "image": ("image", "image_path", "file_name", "filename", "file", "path"),
    **{name: (name,) for name in ("id", "task", "target", *ROW_SETTINGS)},
}


def normalize_header(header: str) -> str:
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


@lru_cache(maxsize=64)
def map_columns(headers: tuple[str, ...]) -> dict[str, str]:
    """Map each recognized column name to its header in `headers`."""
    headers_by_name = {normalize_header(header): header for header in reversed(headers)}
    return {
        column: headers_by_name[name]
        for column, names in COLUMN_ALIASES.items()
        for name in reversed(names)
        if name in headers_by_name
    }
