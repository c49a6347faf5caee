"""The owner's limits on callers of the agent tool, the MCP server and the served graph."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from redraft.backend_table import ROLES, reject_import_paths
from redraft.errors import InputError
from redraft.files import expand_home
from redraft.imaging.inline import URL_ERROR, is_url
from redraft.runs.directories import CALLER_MARKER
from redraft.settings import CONFIG_FILE, Settings, parse_config, read_config_file
from redraft.tools.diffusion.config import Lora
from redraft.tools.registry import create_backends, resolve_backend

Directories = Sequence[str | PathLike[str]] | str | PathLike[str]

LIMIT_SETTINGS = ("rounds", "candidate_count", "max_paid_calls", "deadline", "timeout")


@dataclass(frozen=True)
class AccessPolicy:
    settings: Settings  # The owner's settings, which are also the limits.
    allowed_directories: tuple[Path, ...]  # `allow_folders`, resolved.
    allowed_models: frozenset[str]

    @property
    def out(self) -> Path:
        return self.settings.out

    def describe_readable_paths(self) -> str:
        return ", ".join([*map(str, self.allowed_directories), f"callers' own runs in {self.out}"])

    def is_caller_run(self, directory: Path) -> bool:
        """Return whether the resolved `directory` is a run of a caller, not of the owner."""
        return directory.parent == self.out and (directory / CALLER_MARKER).is_file()

    def resolve_readable_path(self, name: str | Path) -> Path:
        """Return the real path of a caller's file. A refusal does not reveal whether it exists.

        If `name` is not a readable file, it is looked up relative to each allowed directory, and
        with any kind of space in its file name: a macOS screenshot's has a narrow no-break one.
        """
        if is_url(str(name)) or re.match(r"[/\\]{2}", str(name)):
            raise InputError(URL_ERROR)
        try:
            given_path = expand_home(name)
            if self._is_readable(path := given_path.resolve()) and path.is_file():
                return path
            matches = self._find_similar_files(given_path)
        except OSError, RuntimeError, ValueError:
            raise InputError(f"{str(name)!r} is not a usable path.") from None
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(
                f"{name} matches {len(matches)} files: {', '.join(map(str, matches))}. "
                "Give the full path."
            )
        if not self._is_readable(path):
            raise InputError(
                f"{name} is outside the allowed folders: {self.describe_readable_paths()}. "
                f"The owner can add one with `allow_folders` in {CONFIG_FILE}."
            )
        raise InputError(f"There is no image at {name}. Check the path.")

    def _is_readable(self, resolved_path: Path) -> bool:
        is_allowed = any(map(resolved_path.is_relative_to, self.allowed_directories))
        return is_allowed or self.is_caller_run(resolved_path.parent)

    def _find_similar_files(self, path: Path) -> list[Path]:
        parents = {(base / path).parent.resolve() for base in (Path(), *self.allowed_directories)}
        file_name = _normalize_file_name(path.name)
        matches = {
            entry.resolve()
            for parent in parents
            if any(map(parent.is_relative_to, self.allowed_directories)) and parent.is_dir()
            for entry in parent.iterdir()
            if _normalize_file_name(entry.name) == file_name
        }
        return sorted(match for match in matches if self._is_readable(match) and match.is_file())

    def check_settings(self, requested: Settings) -> None:
        """Raise InputError if a caller's `requested` settings exceed the owner's."""
        # `allow_models` cannot permit an import path: it may come from redraft.toml.
        reject_import_paths(dict(requested), "a caller's request", trusted=dict(self.settings))
        for name in LIMIT_SETTINGS:
            limit, value = getattr(self.settings, name), getattr(requested, name)
            if limit is not None and (value is None or value > limit):
                raise InputError(
                    f"`{name}` may be at most {limit:g} here, not {value}. "
                    f"The owner can raise it in {CONFIG_FILE}."
                )
        if requested.out.resolve() != self.out or requested.device != self.settings.device:
            raise InputError(f"Only the owner can set `out` and `device`, in {CONFIG_FILE}.")
        if requested.image_quality != self.settings.image_quality:
            raise InputError(f"Only the owner can set `image_quality`, in {CONFIG_FILE}.")
        names = self._list_additional_models(requested)
        if refused := [name for name in names if name not in self.allowed_models]:
            raise InputError(
                f"Not an allowed model: {', '.join(refused)}. "
                f"The owner can add it to `allow_models` in {CONFIG_FILE}."
            )

    def _list_additional_models(self, requested: Settings) -> list[str]:
        """List the models and LoRAs that `requested` loads or calls beyond the owner's."""
        caller_backends, owner_backends = create_backends(requested), create_backends(self.settings)
        changed_names = {
            role: caller_backends.get_name(role)
            for role in ROLES
            if requested.preset != self.settings.preset
            or caller_backends.chosen[role] != owner_backends.chosen[role]
        }
        model_names = [
            str(name)  # A caller's JSON may put any value where a name belongs.
            for role, name in changed_names.items()
            if name != owner_backends.get_name(role)
            and not resolve_backend(role, name).self_contained_source
        ]
        owner_loras = {Lora.parse(lora).name for lora in self.settings.loras}
        caller_loras = [Lora.parse(lora).name for lora in requested.loras]
        return model_names + [lora for lora in caller_loras if lora not in owner_loras]


def _normalize_file_name(name: str) -> str:
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", name))


def load_policy(
    allow_folders: Directories | None = None,
    allow_models: Sequence[str] | None = None,
    **overrides: Any,
) -> AccessPolicy:
    """Build the policy from the arguments, which override redraft.toml."""
    config = read_config_file()
    settings = parse_config(config, overrides)
    return AccessPolicy(
        settings.model_copy(update={"out": settings.out.resolve()}),
        _resolve_directories(allow_folders, config),
        frozenset(map(str, _read_name_list("allow_models", allow_models, config))),
    )


def get_allowed_directories(allow_folders: Directories | None = None) -> tuple[Path, ...]:
    """Resolve `allow_folders`, or its value in redraft.toml if it is None."""
    return _resolve_directories(allow_folders, read_config_file())


def _resolve_directories(override: Directories | None, config: dict[str, Any]) -> tuple[Path, ...]:
    directories = [expand_home(name) for name in _read_name_list("allow_folders", override, config)]
    if missing := [str(directory) for directory in directories if not directory.is_dir()]:
        raise InputError(f"No such folder: {', '.join(missing)}. Correct `allow_folders`.")
    return tuple(directory.resolve() for directory in directories)


def _read_name_list(key: str, override: Any, config: dict[str, Any]) -> list[Any]:
    value = config.get(key, []) if override is None else override
    # A string is one name. Iterated by character, a path's "/" would allow the whole disk.
    names = list(value) if isinstance(value, list | tuple | set) else [value]
    if not all(isinstance(name, str | PathLike) and str(name) for name in names):
        raise InputError(f"Bad setting {key}={value!r}: give a list of names.")
    return names
