"""Formats requirements and objects as English text."""

from collections.abc import Iterable

from redraft.scene.inflection import add_article, pluralize
from redraft.scene.layout import SceneObject
from redraft.scene.spec import ObjectRequirement, Relation, Spec

NUMBER_WORDS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]


def format_number(count: int) -> str:
    return NUMBER_WORDS[count] if count < len(NUMBER_WORDS) else str(count)


def format_count(count: int, noun: str, attributes: Iterable[str] = ()) -> str:
    return " ".join([format_number(count), *attributes, noun if count == 1 else pluralize(noun)])


def describe_requirement(requirement: ObjectRequirement) -> str:
    min_count, max_count = requirement.at_least, requirement.at_most
    text = format_count(
        min_count if max_count is None else max_count, requirement.noun, requirement.attributes
    )
    if max_count is None and min_count == 1:
        text = add_article(" ".join([*requirement.attributes, requirement.noun]))
    elif max_count is None:
        text = f"at least {text}"
    elif min_count != max_count:
        text = f"{format_number(min_count)} to {text}" if min_count else f"at most {text}"
    if requirement.place is None:
        return text
    preposition = {"centre": "in", "left": "on", "right": "on"}.get(requirement.place, "at")
    return f"{text} {preposition} the {requirement.place}"


def describe_relation(relation: Relation, spec: Spec) -> str:
    others = " and ".join(describe_requirement(spec.objects[index]) for index in relation.others)
    kind = f"to the {relation.kind}" if relation.kind.endswith(" of") else relation.kind
    return f"{describe_requirement(spec.objects[relation.subject])} {kind} {others}"


def format_objects(objects: Iterable[SceneObject]) -> str:
    return ", ".join(f"{scene_object.label} ({scene_object.score:.0%})" for scene_object in objects)
