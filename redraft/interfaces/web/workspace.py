"""The files that the page stores under `out`, and the paths that it may read."""

import json
import os
import re
from collections.abc import AsyncIterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from threading import Lock
from typing import Any

from anyio import open_file

from redraft.errors import InputError
from redraft.files import expand_home, write_atomically
from redraft.graph.policy import AccessPolicy
from redraft.imaging.io import FORMATS, SUFFIXES
from redraft.interfaces.web.requests import RunRequest
from redraft.runs.directories import create_directory
from redraft.runs.result import Result
from redraft.runs.storage import RUN_FILE, open_run
from redraft.settings import CONFIG_FILE, Settings, override_settings

WORKSPACE_DIRECTORY = ".web"
UPLOADS, RANKINGS, REQUESTS, MARKS = "uploads", "rankings", "requests", "marks"
MAX_NAME_BYTES = 255

_marks_lock = Lock()


@dataclass(frozen=True)
class Workspace(AccessPolicy):
    """The owner's policy, extended to the page's own files, which other callers cannot read."""

    @classmethod
    def from_policy(cls, policy: AccessPolicy) -> Workspace:
        root = create_directory(policy.out / WORKSPACE_DIRECTORY)
        root.chmod(0o700)  # An upload keeps its location metadata, and has no mode to inherit.
        for name in (UPLOADS, RANKINGS, REQUESTS, MARKS):
            create_directory(root / name)
        directories = (*policy.allowed_directories, root / UPLOADS, root / RANKINGS)
        return cls(policy.settings, directories, policy.allowed_models)

    def get_directory(self, name: str) -> Path:
        return self.out / WORKSPACE_DIRECTORY / name

    def is_caller_run(self, directory: Path) -> bool:
        return super().is_caller_run(directory) or self.is_page_run(directory)

    def is_page_run(self, directory: Path) -> bool:
        return directory.parent == self.out and self._get_request_path(directory).is_file()

    def is_readable_directory(self, directory: Path) -> bool:
        resolved = directory.resolve()
        is_allowed = any(map(resolved.is_relative_to, self.allowed_directories))
        return (is_allowed or self.is_caller_run(resolved)) and resolved.is_dir()

    def resolve_readable_directory(self, name: str) -> Path:
        """Return the real path of a directory. A refusal does not reveal whether it exists."""
        if "\0" in name or not self.is_readable_directory(expand_home(name)):
            raise InputError(
                f"{name} is not a directory in the allowed folders. Restart `redraft web` with "
                f"--allow-folder and its path, or add it to `allow_folders` in {CONFIG_FILE}."
            )
        return expand_home(name).resolve()

    def resolve_settings(self, overrides: Mapping[str, Any]) -> Settings:
        """Apply a request's `overrides`. They may enable `approve`, but not disable it."""
        required = {"approve": True} if self.settings.approve else {}
        settings = override_settings(self.settings, {**overrides, **required})
        self.check_settings(settings)
        return settings

    def find_result(self, image: Path) -> Result | None:
        """Return the finished run that `image` is a candidate or the final image of, if any."""
        if not (image.parent / RUN_FILE).is_file():
            return None
        result = open_run(self.resolve_readable_path(image.parent / RUN_FILE).parent)
        names = [result.image.name, *(candidate.image for candidate in result.candidates)]
        return result if image.name in names else None

    async def save_upload(self, name: str, chunks: AsyncIterable[bytes]) -> Path:
        """Store a file under its own `name`, in a directory that is named by its content."""
        name = re.split(r"[/\\]", name)[-1]
        if Path(name).suffix.lower() not in SUFFIXES:
            raise InputError(f"{name} is not an image. Use one of: {', '.join(FORMATS)}.")
        if "\0" in name or len(name.encode()) > MAX_NAME_BYTES:
            raise InputError(f"Cannot store a file with name={name!r}. Rename it.")
        partial_path, digest = self.get_directory(UPLOADS) / f".{token_hex(16)}.partial", sha256()
        try:
            async with await open_file(partial_path, "wb") as file:
                async for chunk in chunks:
                    digest.update(chunk)
                    await file.write(chunk)
            path = create_directory(partial_path.with_name(digest.hexdigest()[:16])) / name
            return path if path.exists() else partial_path.replace(path)
        finally:
            partial_path.unlink(missing_ok=True)

    def shorten_upload_paths(self, message: str) -> str:
        """Replace the stored path of each upload in `message` by the name that the user knows."""
        return re.sub(rf"{re.escape(str(self.get_directory(UPLOADS)))}[/\\]\w+[/\\]", "", message)

    def save_request(self, run_directory: Path, request: RunRequest) -> None:
        """Record that the page started a run. Its `image` links it to the previous step."""
        image = request.image and os.path.relpath(request.image, self.out)
        content = request.replace_fields(image=image).model_dump_json()
        write_atomically(self._get_request_path(run_directory), content)

    def load_request(self, run_directory: Path) -> RunRequest | None:
        """Return None if the page did not start the run, or if its record is damaged."""
        if not self.is_page_run(run_directory):
            return None
        try:
            content = self._get_request_path(run_directory).read_bytes()
            request = RunRequest.model_validate_json(content)
        except ValueError:
            return None
        image = request.image and os.path.normpath(self.out / request.image)
        return request.replace_fields(image=image)

    def load_marks(self, directory: Path) -> dict[str, str]:
        path = self._get_marks_path(directory)
        return json.loads(path.read_bytes()) if path.exists() else {}

    def update_marks(self, directory: Path, changes: Mapping[str, str | None]) -> None:
        """Store which items of the batch in `directory` are kept. The batch is not written to."""
        with _marks_lock:
            marks = {**self.load_marks(directory), **changes}
            content = json.dumps({key: mark for key, mark in marks.items() if mark})
            write_atomically(self._get_marks_path(directory), content)

    def _get_request_path(self, run_directory: Path) -> Path:
        return self.get_directory(REQUESTS) / run_directory.name

    def _get_marks_path(self, directory: Path) -> Path:
        digest = sha256(os.fsencode(os.path.relpath(directory, self.out))).hexdigest()
        return self.get_directory(MARKS) / f"{digest[:16]}.json"
