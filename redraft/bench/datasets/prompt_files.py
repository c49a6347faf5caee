"""Readers of the public prompt files on which the grammar is scored, with their answers."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redraft.bench.datasets.published_prompts import (
    BenchPrompt,
    build_geneval_prompts,
    build_lmd_prompts,
    parse_geneval_row,
)
from redraft.errors import InputError
from redraft.scene.spec import ObjectRequirement, Relation, RelationKind, Spec

Row = dict[str, Any]
_NAMED_DATASETS = {"lmd": build_lmd_prompts, "geneval": build_geneval_prompts}
_RELATION_KINDS: dict[str, RelationKind] = {
    "left": "left of", "on the left of": "left of", "right": "right of",
    "on the right of": "right of", "top": "on", "on": "on", "above": "above", "over": "above",
    "bottom": "below", "below": "below", "under": "below", "beneath": "below",
    "next to": "next to", "between": "between", "among": "between", "in the middle of": "between",
    "bigger": "larger than", "larger": "larger than", "smaller": "smaller than",
}  # fmt: skip


@dataclass
class PromptCase:
    prompt: str
    task: str = ""
    answer: Spec | None = None
    is_partial: bool = False  # The answer labels only the image's main objects.


def read_cases(path: Path) -> tuple[str, list[PromptCase]]:
    """Return the format name and the prompts of `path`."""
    if str(path) in _NAMED_DATASETS:
        return str(path), [_convert_prompt(entry) for entry in _NAMED_DATASETS[str(path)]()]
    try:
        rows = _read_rows(path)
        if "include" in rows[0]:
            return "geneval", [_convert_prompt(parse_geneval_row(row)) for row in rows]
        if "num_object" in rows[0] or "relation" in rows[0]:
            return "nsr-1k", [_parse_nsr_row(row) for row in rows]
        if "meta_prompt" in rows[0]:
            return "hrs", [_parse_hrs_row(row) for row in rows]
        key = next(
            (key for key in rows[0] if key.strip().lower().rstrip("s") == "prompt"), "prompt"
        )
        return "list", [PromptCase(str(row[key])) for row in rows]
    except (OSError, ValueError, LookupError, TypeError, csv.Error) as error:
        raise InputError(
            f"Cannot read prompts from {path} ({error!r}). Pass lmd, geneval, a GenEval, NSR-1K "
            "or HRS file, a .txt with one prompt per line, or a .jsonl, .csv or .tsv with a "
            "prompt key."
        ) from error


def _read_rows(path: Path) -> list[Row]:
    text = path.read_text(encoding="utf-8-sig")
    lines = [line for line in text.split("\n") if line.strip()]
    match path.suffix.lower():
        case ".json":
            return list(json.loads(text))
        case ".jsonl":
            return [json.loads(line) for line in lines]
        case ".csv":
            return list(csv.DictReader(text.splitlines(keepends=True)))
        case ".tsv":
            return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [{"prompt": line} for line in lines]


def _convert_prompt(entry: BenchPrompt) -> PromptCase:
    return PromptCase(entry.prompt, entry.task, entry.answer)


def _require_exact_count(noun: str, object_count: int) -> ObjectRequirement:
    return ObjectRequirement(noun=noun, at_least=object_count, at_most=object_count)


def _parse_nsr_row(row: Row) -> PromptCase:
    relations = []
    if "num_object" in row:
        objects = [
            _require_exact_count(noun, object_count) for noun, object_count in row["num_object"]
        ]
    else:
        objects = [ObjectRequirement(noun=row[key][0]) for key in ("obj1", "obj2")]
        relations = [Relation(subject=0, kind=_RELATION_KINDS[row["relation"]], others=[1])]
    answer = Spec(prompt=row["prompt"], objects=objects, relations=relations)
    task = str(row.get("sub-type", row["type"]))
    return PromptCase(row["prompt"], task, answer, is_partial=row["type"] != "template")


def _parse_hrs_row(row: Row) -> PromptCase:
    if "vanilla_prompt" in row:
        objects = [
            _require_exact_count(row[f"obj{index}"], int(row[f"n{index}"]))
            for index in (1, 2)
            if row[f"obj{index}"]
        ]
        return PromptCase(row["vanilla_prompt"], "counting", Spec(prompt="", objects=objects))
    objects = [
        ObjectRequirement(
            noun=row[f"obj{index}"], attributes=[row[f"color{index}"]] if "color1" in row else []
        )
        for index in range(1, 5)
        if row[f"obj{index}"]
    ]
    kinds = [_RELATION_KINDS[row[key]] for key in ("rel1", "rel2") if row.get(key)]
    task = "color" if not kinds else "size" if kinds[0].endswith("than") else "spatial"
    answer = Spec(
        prompt="", objects=objects, relations=_build_hrs_relations(len(objects), kinds, task)
    )
    return PromptCase(row["meta_prompt"], task, answer)


def _build_hrs_relations(object_count: int, kinds: list[RelationKind], task: str) -> list[Relation]:
    """Pair objects with relations by the HRS templates: its rows list them separately."""
    if kinds[:1] == ["between"]:
        sides = [object_count - 2, object_count - 1]
        return [
            Relation(subject=subject, kind="between", others=sides)
            for subject in range(object_count - 2)
        ]
    if object_count == 4 and task == "size":
        triples = [(0, 0, 1), (0, 0, 2), (0, 1, 3)]
    else:
        subject_count = object_count - len(kinds)
        triples = [
            (subject, index, subject_count + index)
            for subject in range(subject_count)
            for index in range(len(kinds))
        ]
    return [
        Relation(subject=subject, kind=kinds[index], others=[other])
        for subject, index, other in triples
    ]
