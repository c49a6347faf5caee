"""Finds the header and the separator of a CSV or TSV file."""

import csv
from pathlib import Path
from typing import NamedTuple

from redraft.errors import InputError
from redraft.interfaces.batch.columns import PROMPT_COLUMNS, map_columns, normalize_header

# For a single-column file, in which a comma in a prompt needs no quotes.
NO_SEPARATOR = "\x1f"
SEPARATORS = (NO_SEPARATOR, ",", ";", "\t", "|")
MAX_HEADER_LINE = 50


class Header(NamedTuple):
    line: int  # 1-based.
    separator: str
    cells: list[str]

    @property
    def columns(self) -> dict[str, str]:
        return map_columns(tuple(self.cells))

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def text_index(self) -> int:
        """The index of the prompt or instruction column."""
        return self.cells.index(self.columns.get("prompt") or self.columns["instruction"])

    def has_name(self, *names: str) -> bool:
        return any(normalize_header(cell) in names for cell in self.cells)

    @property
    def has_standard_name(self) -> bool:
        """False for "Prompts", "text" and "description", which are common in titles and data."""
        return self.has_name(*PROMPT_COLUMNS, "caption")


def find_header(path: Path, lines: list[str]) -> Header:
    """Return the first line that names a text column, unless it is a title above another.

    Raise InputError if the header is ambiguous, because a wrong choice would drop rows.
    """
    parsed_lines = [
        _parse_header(line_number, line)
        for line_number, line in enumerate(lines[:MAX_HEADER_LINE], start=1)
    ]
    candidates = [header for header in parsed_lines if header.columns.keys() & set(PROMPT_COLUMNS)]
    if not candidates:
        raise InputError(
            f"{path} has no column named prompt, caption, text or instruction. Add a header "
            "line, or name the file .txt if each line is one prompt."
        )
    first_candidate = candidates[0]
    if _is_possible_data_row(first_candidate, lines):
        raise InputError(
            f"{path} has no header: line {first_candidate.line} names a column, but the lines "
            "above it resemble data rows. Make the first line a header with a column named prompt."
        )
    if first_candidate.has_standard_name or len(first_candidate.columns) > 1:
        return first_candidate
    for later_candidate in candidates[1:]:
        if later_candidate.cells == first_candidate.cells or not (
            later_candidate.has_standard_name or len(later_candidate.columns) > 1
        ):
            continue
        if first_candidate.width == 1 and _is_below_title(
            later_candidate, parsed_lines[first_candidate.line : later_candidate.line - 1]
        ):
            return later_candidate
        is_other_cell = (
            first_candidate.width > 1 and later_candidate.text_index != first_candidate.text_index
        )
        if len(later_candidate.columns) > 1 or not is_other_cell:
            text_header = first_candidate.cells[first_candidate.text_index]
            raise InputError(
                f"The header of {path} may be line {first_candidate.line} or line "
                f"{later_candidate.line}. Delete the lines above the header, or rename "
                f"{text_header!r} to prompt."
            )
    return first_candidate


def _is_below_title(header: Header, lines_between: list[Header]) -> bool:
    if len(header.columns) > 1 and header.has_standard_name:
        return True
    widths = [line.width for line in lines_between]
    return header.has_name(*PROMPT_COLUMNS) and (
        not any(widths) or (header.width > 1 and not widths[-1])
    )


def _is_possible_data_row(header: Header, lines: list[str]) -> bool:
    """Return whether `header` has one nonstandard name, below two lines at least as wide."""
    if header.line < 3 or len(header.columns) > 1 or header.has_name(*PROMPT_COLUMNS):
        return False
    preceding_rows = [_split_line(line, header.separator) for line in lines[: header.line - 1]]
    return sum(sum(map(bool, cells)) >= header.width for cells in preceding_rows) >= 2


def _parse_header(line_number: int, line: str) -> Header:
    headers = [
        Header(line_number, separator, _split_line(line, separator)) for separator in SEPARATORS
    ]
    return max(headers, key=lambda header: (len(header.columns), len(header.cells)))


def _split_line(line: str, separator: str) -> list[str]:
    rows = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]
