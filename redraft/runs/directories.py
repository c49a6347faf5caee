"""Creates and marks run directories."""

import re
import time
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile

from redraft.errors import InputError
from redraft.files import create_file
from redraft.settings import require_unicode

# An empty file in each run directory that an agent or a client of the server created.
CALLER_MARKER = ".caller"


def create_run_directory(output_directory: Path, prompt: str) -> Path:
    slug = "-".join(re.findall(r"[a-z0-9]+", prompt.lower())[:5])[:40]
    name = "-".join(filter(None, [time.strftime("%Y%m%d-%H%M%S"), slug, token_hex(3)]))
    return create_directory(output_directory / name)


def create_directory(directory: Path) -> Path:
    """Create `directory` if it is missing, and raise InputError unless it is writable."""
    try:
        require_unicode(str(directory.resolve()))
        directory.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=directory).close()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot write in {directory}: {cause}. Choose another `out`.") from None
    return directory.resolve()


def mark_caller_run(run_directory: Path) -> None:
    create_file(run_directory / CALLER_MARKER)
