"""Lists the rows of a batch or a ranking by score, and archives images under their own names."""

import filecmp
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile

from redraft.errors import InputError
from redraft.imaging.embedded_prompts import PathResolver
from redraft.imaging.io import load_image
from redraft.interfaces.batch.manifest import load_manifest
from redraft.interfaces.batch.results import RESULTS_FILE, ResultRow, read_results
from redraft.interfaces.ranking import iterate_numbered_paths


class CullingItem(NamedTuple):
    key: str  # Stable when the batch is run again with other rows.
    name: str
    row: ResultRow
    image: Path | None
    source: Path | None


def list_items(directory: Path) -> list[CullingItem]:
    """Return the rows in `directory`, highest score first. Rows without a score come last."""
    try:
        rows = list(read_results(directory))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {directory / RESULTS_FILE}. Open the output directory of a batch."
        ) from error
    source_directory = _get_source_directory(directory)
    items, run_counts = [], Counter[str | None]()
    for row in rows:
        run_counts[row.run_dir] += 1
        image = directory / row.image if row.image else None
        source = source_directory / row.source if row.source else None
        key = f"{row.run_dir}:{run_counts[row.run_dir]}"
        items.append(CullingItem(key, _get_file_name(row), row, image, source))
    return sorted(items, key=lambda item: (item.row.score is None, -(item.row.score or 0)))


def write_archive(
    items: Iterable[CullingItem], file: IO[bytes], resolve_path: PathResolver
) -> None:
    """Write the images of `items` as a ZIP archive. A repeated name becomes NAME-2, and so on."""
    used_names: set[str] = set()
    with ZipFile(file, "w", strict_timestamps=False) as archive:
        for item in items:
            if item.image is None:
                continue
            path = _select_file(item, resolve_path(item.image), resolve_path)
            name = Path(item.name)
            if name.suffix.lower() != path.suffix.lower():
                name = name.with_suffix(path.suffix)
            names: Iterator[str] = map(str, iterate_numbered_paths(name))
            free_name = next(each for each in names if each.casefold() not in used_names)
            used_names.add(free_name.casefold())
            archive.write(path, free_name)


def _select_file(item: CullingItem, image: Path, resolve_path: PathResolver) -> Path:
    """Return the source if it is readable and is still what was scored, else the run's `image`.

    The run's copy differs from an unedited source only in having no location.
    """
    if item.source and not item.row.changed:
        with suppress(InputError):
            source = resolve_path(item.source)
            if filecmp.cmp(source, image, shallow=False) or load_image(source) == load_image(image):
                return source
    return image


def _get_source_directory(directory: Path) -> Path:
    """Return the directory that the rows' `source` paths are relative to."""
    if (manifest := load_manifest(directory)) is None:
        return directory
    source = directory / manifest.source
    return source if source.is_dir() else source.parent


def _get_file_name(row: ResultRow) -> str:
    """Return the source's name, or for a generated image a name from the row's id or line."""
    sample = f"-{row.sample}" if row.sample else ""
    name = Path(row.source).name if row.source else f"{row.id or f'line-{row.line}'}{sample}.png"
    return re.sub(r"[/\\\0]", "_", name).lstrip(".") or f"line-{row.line}"
