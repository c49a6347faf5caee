"""Reads CSV and TSV files in the dialects that spreadsheets write."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from redraft.errors import InputError
from redraft.interfaces.batch.columns import normalize_header
from redraft.interfaces.batch.csv_header import NO_SEPARATOR, Header, find_header
from redraft.interfaces.batch.input_row import InputRow

MAX_LISTED_RANGES = 10


def read_csv_rows(
    path: Path, lines: list[str], on_message: Callable[[str], None]
) -> Iterator[InputRow]:
    header = find_header(path, lines)
    headers, names = header.cells, [normalize_header(cell) for cell in header.cells]
    for name in header.columns.values():
        if names.count(normalize_header(name)) > 1:
            raise InputError(f"{path} has two columns named {name!r}. Rename one.")
    if any(re.search(r"\w", line) for line in lines[: header.line - 1]):
        on_message(f"The header is line {header.line}. The lines above it are ignored.")
    multiline_ranges = []
    for line, last_line, cells in _read_records(lines, header):
        if last_line > line:
            multiline_ranges.append(f"{line}-{last_line}")
        if cells is None:
            yield InputRow(
                line, {}, 'The row has unbalanced quotes. Quote the cell, and double each " in it.'
            )
        elif any(cells[len(headers) :]):
            error_message = (
                f"The row has {len(cells)} cells, but the header has {len(headers)}. "
                f"Quote cells that contain {header.separator!r}."
            )
            yield InputRow(line, {}, error_message)
        elif any(cells) and cells != headers:  # Concatenated files repeat their header.
            yield InputRow(line, dict(zip(headers, cells, strict=False)))
    if multiline_ranges:
        on_message(
            f"In {len(multiline_ranges)} row(s), a quoted cell spans several lines: "
            f"{', '.join(multiline_ranges[:MAX_LISTED_RANGES])}. If these lines are separate rows, "
            "close the quote on the first."
        )


def _read_records(lines: list[str], header: Header) -> Iterator[tuple[int, int, list[str] | None]]:
    """Yield each record's first line number, last line number and cells.

    An unbalanced quote invalidates only its own line, whose cells are None.
    """
    index = header.line
    while index < len(lines):
        remaining_lines = (lines[i] for i in range(index, len(lines)))
        reader = csv.reader(
            remaining_lines, delimiter=header.separator, skipinitialspace=True, strict=True
        )
        try:
            cells: list[str] | None = [cell.strip() for cell in next(reader)]
        except csv.Error:
            cells = None
        end_index = index + reader.line_num
        if cells is None or _are_separate_rows(lines[index:end_index], header):
            cells, end_index = _split_unquoted(lines[index], header.separator), index + 1
        yield index + 1, end_index, cells
        index = end_index


def _are_separate_rows(lines: list[str], header: Header) -> bool:
    """Return whether two unbalanced quotes joined `lines` that each have a cell per column."""
    if len(lines) == 1 or len(header.cells) == 1:
        return False
    # Punctuation in a sentence is followed by a space, or ends the line.
    separator = re.compile(re.escape(header.separator) + r"(?! |$)")
    separator_counts = [len(separator.findall(line)) for line in lines if line.strip()]
    return all(count == len(header.cells) - 1 for count in separator_counts)


def _split_unquoted(line: str, separator: str) -> list[str] | None:
    if separator in (NO_SEPARATOR, "\t"):  # Such files often use no quoting at all.
        return [cell.strip() for cell in line.split(separator)]
    return None
