"""Imports and constructs backends from outside the package."""

import sys
from functools import cache
from importlib import invalidate_caches
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name

from redraft.errors import AccessError, InputError, RedraftError
from redraft.tools.loading import once
from redraft.tools.memory import translate_memory_errors

ENTRY_POINT_GROUP = "redraft.backends"


@cache
def find_entry_points() -> dict[str, str]:
    """Return each installed entry point's "module:Class" by name, without importing it."""
    return {
        entry_point.name: f"{entry_point.module}:{entry_point.attr}"
        for entry_point in entry_points(group=ENTRY_POINT_GROUP)
    }


def add_working_directory_to_path() -> None:
    """Make modules in the current directory importable, which a console script does not.

    The directory goes last, so that its files cannot shadow an installed package.
    """
    if (directory := str(Path.cwd())) not in sys.path:
        sys.path.append(directory)
    invalidate_caches()


@once
def load_plugin(import_path: str, *, setting: str) -> object:
    """Construct the class at `import_path` with no arguments. `setting` names it in errors."""
    try:
        backend_class = resolve_name(import_path)
    except Exception as error:  # Importing runs the module, which may raise anything.
        raise InputError(
            f"Cannot import {setting}: {type(error).__name__}: {error}. Give package.module:Class, "
            "with the module installed or in the current directory."
        ) from error
    try:
        with translate_memory_errors():
            return backend_class()
    except RedraftError:
        raise
    except TypeError as error:
        raise InputError(
            f"Cannot construct {setting}: {error}. It must be a class with no required arguments."
        ) from error
    except Exception as error:
        raise AccessError(f"Cannot construct {setting}: {type(error).__name__}: {error}") from error
