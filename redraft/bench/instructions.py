"""`bench parse` on edit instructions: the fraction that the grammar accepts."""

import json
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

from redraft.errors import InputError
from redraft.scene.commands import UnparsedInstructionError
from redraft.scene.grammar import parse_instruction


class InstructionCase(NamedTuple):
    text: str
    is_held_out: bool


def read_instructions(path: Path) -> list[InstructionCase]:
    """Return the rows of a MagicBrush-style .jsonl, or [] if its first row has no `instruction`.

    A row is held out if the CRC-32 of its `img_id`, or else of its text, is odd.
    """
    lines: list[str] = []
    with suppress(OSError, ValueError, IndexError, TypeError):  # `read_cases` reports these.
        if path.suffix.lower() == ".jsonl":
            rows = list(filter(str.strip, path.read_text(encoding="utf-8-sig").split("\n")))
            lines = rows if "instruction" in json.loads(rows[0]) else []
    cases = []
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line)
            key = str(row.get("img_id", row["instruction"])).encode()
            cases.append(InstructionCase(row["instruction"].strip(), zlib.crc32(key) % 2 == 1))
        except (ValueError, KeyError, AttributeError) as error:
            raise InputError(
                f"Row {number} of {path} is not an object with an `instruction` string ({error!r})."
            ) from error
    return cases


def bench_instructions(cases: list[InstructionCase]) -> dict[str, float | int | str]:
    """Return the accepted fraction of all `cases` and of the held-out ones, and the verb counts."""
    accepted, seconds = [], []
    verb_counts: Counter[str] = Counter()
    for case in cases:
        start = perf_counter()
        with suppress(UnparsedInstructionError):
            verb_counts.update(command.verb for command in parse_instruction(case.text))
            accepted.append(case)
        seconds.append(perf_counter() - start)
    held_out_count = sum(case.is_held_out for case in cases)
    return {
        "format": "instructions",
        "instructions": len(cases),
        "accepted": round(len(accepted) / len(cases), 4),
        "held out": held_out_count,
        "held out: accepted": round(
            sum(case.is_held_out for case in accepted) / max(held_out_count, 1), 4
        ),
        **{f"commands: {verb}": count for verb, count in verb_counts.most_common()},
        "median ms": round(1000 * median(seconds), 2),
    }
