"""Reads JSON Lines, a JSON array, and an object that wraps an array."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from redraft.errors import InputError
from redraft.interfaces.batch.columns import PROMPT_COLUMNS, map_columns
from redraft.interfaces.batch.input_row import InputRow, replace_surrogates


class _JsonObject(dict[str, object]):
    """Records duplicate keys, of which `json` keeps only the last value."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        key_counts = Counter(key for key, _ in pairs)
        self.repeated_keys = [key for key, count in key_counts.items() if count > 1]


def read_json_rows(
    path: Path, lines: list[str], on_message: Callable[[str], None]
) -> Iterator[InputRow]:
    """Yield the rows of `lines`. Rows of a single JSON document are numbered by array index."""
    text = "".join(lines).strip()
    try:
        document = _parse_json(text)
    except (ValueError, RecursionError) as error:
        if text.startswith("[") or text.partition("\n")[0].rstrip().endswith(("{", "[")):
            raise InputError(f"{path} is not JSON: {error}.") from None
        yield from _read_json_lines(lines)
    else:
        for line_number, row in enumerate(_get_rows(path, document), start=1):
            yield _create_input_row(line_number, row)


def _read_json_lines(lines: list[str]) -> Iterator[InputRow]:
    for line_number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                yield _create_input_row(line_number, _parse_json(line))
            except (ValueError, RecursionError) as error:
                yield _create_error_row(line_number, getattr(error, "msg", error))


def _parse_json(text: str) -> object:
    return json.loads(text, parse_constant=lambda name: None, object_pairs_hook=_JsonObject)


def _get_rows(path: Path, document: object) -> list[object]:
    if isinstance(document, list):
        return document
    if isinstance(document, _JsonObject) and not document.repeated_keys:
        arrays = {key: value for key, value in document.items() if isinstance(value, list)}
        if len(arrays) == len(document) == 1:
            return next(iter(arrays.values()))
        if arrays and not any(isinstance(value, str) for value in _get_text_values(document)):
            raise InputError(
                f"{path} is one JSON object with the keys {list(document)[:10]}. Write an array of "
                'rows, or an object with only that array, such as {"prompts": ["..."]}.'
            )
    return [document]


def _get_text_values(row: dict[str, object]) -> list[object]:
    return [row[key] for column, key in map_columns(tuple(row)).items() if column in PROMPT_COLUMNS]


def _create_input_row(line_number: int, row: object) -> InputRow:
    if isinstance(row, str):
        row = _JsonObject([("prompt", row)])
    if not isinstance(row, _JsonObject):
        return _create_error_row(line_number, "The row is not a JSON object")
    if row.repeated_keys:
        return _create_error_row(line_number, f"The row repeats the key {row.repeated_keys[0]!r}")
    values = {key: value for key, value in row.items() if value is not None}
    if any(isinstance(value, list | dict) for value in _get_text_values(values)):
        return _create_error_row(line_number, "The prompt is an array or an object, not a string")
    return InputRow(
        line_number, {replace_surrogates(key): _format_cell(value) for key, value in values.items()}
    )


def _create_error_row(line_number: int, cause: object) -> InputRow:
    return InputRow(line_number, {}, f'{cause}. Write one {{"prompt": "..."}} per line.')


def _format_cell(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return replace_surrogates(text.strip())
