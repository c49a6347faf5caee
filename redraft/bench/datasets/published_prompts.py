"""The prompts of LMD (Lian et al.) and GenEval (Ghosh et al.), rebuilt from their templates."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from redraft.scene.colors import BASIC_COLORS
from redraft.scene.spec import ObjectRequirement, Region, Relation, Spec
from redraft.schema import FrozenModel


class BenchPrompt(FrozenModel):
    task: str
    prompt: str
    answer: Spec  # For graders only. The agent is given the prompt alone.


# SHA-256 of the published prompts, one per line.
CHECKSUMS = {
    "lmd": "33a6ef1df4009c52d7f6e2d32d11cb520f394dd52a5f47cc24c6d4f637cb02f6",
    "geneval": "55b6e3650e980c13daf30569eb666e000faf19bfc2b7b4cbe999fcdb7aa9d680",
}
LMD_NOUNS = ("backpack", "book", "bottle", "bowl", "car", "cat", "chair", "cup", "dog", "laptop")
_GENEVAL_NOUNS = """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign
    parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella
    handbag tie suitcase frisbee skis snowboard sports_ball kite baseball_bat baseball_glove
    skateboard surfboard tennis_racket bottle wine_glass cup fork knife spoon bowl banana apple
    sandwich orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant bed
    dining_table toilet tv laptop computer_mouse tv_remote computer_keyboard cell_phone microwave
    oven toaster sink refrigerator book clock vase scissors teddy_bear hair_drier toothbrush"""
GENEVAL_NOUNS = tuple(noun.replace("_", " ") for noun in _GENEVAL_NOUNS.split())
_NUMBERS = ("zero", "one", "two", "three", "four", "five")
_SIDES: list[tuple[Region, Region]] = [
    ("left", "right"), ("right", "left"), ("top", "bottom"), ("bottom", "top"),
]  # fmt: skip
_RELATIONS = ("left of", "right of", "above", "below")


@cache
def build_lmd_prompts() -> tuple[BenchPrompt, ...]:
    """Return the 400 prompts in published order. Only 250 are distinct, so seeds must differ."""
    return tuple(
        _build_prompt(task, f"A realistic photo of a scene {text}", objects)
        for task, text, objects in _generate_lmd_rows()
    )


@cache
def build_geneval_prompts() -> tuple[BenchPrompt, ...]:
    """Return the 553 prompts in published order, including their misspelled plurals."""
    return tuple(parse_geneval_row(row) for row in build_geneval_metadata())


def build_geneval_metadata() -> list[dict[str, Any]]:
    """Return the rows of the official evaluation_metadata.jsonl.

    NumPy does not guarantee this random stream across versions, so a test verifies the checksum.
    """
    rows = {row["prompt"]: row for row in _generate_geneval_rows(np.random.default_rng(43))}
    return list(rows.values())


def parse_geneval_row(row: dict[str, Any]) -> BenchPrompt:
    """Convert one row of GenEval's metadata."""
    limits = {limit["class"]: limit["count"] - 1 for limit in row.get("exclude", [])}
    objects, relations = [], []
    for index, item in enumerate(row["include"]):
        noun, colors = item["class"], [item["color"]] if "color" in item else []
        objects.append(
            ObjectRequirement(
                noun=noun, attributes=colors, at_least=item["count"], at_most=limits.get(noun)
            )
        )
        if "position" in item:
            kind, other = item["position"]
            relations.append(Relation(subject=index, kind=kind, others=[other]))
    answer = Spec(prompt=row["prompt"], objects=objects, relations=relations)
    return BenchPrompt(task=row["tag"], prompt=row["prompt"], answer=answer)


def _build_prompt(task: str, prompt: str, objects: list[ObjectRequirement]) -> BenchPrompt:
    return BenchPrompt(task=task, prompt=prompt, answer=Spec(prompt=prompt, objects=objects))


