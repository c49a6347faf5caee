"""Directories of instruction editors' inputs and outputs."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from redraft.bench.datasets.claims import Half, select_half
from redraft.errors import InputError, extract_validation_issue


class RecordedEdit(BaseModel, frozen=True):
    before: Path
    after: Path
    instruction: str
    group: str  # The scene. All of a scene's edits are in the same half.
    clean: Path | None = None  # For a removal: the image from before the object was added.


def read_recorded_edits(directory: Path, half: Half) -> list[RecordedEdit]:
    """Return the records of `half` in index.jsonl, with `directory` prefixed to their paths."""
    path = directory / "index.jsonl"
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        records = [RecordedEdit.model_validate_json(line) for line in lines if line.strip()]
    except ValidationError as error:
        raise InputError(
            f"Cannot read {path}: {extract_validation_issue(error)}. Each line needs `before`, "
            "`after`, `instruction` and `group`."
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    if not (groups := select_half((record.group for record in records), half)):
        raise InputError(f"{path} has no records for half={half}.")
    return [
        record.model_copy(
            update={name: directory / value for name, value in record if isinstance(value, Path)}
        )
        for record in records
        if record.group in groups
    ]
