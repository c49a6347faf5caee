"""Rejects a `Spec` that no image can satisfy."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from redraft.errors import ContradictionError
from redraft.scene.colors import BASIC_COLORS
from redraft.scene.inflection import add_article, pluralize
from redraft.scene.spec import ObjectRequirement, Relation, Spec

# The axis on which each relation orders two objects, and whether the subject comes first.
_RELATION_AXES = {
    "left of": ("x", True), "right of": ("x", False),
    "above": ("y", True), "on": ("y", True), "below": ("y", False),
    "smaller than": ("size", True), "larger than": ("size", False),
}  # fmt: skip
_AXIS_SIDES = {"x": ("left", "right"), "y": ("top", "bottom")}


def reject_contradictions(spec: Spec) -> None:
    """Raise `ContradictionError`, naming the conflicting requirements, if `spec` has any."""
    conflict = (
        _find_count_conflict(spec) or _find_region_conflict(spec) or _find_relation_cycle(spec)
    )
    if conflict:
        raise ContradictionError(
            f"The prompt contradicts itself: it asks for {' but also '.join(conflict)}. "
            "Remove or reword one of them."
        )


def _find_count_conflict(spec: Spec) -> list[str]:
    unqualified = [entry for entry in spec.objects if not entry.is_qualified]
    entries = list({repr(entry): entry for entry in unqualified}.values())
    for limit in entries:
        if limit.at_most is None:
            continue
        disjoint: list[ObjectRequirement] = []
        subsets = [entry for entry in entries if _is_subset(entry, limit)]
        for entry in subsets:
            if entry.at_least > limit.at_most:
                return [_format_requirement(entry), _format_requirement(limit)]
        for entry in sorted(subsets, key=lambda entry: -entry.at_least):
            if entry is not limit and all(_is_disjoint(entry, other) for other in disjoint):
                disjoint.append(entry)
        if sum(entry.at_least for entry in disjoint) > limit.at_most:
            return [" and ".join(map(_format_requirement, disjoint)), _format_requirement(limit)]
    return []


def _is_subset(entry: ObjectRequirement, limit: ObjectRequirement) -> bool:
    """Return whether every object that matches `entry` also matches `limit`."""
    return (
        entry.noun == limit.noun
        and set(limit.attributes) <= set(entry.attributes)
        and limit.place in (None, entry.place)
    )


def _is_disjoint(first: ObjectRequirement, second: ObjectRequirement) -> bool:
    """Return whether no object can match both requirements."""
    colors = [set(entry.attributes).intersection(BASIC_COLORS) for entry in (first, second)]
    sides = {*(first.place or "").split(), *(second.place or "").split()}
    is_opposite = any(sides.issuperset(axis_sides) for axis_sides in _AXIS_SIDES.values())
    return is_opposite or (all(colors) and not colors[0] & colors[1])


def _find_region_conflict(spec: Spec) -> list[str]:
    for relation in spec.relations:
        axis, first, second = _get_axis_order(relation)
        start, end = _AXIS_SIDES.get(axis, (None, None))
        first_entry, second_entry = spec.objects[first], spec.objects[second]
        if end in (first_entry.place or "").split() and start in (second_entry.place or "").split():
            return [
                f"{_format_requirement(first_entry)} and {_format_requirement(second_entry)}",
                _format_relation(relation, spec),
            ]
    return []


def _find_relation_cycle(spec: Spec) -> list[str]:
    axes: defaultdict[str, dict[tuple[int, int], Relation]] = defaultdict(dict)
    for relation in spec.relations:
        axis, first, second = _get_axis_order(relation)
        # Among several cats, one can be left of a dog while another is right of it.
        is_singular = all(spec.objects[index].at_least <= 1 for index in (first, second))
        if axis and is_singular and first != second:
            axes[axis][first, second] = relation
    for edges in axes.values():
        sorter: TopologicalSorter[int] = TopologicalSorter()
        for first, second in edges:
            sorter.add(second, first)
        try:
            sorter.prepare()
        except CycleError as error:
            return [_format_relation(edges[edge], spec) for edge in pairwise(error.args[1])]
    return []


def _get_axis_order(relation: Relation) -> tuple[str, int, int]:
    """Return the axis of `relation`, or "", and its two object indices in ascending order."""
    axis, is_subject_first = _RELATION_AXES.get(relation.kind, ("", True))
    pair = relation.subject, relation.others[0]
    return (axis, *pair) if is_subject_first else (axis, pair[1], pair[0])


def _format_relation(relation: Relation, spec: Spec) -> str:
    subject, other = spec.objects[relation.subject], spec.objects[relation.others[0]]
    return f"the {_format_name(subject)} {relation.kind} the {_format_name(other)}"


def _format_name(entry: ObjectRequirement) -> str:
    return " ".join([*entry.attributes, entry.noun])


def _format_requirement(entry: ObjectRequirement) -> str:
    min_count, max_count = entry.at_least, entry.at_most
    name = (
        _format_name(entry)
        if (min_count if max_count is None else max_count) == 1
        else pluralize(_format_name(entry))
    )
    if max_count is None:
        text = add_article(name) if min_count == 1 else f"at least {min_count} {name}"
    else:
        text = (
            f"{'exactly' if min_count == max_count else 'at most'} {max_count} {name}"
            if max_count
            else f"no {name}"
        )
    return f"{text} at the {entry.place}" if entry.place else text
