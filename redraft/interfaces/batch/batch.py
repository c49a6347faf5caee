"""Maps each job of a batch to its run directory, and decides which rows are reused."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from redraft.errors import InputError
from redraft.interfaces.batch import format_1
from redraft.interfaces.batch.digests import hash_file, hash_values
from redraft.interfaces.batch.input_row import InputRow
from redraft.interfaces.batch.jobs import Job, JobFactory
from redraft.interfaces.batch.manifest import load_manifest
from redraft.interfaces.batch.options import BatchOptions
from redraft.interfaces.batch.results import (
    RUNS_DIRECTORY,
    JobResult,
    ResultRow,
    load_job_result,
    read_previous_results,
)
from redraft.interfaces.source_paths import require_allowed_path
from redraft.settings import Settings


@dataclass
class Batch:
    """A run directory is named KEY for a job without files, else KEY-PATHS-CONTENT.

    PATHS and CONTENT are digests of the files' names and bytes. Either identifies a finished job.
    """

    source: Path
    input_rows: list[InputRow]
    options: BatchOptions
    settings: Settings
    model_ids: dict[str, str]
    # The directories whose files may be uploaded. None, when no backend is remote, allows all.
    allowed_directories: tuple[Path, ...] | None = None
    _file_digests: dict[Path, str] = field(default_factory=dict)

    @property
    def base_directory(self) -> Path:
        return self.source if self.source.is_dir() else self.source.parent

    def replace_output_directory(self, output_directory: Path) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"out": output_directory}))

    def create_jobs(self) -> Iterator[Job]:
        factory = JobFactory(
            self.base_directory,
            self.options,
            self.settings,
            self.model_ids,
            self.format_1_limits,
            self.stored_names if self.format_1_limits else (),
        )
        return factory.create_jobs(self.input_rows)

    @cached_property
    def format_1_limits(self) -> list[dict[str, object]]:
        manifest = load_manifest(self.settings.out)
        return manifest.format_1_limits if manifest else format_1.find_limits(self.settings.out)

    @cached_property
    def previous_results(self) -> dict[str, ResultRow]:
        """The rows of results.jsonl before this invocation, by run directory name."""
        result_rows = read_previous_results(self.settings.out)
        return {
            Path(result_row.run_dir).name: result_row
            for result_row in result_rows
            if result_row.run_dir
        }

    def find_run_directory(self, job: Job) -> Path:
        """Return the run directory of `job`. Raise InputError if `job` cannot run.

        Each input file is hashed once.
        """
        if job.error_message:
            raise InputError(job.error_message)
        unhashed_paths = [path for path in job.files if path not in self._file_digests]
        if missing_paths := [path for path in unhashed_paths if not path.is_file()]:
            if directory := self._find_without_content(job):
                return directory
            self.check_files_allowed(job)
            raise InputError(
                f"There is no image at {missing_paths[0]}. Relative paths are resolved against "
                f"{self.base_directory}."
            )
        directory = self._find_by_content(job)
        if not self.is_finished(load_job_result(directory)):
            self.check_files_allowed(job)
        return directory

    def is_finished(self, job_result: JobResult | None) -> bool:
        if job_result is None:
            return False
        if job_result.limits and job_result.limits.is_raised_by(self.settings):
            return job_result.image is not None and not self.options.retry
        return not (job_result.error and self.options.retry)

    def check_files_allowed(self, job: Job) -> None:
        for path in job.files:
            require_allowed_path(path, self.allowed_directories)

    def has_stored_rows(self) -> bool:
        """Return whether any job has a stored run, by key or by prompt, seed and file content."""
        stored_rows = {
            (result_row.prompt, result_row.seed, result_row.source and name.rpartition("-")[2][:8])
            for name, result_row in self.previous_results.items()
        }
        for job in self.create_jobs():
            with suppress(InputError):
                if self.find_run_directory(job).exists():
                    return True
                content_digest = job.row.source and self._hash_content(job)[:8]
                if (job.row.prompt, job.row.seed, content_digest) in stored_rows:
                    return True
        return False

    def would_drop_results(self) -> bool:
        """Return whether results.jsonl lists a run that belongs to none of the jobs."""
        names = set(self.previous_results)
        for job in self.create_jobs():
            if not names:
                break
            with suppress(InputError):
                names.discard(self.find_run_directory(job).name)
        return bool(names)

    @cached_property
    def stored_names(self) -> dict[str, list[str]]:
        """The run directory names from before this invocation, by KEY-PATHS and by KEY-CONTENT."""
        names = defaultdict(list)
        for path in sorted((self.settings.out / RUNS_DIRECTORY).glob("*-*-*")):
            if ".earlier-" not in path.name:
                stem, _, content_digest = path.name.rpartition("-")
                names[stem].append(path.name)
                names[f"{stem.rpartition('-')[0]}-{content_digest}"].append(path.name)
        return dict(names)

    def _find_by_content(self, job: Job) -> Path:
        runs_directory, content_digest = self.settings.out / RUNS_DIRECTORY, self._hash_content(job)
        directory = runs_directory / (f"{job.stem}-{content_digest}" if job.files else job.stem)
        if directory.exists():
            return directory
        for stem in job.format_1_stems:
            format_1_directory = runs_directory / f"{stem}-{content_digest[:8]}"
            if format_1_directory.exists() and self._has_same_models(format_1_directory):
                return format_1_directory
        renamed_file_runs = self.stored_names.get(f"{job.key}-{content_digest}", [])
        for name in renamed_file_runs:
            if self.is_finished(load_job_result(runs_directory / name)):
                return runs_directory / name
        return directory

    def _find_without_content(self, job: Job) -> Path | None:
        """Find the finished run of a `job` with missing files, preferring the last reported."""
        stems = [job.stem, *job.format_1_stems]
        names = [name for stem in stems for name in self.stored_names.get(stem, [])]
        for name in sorted(names, key=lambda name: name not in self.previous_results):
            directory = self.settings.out / RUNS_DIRECTORY / name
            if self.is_finished(load_job_result(directory)) and self._has_same_models(directory):
                return directory
        return None

    def _has_same_models(self, directory: Path) -> bool:
        """Compare `model_ids` with the stored ones. A format-1 result has none, and matches any."""
        job_result = load_job_result(directory)
        return job_result is None or job_result.models in (None, self.model_ids)

    def _hash_content(self, job: Job) -> str:
        for path in job.files:
            if path not in self._file_digests:
                try:
                    self._file_digests[path] = hash_file(path)
                except OSError as error:
                    raise InputError(f"Cannot read the image {path}: {error.strerror}.") from None
        return hash_values([self._file_digests[path] for path in job.files])
