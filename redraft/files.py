"""Atomic writes, and file permissions that do not exceed those of a source file."""

import os
import stat
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

PARTIAL_SUFFIX = ".partial"


@contextmanager
def open_atomically(
    path: Path, mode: str = "wb", source: Path | None = None, **options: Any
) -> Generator[IO[Any]]:
    """Open a temporary file that replaces `path` when the block exits without an error.

    Its permissions exceed neither those of its directory nor those of `source`.
    """
    partial_path = path.with_name(f".{uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        create_file(partial_path, source)
        with partial_path.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str, source: Path | None = None) -> Path:
    with open_atomically(path, source=source) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return path


def create_file(path: Path, source: Path | None = None) -> None:
    """Create `path` if it is missing, with at most its directory's and `source`'s permissions."""
    mode = 0o666 & (path.parent.stat().st_mode | stat.S_IRWXU)
    path.touch(mode & _get_permission_mask(source, path.parent) if source else mode)


def restrict_permissions(directory: Path, source: Path) -> None:
    """Remove from `directory` and its files the group and other permissions that `source` lacks.

    Files that `open_atomically` writes there later inherit the restriction.
    """
    mask = _get_permission_mask(source, directory)
    for path in [directory, *directory.iterdir()]:
        with suppress(PermissionError):  # FAT and some network file systems have fixed modes.
            path.chmod(stat.S_IMODE(path.stat().st_mode) & mask)


def _get_permission_mask(source: Path, directory: Path) -> int:
    """Return the mode bits allowed for a copy of `source` in `directory`, owner bits included."""
    source_stat = source.stat()
    other_bits = source_stat.st_mode & 0o006
    group_bits = source_stat.st_mode & 0o060
    if source_stat.st_gid != directory.stat().st_gid:
        group_bits &= other_bits << 3
    search_bits = ((group_bits | other_bits) & 0o044) >> 2
    return 0o7700 | group_bits | other_bits | search_bits


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Expand a leading ~. Unlike `Path.expanduser`, it accepts a name such as ~draft.png."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def delete_partial_files(directory: Path) -> None:
    """Delete the temporary files that a killed process left in `directory`."""
    for path in directory.glob(f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
        path.unlink()
