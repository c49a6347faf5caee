"""Implements keep="final": deletes a finished run's report and intermediate images."""

import re
from hashlib import blake2b
from pathlib import Path

from redraft.interfaces.batch.results import ERROR_FILE, JobResult
from redraft.runs.result import REPORT_FILE
from redraft.runs.storage import REQUEST_FILE, open_run, save_result

IMAGE_NAME = re.compile(r"(?:round|changed|boxes|target|plan)(?:-\d+)?-([0-9a-f]{8})(?:\.\w+)?")


def prune_run_directory(directory: Path, job_result: JobResult) -> None:
    """Delete the report and the intermediate images in `directory`, but no user file."""
    if job_result.error:  # A retry may resume from these files.
        return
    if images := [path for path in directory.iterdir() if _is_run_image(path)]:
        # run.json is rewritten first, so that it never refers to a deleted file.
        save_result(open_run(directory).prune_candidates())
        # The images are deleted last: without them, a file with one of these names is the user's.
        for path in [
            *(directory / name for name in (REPORT_FILE, REQUEST_FILE, ERROR_FILE)),
            *images,
        ]:
            path.unlink(missing_ok=True)


def _is_run_image(path: Path) -> bool:
    """Return whether the name of `path` contains the digest of its content."""
    match = IMAGE_NAME.fullmatch(path.name)
    if match is None or not path.is_file():
        return False
    return blake2b(path.read_bytes(), digest_size=4).hexdigest() == match[1]
