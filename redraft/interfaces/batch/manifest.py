"""The batch-level state that persists between invocations."""

from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.files import write_atomically
from redraft.schema import FrozenModel

MANIFEST_FILE = ".redraft-batch.json"


class Manifest(FrozenModel):
    # Relative to the output directory, so that the two may be moved together.
    source: str
    # The digest of the absolute path, which identifies the source if only the output has moved.
    source_path_digest: str
    weight_digests: dict[str, str] = {}
    # Format-1 job keys include LIMIT_SETTINGS. These are the values that the stored jobs used.
    format_1_limits: list[dict[str, Any]] = []

    def save(self, output_directory: Path) -> None:
        write_atomically(output_directory / MANIFEST_FILE, self.model_dump_json(indent=1))


def load_manifest(output_directory: Path) -> Manifest | None:
    """Return None for a new or format-1 `output_directory`."""
    path = output_directory / MANIFEST_FILE
    if not path.exists():
        return None
    try:
        return Manifest.model_validate_json(path.read_bytes())
    except OSError, ValueError:
        raise InputError(f"Cannot read the batch manifest {path}. Choose another `out`.") from None
