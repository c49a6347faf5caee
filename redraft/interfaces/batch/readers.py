"""Reads the input rows of a file or directory."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from redraft.errors import InputError
from redraft.imaging.io import SUFFIXES
from redraft.interfaces.batch.csv_reader import read_csv_rows
from redraft.interfaces.batch.input_row import InputRow, replace_surrogates
from redraft.interfaces.batch.json_reader import read_json_rows
from redraft.interfaces.batch.manifest import MANIFEST_FILE
from redraft.interfaces.batch.results import RESULTS_FILE, RUNS_DIRECTORY
from redraft.runs.storage import RUN_FILE

MessageCallback = Callable[[str], None]


def read_input_rows(
    source: Path, output_directory: Path, on_message: MessageCallback
) -> list[InputRow]:
    if source.is_dir():
        input_rows = list(_read_directory_rows(source, output_directory, on_message))
    elif not source.exists():
        raise InputError(f"There is no file or directory at source={source}. Check the path.")
    elif read_rows := READERS.get(source.suffix.lower()):
        input_rows = list(read_rows(source, _blank_code_fences(_read_lines(source)), on_message))
    else:
        raise InputError(
            f"Unsupported source={source}. Give a directory, or a file in {', '.join(READERS)}."
        )
    if not input_rows:
        raise InputError(f"{source} contains no {'images' if source.is_dir() else 'rows'}.")
    return input_rows


def _read_lines(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines()
    except UnicodeDecodeError:
        lines = None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if lines is None or any("\0" in line for line in lines):
        raise InputError(f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").')
    return lines


def _blank_code_fences(lines: list[str]) -> list[str]:
    """Blank the Markdown fences of text pasted from a chat, which would run as prompts."""
    return ["\n" if re.fullmatch(r"```\w*", line.strip()) else line for line in lines]


def _read_text_rows(
    path: Path, lines: list[str], on_message: MessageCallback
) -> Iterator[InputRow]:
    for line_number, line in enumerate(lines, start=1):
        if line.strip():
            yield InputRow(line_number, {"prompt": line.strip()})


def _read_directory_rows(
    directory: Path, output_directory: Path, on_message: MessageCallback
) -> Iterator[InputRow]:
    for line_number, image in enumerate(
        sorted(find_images(directory, output_directory, on_message)), start=1
    ):
        yield InputRow(
            line_number, {"image": replace_surrogates(image.relative_to(directory).as_posix())}
        )


def find_images(root: Path, output_directory: Path, on_message: MessageCallback) -> Iterator[Path]:
    """Yield the images under `root`, following symlinks and visiting each directory once."""

    def report_error(error: OSError) -> None:
        on_message(f"Skipping {error.filename}: {error.strerror}.")

    real_root = root.resolve()
    visited = set(real_root.parents)
    walk = root.walk(on_error=report_error, follow_symlinks=True)
    for directory, subdirectories, files in walk:
        real_path = directory.resolve()
        # A visible directory inside `root` is read under its own name, not under a symlink's.
        parts = real_path.relative_to(real_root, walk_up=True).parts
        is_visible = not any(part.startswith(".") for part in parts)
        is_alias = is_visible and parts != directory.relative_to(root).parts
        is_output = real_path == output_directory or _is_redraft_output(directory, files)
        if directory != root and (is_alias or is_output or real_path in visited):
            if not is_output:
                on_message(
                    f"Skipping {directory}: it links to {real_path}, which would be read twice."
                )
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        for path in (directory / name for name in files if not name.startswith(".")):
            if path.suffix.lower() in SUFFIXES:
                yield path
            elif not path.exists():
                on_message(
                    f"Skipping {path}: it is a symlink to {path.readlink()}, which does not exist."
                )


def _is_redraft_output(directory: Path, files: list[str]) -> bool:
    """Check more than a file name: a user's directory may contain results.jsonl or run.json."""
    is_run = RUN_FILE in files and any(directory.glob("final.*"))
    is_batch = RESULTS_FILE in files and (directory / RUNS_DIRECTORY).is_dir()
    return is_run or is_batch or MANIFEST_FILE in files


READERS: dict[str, Callable[[Path, list[str], MessageCallback], Iterator[InputRow]]] = {
    ".txt": _read_text_rows,
    ".csv": read_csv_rows,
    ".tsv": read_csv_rows,
    ".jsonl": read_json_rows,
    ".ndjson": read_json_rows,
    ".json": read_json_rows,
}