def _generate_lmd_rows() -> Iterator[tuple[str, str, list[ObjectRequirement]]]:
    for noun, _ in product(LMD_NOUNS, range(10)):
        yield "negation", f"without {noun}s", [ObjectRequirement(noun=noun, at_least=0, at_most=0)]
    for count, noun, _ in product(range(1, 6), LMD_NOUNS, range(2)):
        text = f"with {_NUMBERS[count]} {noun}{'s' * (count > 1)}"
        yield "numeracy", text, [ObjectRequirement(noun=noun, at_least=count, at_most=count)]
    for seed in range(100):
        rng = np.random.RandomState(seed)
        colors = rng.choice(BASIC_COLORS, 2, replace=False).tolist()
        pairs = list(zip(colors, rng.choice(LMD_NOUNS, 2, replace=False).tolist(), strict=True))
        text = "with " + " and ".join(
            _add_naive_article(f"{color} {noun}") for color, noun in pairs
        )
        yield (
            "attribution",
            text,
            [ObjectRequirement(noun=noun, attributes=[color]) for color, noun in pairs],
        )
    for seed in range(25):
        rng = np.random.RandomState(seed)
        for sides in _SIDES:
            placements = list(
                zip(rng.choice(LMD_NOUNS, 2, replace=False).tolist(), sides, strict=True)
            )
            text = "with " + " and ".join(f"a {noun} on the {side}" for noun, side in placements)
            yield (
                "spatial",
                text,
                [ObjectRequirement(noun=noun, place=side) for noun, side in placements],
            )


def _generate_geneval_rows(rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    colors = [color for color in BASIC_COLORS if color != "gray"]
    nouns, non_person_nouns = GENEVAL_NOUNS, GENEVAL_NOUNS[1:]

    def sample_words(words: Sequence[str], count: int) -> list[str]:
        return [words[int(index)] for index in rng.choice(len(words), size=count, replace=False)]

    def sample_word(words: Sequence[str]) -> str:
        return words[rng.choice(len(words))]

    for noun in sample_words(nouns, len(nouns)):
        yield _build_row("single_object", _add_naive_article(noun), [_build_item(noun)])
    for _ in range(100):
        pair = sample_words(nouns, 2)
        yield _build_row(
            "two_object", " and ".join(map(_add_naive_article, pair)), list(map(_build_item, pair))
        )
    for _ in range(100):
        noun, count = sample_word(nouns), int(rng.integers(2, 4, endpoint=True))
        text = f"{_NUMBERS[count]} {noun}{'es' if noun.endswith('s') else 's'}"
        yield _build_row(
            "counting", text, [_build_item(noun, count)], exclude=[_build_item(noun, count + 1)]
        )
    for _ in range(100):
        noun, color = sample_word(non_person_nouns), sample_word(colors)
        yield _build_row(
            "colors", _add_naive_article(f"{color} {noun}"), [_build_item(noun, color=color)]
        )
    for _ in range(100):
        (first, second), kind = sample_words(nouns, 2), sample_word(_RELATIONS)
        include = [_build_item(second), _build_item(first, position=[kind, 0])]
        yield _build_row(
            "position", f"{_add_naive_article(first)} {kind} {_add_naive_article(second)}", include
        )
    for _ in range(100):
        pairs = list(zip(sample_words(non_person_nouns, 2), sample_words(colors, 2), strict=True))
        text = " and ".join(_add_naive_article(f"{color} {noun}") for noun, color in pairs)
        yield _build_row(
            "color_attr", text, [_build_item(noun, color=color) for noun, color in pairs]
        )


def _build_row(
    task: str, text: str, include: list[dict[str, Any]], **extra_fields: Any
) -> dict[str, Any]:
    return {"tag": task, "include": include, **extra_fields, "prompt": f"a photo of {text}"}


def _build_item(noun: str, count: int = 1, **extra_fields: Any) -> dict[str, Any]:
    return {"class": noun, "count": count, **extra_fields}


def _add_naive_article(words: str) -> str:
    """Prefix the article by the benchmarks' own rule, which yields "a skis"."""
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"
