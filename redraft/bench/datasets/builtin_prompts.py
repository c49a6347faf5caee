"""Prompts in the builtin model's vocabulary, each built together with its answer."""

from random import Random

from redraft.bench.builtin_vocabulary import COLORS, NOUNS
from redraft.bench.datasets.published_prompts import BenchPrompt
from redraft.errors import InputError
from redraft.scene.descriptions import format_count
from redraft.scene.inflection import add_article, pluralize
from redraft.scene.spec import ObjectRequirement, Relation, RelationKind, Spec

DIRECTIONS: dict[RelationKind, str] = {
    "left of": "to the left of", "right of": "to the right of", "above": "above", "below": "below",
}  # fmt: skip
KINDS = ("absence", "count", "attribute", "position")
HARD_TASK = "hard"
KIND_COMBINATIONS = [set(KINDS), *(set(KINDS) - {kind} for kind in KINDS)]
MAX_OBJECTS = 5
MAX_PROMPTS = 960  # An eighth are position prompts, of which only 120 exist.


def build_builtin_prompts(count: int, seed: int) -> list[BenchPrompt]:
    """Return `count` distinct prompts. Every second one is hard: it combines 3 or 4 `KINDS`."""
    if count > MAX_PROMPTS:
        raise InputError(
            f"prompts={count} is too many: the vocabulary allows at most {MAX_PROMPTS}."
        )
    rng = Random(seed)
    prompts: dict[str, BenchPrompt] = {}
    while len(prompts) < count:
        pair_index, is_hard = divmod(len(prompts), 2)
        task = HARD_TASK if is_hard else KINDS[pair_index % len(KINDS)]
        answer = _sample_answer(
            KIND_COMBINATIONS[pair_index % len(KIND_COMBINATIONS)] if is_hard else {task}, rng
        )
        prompts[answer.prompt] = BenchPrompt(task=task, prompt=answer.prompt, answer=answer)
    return list(prompts.values())


def _sample_answer(kinds: set[str], rng: Random) -> Spec:
    *nouns, absent_noun = rng.sample(NOUNS, 3)
    counts: list[int | None] = [None, None]
    if kinds == {"absence"}:
        counts = counts[: rng.randint(0, 2)]
    elif "count" in kinds and len(kinds) == 1 and rng.random() < 0.5:
        counts = [rng.randint(2, MAX_OBJECTS)]
    elif "count" in kinds:
        counts = [rng.randint(2, 3), 1 if "position" in kinds else rng.randint(1, 2)]
    objects = [
        ObjectRequirement(
            noun=noun,
            attributes=[color] * ("attribute" in kinds),
            at_least=count or 1,
            at_most=count,
        )
        for noun, color, count in zip(nouns, rng.sample(COLORS, 2), counts, strict=False)
    ]
    direction = rng.choice(list(DIRECTIONS))
    relations = [Relation(subject=0, kind=direction, others=[1])] * ("position" in kinds)
    text = f" {DIRECTIONS[direction] if relations else 'and'} ".join(
        map(_format_requirement, objects)
    )
    if "absence" in kinds:
        conjunction = rng.choice([" and no", ", without any"]) if objects else "a scene without"
        text += f"{conjunction} {pluralize(absent_noun)}"
        objects.append(ObjectRequirement(noun=absent_noun, at_least=0, at_most=0))
    return Spec(prompt=text, objects=objects, relations=relations)


def _format_requirement(requirement: ObjectRequirement) -> str:
    if requirement.at_most:
        return format_count(requirement.at_most, requirement.noun, requirement.attributes)
    return add_article(" ".join([*requirement.attributes, requirement.noun]))
