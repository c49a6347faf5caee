"""Checks many images, and orders them by score."""

import filecmp
import shutil
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

from PIL.Image import Image

from redraft.errors import InputError
from redraft.files import create_file, expand_home, write_atomically
from redraft.graph.policy import Directories, get_allowed_directories
from redraft.interfaces.api import ImageInput
from redraft.interfaces.approval import Approver, split_approver
from redraft.interfaces.batch.readers import find_images
from redraft.interfaces.batch.results import (
    RESULTS_FILE,
    RUNS_DIRECTORY,
)
from redraft.interfaces.concurrency import MAX_WORKERS, get_default_concurrency
from redraft.interfaces.gallery import GALLERY_FILE, GalleryItem, render_gallery
from redraft.interfaces.ranking_checks import (
    RankingFailure,
    RankingInput,
    check_inputs,
    format_input_label,
)
from redraft.interfaces.source_paths import require_allowed_path
from redraft.runs.directories import create_directory, create_run_directory
from redraft.runs.image_sources import get_result_prompt, resolve_image_source
from redraft.runs.request import validate_prompt
from redraft.runs.result import REPORT_FILE, Result
from redraft.settings import Settings, load_settings, override_settings
from redraft.tools.meter import ProgressCallback
from redraft.tools.registry import create_backends


class Ranking(list[Result]):
    """Results, highest score first, with the inputs that failed and the path of the gallery."""

    def __init__(self, results: list[Result], failures: list[RankingFailure], gallery: Path):
        super().__init__(sorted(results, key=lambda result: -result.score))
        self.failures, self.gallery = failures, gallery

    def copy_top(self, image_count: int, directory: str | PathLike[str]) -> list[Path]:
        """Copy the best `image_count` images into `directory`, and return the copies' paths.

        A name that another file has gets a suffix, as in NAME-2.png. Nothing is overwritten.
        """
        if image_count < 1:
            raise InputError(f"Bad image_count={image_count}: it must be at least 1.")
        destination = create_directory(expand_home(directory))
        copies: list[Path] = []
        for result in self[:image_count]:
            name = result.source or Path(f"image-{result.input_index}{result.image.suffix}")
            copies.append(
                _copy_file(result.source or result.image, destination / name.name, copies)
            )
        return copies


def rank_images(
    images: ImageInput | Iterable[ImageInput],
    prompt: str | None = None,
    *,
    progress: ProgressCallback | None = None,
    allow_folders: Directories | None = None,
    workers: int | None = None,
    **settings: Any,
) -> Ranking:
    """Check `images` (directories, or any form of `image`), and return the Results, best first.

    The default `prompt` is each image's own. `Result.source` and `Result.input_index` identify the
    input. One that fails is listed in `failures`, and reported to `progress` or as a warning.
    `workers` is the number of images that are checked at once.
    """
    if workers is not None and workers not in range(1, MAX_WORKERS + 1):
        raise InputError(f"Bad workers={workers!r}: expected an integer from 1 to {MAX_WORKERS}.")
    prompt = None if prompt is None else validate_prompt(prompt)
    approver, settings = split_approver(settings)
    loaded_settings = load_settings(**settings)
    on_message = progress or (lambda message: None)
    inputs: Iterable[RankingInput] = _expand_inputs(
        images, loaded_settings, allow_folders, on_message
    )
    if not isinstance(images, Iterator):  # An iterator is read only as workers become free.
        inputs = list(inputs)
    directory = create_run_directory(loaded_settings.out, f"rank {prompt or ''}")
    ranking = run_ranking(inputs, prompt, loaded_settings, directory, approver, on_message, workers)
    for failure in [] if progress else ranking.failures:
        label = format_input_label(failure)
        warnings.warn(f"{label} was not ranked: {failure.error}", stacklevel=2)
    return ranking


def run_ranking(
    inputs: Iterable[RankingInput],
    prompt: str | None,
    settings: Settings,
    directory: Path,
    approver: Approver | None = None,
    on_message: ProgressCallback = lambda message: None,
    worker_count: int | None = None,
) -> Ranking:
    """Rank `inputs` in the empty `directory`, whose RESULTS_FILE gains a row after each one."""
    run_settings = override_settings(settings, {"out": directory / RUNS_DIRECTORY})
    create_file(directory / RESULTS_FILE)
    # An approver answers one proposal at a time.
    worker_count = 1 if settings.approve else worker_count or get_default_concurrency(settings)
    results, failures = check_inputs(
        inputs, prompt, run_settings, approver, on_message, worker_count
    )
    if not results:
        (directory / RESULTS_FILE).unlink()
        for empty_directory in (run_settings.out, directory):
            with suppress(OSError):
                empty_directory.rmdir()
        errors = [failure.error for failure in failures] or [InputError("`images` has no images.")]
        raise min(errors, key=lambda error: isinstance(error, InputError))  # A model's error first.
    items = chain(map(_describe_result, results), map(_describe_failure, failures))
    for name, page in render_gallery(prompt or directory.name, items):
        write_atomically(directory / name, page)
    return Ranking(results, failures, directory / GALLERY_FILE)


def _expand_inputs(
    images: ImageInput | Iterable[ImageInput],
    settings: Settings,
    allow_folders: Directories | None,
    on_message: ProgressCallback,
) -> Iterator[RankingInput]:
    """Replace each directory by its images. A remote backend receives none from outside it."""
    is_remote = bool(create_backends(settings).list_remote_roles())
    single_types = (str, bytes, bytearray, memoryview, Mapping, Result)  # These are iterable too.
    is_single = isinstance(images, single_types) or not isinstance(images, Iterable)
    for image in [images] if is_single else images:  # type: ignore[union-attr]
        source = image if isinstance(image, Image) else resolve_image_source(image)
        if not isinstance(source, Path):
            yield RankingInput(source)
        elif (path := expand_home(source)).is_dir():
            allowed = (
                (path.resolve(), *get_allowed_directories(allow_folders)) if is_remote else None
            )
            guard = partial(require_allowed_path, allowed_directories=allowed, owner="ranking")
            for file in sorted(find_images(path, settings.out.resolve(), on_message)):
                yield RankingInput(file, guard)
        else:
            yield RankingInput(path, default_prompt=get_result_prompt(image, "check"))


def _describe_result(result: Result) -> GalleryItem:
    run_directory = f"{RUNS_DIRECTORY}/{result.run_dir.name}"
    return GalleryItem(
        result.status,
        format_input_label(result),
        result.prompt,
        result.score,
        run_directory,
        link_target=f"{run_directory}/{REPORT_FILE}",
        faults=result.faults,
        error=result.halt.message if result.halt else None,
    )


def _describe_failure(failure: RankingFailure) -> GalleryItem:
    return GalleryItem("error", format_input_label(failure), error=str(failure.error))


def iterate_numbered_paths(path: Path) -> Iterator[Path]:
    """Yield NAME.EXT, NAME-2.EXT, NAME-3.EXT and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def _copy_file(source: Path, destination: Path, earlier_copies: list[Path]) -> Path:
    """Copy to the first free name of NAME, NAME-2, ..., unless one already has the content."""
    for path in iterate_numbered_paths(destination):
        try:
            path.touch(source.stat().st_mode & 0o666 | 0o200, exist_ok=False)
        except FileExistsError:
            is_copy = path.is_file() and filecmp.cmp(source, path, shallow=False)
            if is_copy and path not in earlier_copies:
                break
        else:
            try:
                shutil.copyfile(source, path)
            except BaseException:
                path.unlink()
                raise
            break
    return path
