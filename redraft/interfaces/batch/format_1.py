"""Recognizes the output of a format-1 batch, which has no manifest and no journal."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from redraft.interfaces.batch.export import DATASET_SPLIT, METADATA_FILE
from redraft.interfaces.batch.jobs import LIMIT_SETTINGS
from redraft.interfaces.batch.results import (
    RESULTS_FILE,
    RUNS_DIRECTORY,
    SUMMARY_FILE,
    read_previous_results,
)
from redraft.runs.storage import REQUEST_FILE, RUN_FILE

RUN_NAME = r"[a-z0-9-]+-[0-9a-f]{16}-[0-9a-f]{8}"
SUMMARY_HEADER = (
    b'\xef\xbb\xbf"line","id","sample","task","prompt","source","seed","status","image",'
    b'"faults","edits","error","paid_calls","seconds"'
)
GALLERY_MARKER = " · redraft</title>".encode()
METADATA_KEYS = {"file_name", "text", "instruction", "objects", "edits", "id", "seed"}


def find_written_files(output_directory: Path) -> Iterator[Path]:
    """Yield the report and export files, identified by their content."""
    if not (output_directory / RUNS_DIRECTORY).is_dir():
        return
    if read_previous_results(output_directory):
        yield output_directory / RESULTS_FILE
    summary = output_directory / SUMMARY_FILE
    if summary.is_file() and summary.read_bytes().splitlines()[:1] == [SUMMARY_HEADER]:
        yield summary
    for page in output_directory.glob("gallery*.html"):
        if page.is_file() and GALLERY_MARKER in page.read_bytes():
            yield page
    yield from _find_exported_files(output_directory)


def _find_exported_files(output_directory: Path) -> list[Path]:
    metadata = output_directory / DATASET_SPLIT / METADATA_FILE
    with suppress(OSError, ValueError, TypeError):
        records = [json.loads(line) for line in metadata.read_bytes().splitlines()]
        is_export = all(
            set(record) == METADATA_KEYS and re.fullmatch(rf"{RUN_NAME}\.png", record["file_name"])
            for record in records
        )
        if is_export and (records or read_previous_results(output_directory)):
            images = [metadata.with_name(record["file_name"]) for record in records]
            return [metadata, *filter(Path.is_file, images)]
    return []


def find_limits(output_directory: Path) -> list[dict[str, Any]]:
    """Return the distinct values of LIMIT_SETTINGS in the stored runs."""
    distinct_limits: list[dict[str, Any]] = []
    for directory in (output_directory / RUNS_DIRECTORY).glob("*"):
        if re.fullmatch(RUN_NAME, directory.name):
            for name in (RUN_FILE, REQUEST_FILE):
                with suppress(OSError, ValueError, KeyError):
                    settings = json.loads((directory / name).read_bytes())["settings"]
                    limits = {setting: settings[setting] for setting in LIMIT_SETTINGS}
                    if limits not in distinct_limits:
                        distinct_limits.append(limits)
                    break
    return distinct_limits
