"""Selects a batch's output directory, and rejects one in which data would be lost."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from redraft.errors import InputError
from redraft.files import delete_partial_files, write_atomically
from redraft.interfaces.batch import format_1
from redraft.interfaces.batch.batch import Batch
from redraft.interfaces.batch.digests import hash_file, hash_values
from redraft.interfaces.batch.export import DATASET_DIRECTORY, DATASET_SPLIT, METADATA_FILE
from redraft.interfaces.batch.ledger import Ledger
from redraft.interfaces.batch.manifest import Manifest, load_manifest
from redraft.interfaces.batch.owned_files import FileConflictError, OwnedFiles
from redraft.interfaces.batch.results import RESULTS_FILE, RUNS_DIRECTORY, SUMMARY_FILE
from redraft.interfaces.gallery import get_gallery_names
from redraft.runs.directories import create_directory

LOCK_FILE = ".batch.lock"


def select_default_directory(batch: Batch) -> Batch:
    """Return `batch` in the first of OUT, OUT-2, ... with its results, else the first unused."""
    default_directory = batch.settings.out
    numbered_directories = [
        path
        for path in sorted(default_directory.parent.glob("*-*"))
        if path.name.rpartition("-")[0] == default_directory.name
        and path.name.rpartition("-")[2].isdecimal()
    ]
    candidates = [
        batch.replace_output_directory(path)
        for path in [default_directory, *numbered_directories]
        if path.is_dir()
    ]
    for is_match in (_is_recorded_source, _is_moved_source):
        if selected_batch := next(filter(is_match, candidates), None):
            return selected_batch
    numbered_names = (f"{default_directory.name}-{number}" for number in count(2))
    paths = chain([default_directory], map(default_directory.with_name, numbered_names))
    return batch.replace_output_directory(next(path for path in paths if not _is_in_use(path)))


def _is_in_use(path: Path) -> bool:
    return path.exists() and (not path.is_dir() or any(path.iterdir()))


def _is_recorded_source(batch: Batch) -> bool:
    manifest = load_manifest(batch.settings.out)
    return manifest is not None and (
        (batch.settings.out / manifest.source).resolve() == batch.source.resolve()
        or manifest.source_path_digest == hash_values(str(batch.source))
    )


def _is_moved_source(batch: Batch) -> bool:
    """Return whether the recorded source is missing or unknown, and `batch` has stored rows."""
    manifest = load_manifest(batch.settings.out)
    if manifest and (batch.settings.out / manifest.source).exists():
        return False
    return batch.has_stored_rows()


def check_output_directory(batch: Batch) -> None:
    """Raise InputError if running `batch` would lose a file or another source's results."""
    directory = batch.settings.out
    if not (_is_recorded_source(batch) or _is_moved_source(batch)) and batch.would_drop_results():
        raise InputError(
            f"{directory} holds the results of another source, which {batch.source} would "
            "replace. Choose another `out`."
        )
    owned_files, format_1_files = OwnedFiles(directory), set(_find_format_1_files(directory))
    names = [RESULTS_FILE, SUMMARY_FILE]
    names += get_gallery_names(len(batch.input_rows) * batch.options.samples)
    if batch.options.export:
        metadata, dataset = directory / DATASET_SPLIT / METADATA_FILE, directory / DATASET_DIRECTORY
        is_exported = metadata in format_1_files or owned_files.has_written_in(dataset)
        if not is_exported and _contains_files(dataset):
            raise FileConflictError(dataset)
        names.append(f"{DATASET_SPLIT}/{METADATA_FILE}")
    owned_files.require_writable(*sorted({directory / name for name in names} - format_1_files))
    Ledger(directory).validate_file()


def _contains_files(path: Path) -> bool:
    return path.is_file() or any(not child.is_dir() for child in path.rglob("*"))


def _find_format_1_files(directory: Path) -> list[Path]:
    return [] if load_manifest(directory) else list(format_1.find_written_files(directory))


@contextmanager
def claim_output_directory(batch: Batch, weight_digests: dict[str, str]) -> Generator[OwnedFiles]:
    """Lock the output directory, and record `batch.source` as its source."""
    directory = batch.settings.out
    with _lock_output_directory(directory):
        # A new Batch has empty caches: another batch may have run before the lock was acquired.
        check_output_directory(batch.replace_output_directory(directory))
        create_directory(directory / RUNS_DIRECTORY)
        delete_partial_files(directory)
        owned_files = OwnedFiles(directory)
        for path in _find_format_1_files(directory):
            owned_files.record_file(path, hash_file(path))
        if not _is_recorded_source(batch) and batch.would_drop_results():
            _back_up_results(directory)
        Manifest(
            source=os.path.relpath(batch.source, directory),
            source_path_digest=hash_values(str(batch.source)),
            weight_digests=weight_digests,
            format_1_limits=batch.format_1_limits,
        ).save(directory)
        yield owned_files


@contextmanager
def _lock_output_directory(directory: Path) -> Generator[None]:
    create_directory(directory)
    try:
        lock = FileLock(directory / LOCK_FILE, blocking=False).acquire()
    except Timeout:
        raise InputError(
            f"Another batch is running in {directory}. Wait for it, or stop it."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write in {directory}: {error.strerror}. Choose another `out`."
        ) from None
    with lock:
        yield


def _back_up_results(directory: Path) -> None:
    paths = (directory / f"results.earlier-{number}.jsonl" for number in count(1))
    backup = next(path for path in paths if not path.exists(follow_symlinks=False))
    write_atomically(backup, (directory / RESULTS_FILE).read_bytes())
