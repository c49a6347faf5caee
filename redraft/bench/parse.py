"""`bench parse`: scores the grammar on a prompt file, against the file's answers if it has any."""

import re
from collections import Counter
from pathlib import Path
from random import Random
from statistics import median
from time import perf_counter

from redraft.bench.datasets.claims import Half
from redraft.bench.datasets.prompt_files import PromptCase, read_cases
from redraft.bench.datasets.slips import add_slips
from redraft.bench.instructions import bench_instructions, read_instructions
from redraft.errors import ContradictionError, InputError
from redraft.scene.contradictions import reject_contradictions
from redraft.scene.grammar import parse_prompt
from redraft.scene.spec import Spec

# A weight, a flag, a tag or a keyword of an image tool.
_SYNTAX_TOKEN = re.compile(r"--\w|::|[a-z]:\ ?\d\.\d|<\w+:|\w\+\+|[{}]|\(\ ?\(|\bBREAK\b|^[\d.:]+$")


def bench_parse(
    path: Path, half: Half = "all", slips: bool = False
) -> dict[str, float | int | str]:
    """Score `path`: a GenEval, NSR-1K or HRS file, a prompt list, or the name lmd or geneval.

    `claimed` is the fraction of prompts with no unparsed clause, `settled` the fraction that boxes
    alone decide, and `right` the fraction of the claimed prompts that match the answer.
    `half` is "test" for the odd-numbered rows. `slips` adds grammatical errors to each prompt.
    """
    if instructions := read_instructions(path):
        return bench_instructions(instructions)
    file_format, cases = read_cases(path)
    cases = {"all": cases, "test": cases[0::2], "tune": cases[1::2]}[half]
    if not cases:
        raise InputError(f"{path} has no prompt in half={half}.")
    counters: Counter[str] = Counter()
    seconds = []
    for case in cases:
        prompt = add_slips(case.prompt, Random(case.prompt)) if slips else case.prompt
        start = perf_counter()
        try:
            spec = parse_prompt(prompt)
        except Exception:  # Crashes are a reported metric.
            counters["crashes"] += 1
        else:
            counters.update(_list_counters(case, spec))
        seconds.append(perf_counter() - start)

    def compute_fraction(counter: str, total: int) -> float:
        return round(counters[counter] / max(total, 1), 4)

    metrics: dict[str, float | int | str] = {
        "format": file_format,
        "prompts": len(cases),
        "claimed": compute_fraction("claimed", len(cases)),
        "settled": compute_fraction("settled", len(cases)),
        **{
            name: counters[name]
            for name in ("crashes", "refused", "syntax tokens", "exact counts", "absences")
        },
        "median ms": round(1000 * median(seconds), 2),
    }
    if cases[0].answer:
        metrics["right"] = compute_fraction("right", counters["claimed"])
        metrics["objects right"] = compute_fraction("objects right", len(cases))
        for name in ("counts found", "counts too high"):
            metrics[name] = compute_fraction(name, counters["requested"])
        for task in dict.fromkeys(case.task for case in cases):
            metrics[f"{task}: claimed"] = compute_fraction(
                f"{task} claimed", sum(case.task == task for case in cases)
            )
            metrics[f"{task}: right"] = compute_fraction(
                f"{task} right", counters[f"{task} claimed"]
            )
    return metrics


def matches_answer(case: PromptCase, spec: Spec) -> bool:
    """Return whether the objects, counts, colors, regions and relations equal the answer."""
    if case.answer is None:
        return False
    if case.is_partial:
        return _matches_partial_answer(spec, case.answer)
    return _extract_constraints(spec) == _extract_constraints(case.answer)


def _list_counters(case: PromptCase, spec: Spec) -> list[str]:
    counters = [
        "exact counts" if entry.at_most else "absences"
        for entry in spec.objects
        if entry.at_most is not None
    ]
    requirements = [*spec.open, *(" ".join([*each.attributes, each.noun]) for each in spec.objects)]
    counters += ["syntax tokens" for text in requirements if _SYNTAX_TOKEN.search(text)]
    try:
        reject_contradictions(spec)
    except ContradictionError:
        counters.append("refused")
    if case.answer:
        counters += _list_object_counters(spec, case.answer)
    if not spec.unread:
        counters += ["claimed", f"{case.task} claimed"]
        counters += ["settled"] * (bool(spec.objects) and not spec.open)
        counters += ["right", f"{case.task} right"] * matches_answer(case, spec)
    return counters


def _list_object_counters(spec: Spec, answer: Spec) -> list[str]:
    """Compare the objects alone, whether or not every clause was parsed."""
    is_right = Counter(map(repr, spec.objects)) == Counter(map(repr, answer.objects))
    counters = ["objects right"] * is_right
    for expected in answer.objects:
        # "Keyboard" matches "computer keyboard", in either direction.
        counts = [
            entry.at_least
            for entry in spec.objects
            if f" {entry.noun}".endswith(f" {expected.noun}")
            or expected.noun.endswith(f" {entry.noun}")
        ]
        counters.append("requested")
        counters += ["counts found"] * (max(counts, default=None) == expected.at_least)
        counters += ["counts too high"] * (max(counts, default=0) > expected.at_least)
    return counters


def _extract_constraints(spec: Spec) -> tuple[Counter[str], set[tuple[str, ...]]]:
    """Return the constraints that boxes decide, in an order-independent form."""
    return Counter(map(repr, spec.objects)), _normalize_relations(
        spec, [entry.noun for entry in spec.objects]
    )


def _normalize_relations(spec: Spec, names: list[str]) -> set[tuple[str, ...]]:
    relations = set()
    for relation in spec.relations:
        subject, others = names[relation.subject], sorted(names[index] for index in relation.others)
        if relation.kind == "next to":
            subject, *others = sorted([subject, *others])
        relations.add((subject, relation.kind, *others))
    return relations


def _matches_partial_answer(spec: Spec, answer: Spec) -> bool:
    """Match an `answer` that labels only some of a caption's objects, by a class such as "cup".

    Each labeled object must be required under a noun that ends in its class, with the labeled
    count as its lower bound, and each labeled relation must be present.
    """
    classes = [entry.noun for entry in answer.objects]
    names = [
        next((name for name in classes if f" {entry.noun}".endswith(f" {name}")), entry.noun)
        for entry in spec.objects
    ]
    counts = {(name, entry.at_least) for name, entry in zip(names, spec.objects, strict=True)}
    labeled = {(entry.noun, entry.at_least) for entry in answer.objects}
    return labeled <= counts and _normalize_relations(answer, classes) <= _normalize_relations(
        spec, names
    )
