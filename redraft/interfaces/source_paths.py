"""Keeps the files outside a source directory away from remote backends."""

from collections.abc import Sequence
from pathlib import Path

from redraft.errors import InputError
from redraft.settings import CONFIG_FILE


def require_allowed_path(
    path: Path, allowed_directories: Sequence[Path] | None, owner: str = "batch"
) -> Path:
    """Return `path` if it resolves into `allowed_directories`, of which None allows any path."""
    if allowed_directories is None or any(map(path.resolve().is_relative_to, allowed_directories)):
        return path
    raise InputError(
        f"{path} is outside the {owner}'s directory, and a remote backend would receive it. "
        f"Allow its directory with --allow-folder, or `allow_folders` in {CONFIG_FILE}."
    )
