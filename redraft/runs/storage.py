"""Reads and writes the JSON files of a run directory."""

import json
from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.files import write_atomically
from redraft.runs.request import Request
from redraft.runs.result import Result

FORMAT_VERSION = 2
READABLE_FORMATS = (1, 2)  # Every field that format 2 adds has a default.
REQUEST_FILE = "request.json"
RUN_FILE = "run.json"


def save_request(run_directory: Path, request: Request, settings: dict[str, Any]) -> None:
    """Store what `resume` needs. The paths in `request` are file names in `run_directory`."""
    record = {"request": request.model_dump(mode="json"), "settings": settings}
    write_atomically(run_directory / REQUEST_FILE, json.dumps(record, indent=1))


def load_request(run_directory: Path) -> tuple[Request, dict[str, Any]]:
    """Return the stored request, with paths in `run_directory`, and the stored settings."""
    try:
        record = json.loads((run_directory / REQUEST_FILE).read_bytes())
        return Request(**record["request"]).map_paths(run_directory.joinpath), record["settings"]
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{run_directory} holds no run to resume: cannot read its {REQUEST_FILE}. "
            "Pass a run directory."
        ) from error


def save_result(result: Result) -> None:
    """Write run.json, which marks the run as finished. Its paths are relative."""
    unstored_fields = {"run_dir", "source", "input_index"}
    record = result.model_dump(mode="json", exclude=unstored_fields) | result.file_names
    text = json.dumps({"format": FORMAT_VERSION} | record, indent=1, ensure_ascii=False)
    write_atomically(result.run_dir / RUN_FILE, text)


def open_run(folder: str | Path) -> Result:
    """Load the Result of the finished run in `folder`, which may have been moved."""
    run_directory = Path(folder).resolve()
    try:
        record = json.loads((run_directory / RUN_FILE).read_bytes())
        if (version := record.pop("format")) not in READABLE_FORMATS:
            raise InputError(
                f"{run_directory} is in run format {version}. Upgrade redraft to open it."
            )
        paths = {key: record[key] and run_directory / record[key] for key in ("image", "changed")}
        result = Result(**record | paths, run_dir=run_directory)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(
            f"{run_directory} holds no finished run: cannot read its {RUN_FILE}."
        ) from error
    # A format-1 batch with keep="final" deleted the candidates' images, but left their names.
    has_images = any((run_directory / candidate.image).exists() for candidate in result.candidates)
    return result if has_images else result.prune_candidates()
