"""Records the files that a batch writes, and overwrites or deletes no others."""

import json
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from redraft.errors import InputError
from redraft.files import open_atomically
from redraft.interfaces.batch.digests import hash_file

JOURNAL_FILE = ".redraft-files.jsonl"


class FileConflictError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} was not written by this batch, or was changed since, and is never "
            "overwritten. Move it, or choose another `out`."
        )


class OwnedFiles:
    """A file is owned while its path and content match an entry of an append-only journal.

    A file that the user has replaced or edited is therefore not owned.
    """

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self._entries: set[tuple[str, str]] = set()
        journal = output_directory / JOURNAL_FILE
        for line in journal.read_bytes().splitlines() if journal.exists() else []:
            with suppress(ValueError):  # A killed process may have truncated an entry.
                name, digest = json.loads(line)
                self._entries.add((name, digest))

    def is_owned(self, path: Path) -> bool:
        is_regular_file = path.is_file() and not path.is_symlink()
        return is_regular_file and (self._get_name(path), hash_file(path)) in self._entries

    def is_writable(self, path: Path) -> bool:
        return not path.exists(follow_symlinks=False) or self.is_owned(path)

    def has_written_in(self, directory: Path) -> bool:
        prefix = f"{self._get_name(directory)}/"
        return any(name.startswith(prefix) for name, _ in self._entries)

    def require_writable(self, *paths: Path) -> None:
        for path in paths:
            if not self.is_writable(path):
                raise FileConflictError(path)

    def record_file(self, path: Path, digest: str) -> None:
        if (entry := (self._get_name(path), digest)) not in self._entries:
            with (self.output_directory / JOURNAL_FILE).open("a", encoding="utf-8") as journal:
                journal.write(f"\n{json.dumps(entry)}")
            self._entries.add(entry)

    @contextmanager
    def replace_file(self, path: Path, mode: str = "wb", **options: Any) -> Generator[IO[Any]]:
        """Open `path` atomically, and record it before the rename in case the process is killed."""
        with open_atomically(path, mode, **options) as file:
            yield file
            file.flush()
            self.require_writable(path)
            self.record_file(path, hash_file(Path(file.name)))

    def delete_file(self, path: Path) -> None:
        """Delete `path` if it is owned."""
        if self.is_owned(path):
            path.unlink()

    def _get_name(self, path: Path) -> str:
        return path.relative_to(self.output_directory).as_posix()
