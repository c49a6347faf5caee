"""Where an added object must be. An instruction editor chooses its exact box."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from redraft.scene.box import Box
from redraft.scene.commands import EditCommand
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.spatial_relations import score_region, score_relation
from redraft.scene.spec import Region, RelationKind, Spec

type PositionKind = RelationKind | Literal["in"]

MIN_FIXED_BOX_IOU = 0.5
MIN_FIXED_BOX_CONTAINMENT = 0.85
MIN_INSIDE_FRACTION = 0.5  # Of the box of an object that is "in" another.
INVERSE_RELATIONS: dict[RelationKind, RelationKind] = {
    "left of": "right of",
    "right of": "left of",
    "above": "below",
    "below": "above",
    "next to": "next to",
    "larger than": "smaller than",
    "smaller than": "larger than",
}


@dataclass(frozen=True)
class PositionConstraints:
    regions: tuple[Region, ...] = ()
    relations: tuple[tuple[PositionKind, tuple[SceneObject, ...]], ...] = ()
    fixed_box: Box | None = None  # A box that the user chose.

    def is_satisfied(self, box: Box, image_bounds: Box) -> bool:
        return (
            all(score_region(box, region, image_bounds) == 1 for region in self.regions)
            and all(_holds(box, kind, others) for kind, others in self.relations)
            and (self.fixed_box is None or _is_in_fixed_box(box, self.fixed_box))
        )


def derive_constraints(
    planned: SceneObject, layout: Layout, spec: Spec, commands: list[EditCommand]
) -> PositionConstraints:
    """Return the constraints of `spec` and `commands` that the box of `planned` satisfies."""
    own_commands = [each for each in commands if (each.verb, each.noun) == ("add", planned.noun)]
    regions = [each.place for each in spec.objects if each.noun == planned.noun]
    regions += [command.place for command in own_commands]
    # Each has the nouns of the other objects. None stands for the user's `target` or an id.
    relations: list[tuple[PositionKind, list[str | None]]] = [
        (command.relation, [command.other.noun])
        for command in own_commands
        if command.relation and command.other
    ]
    for relation in spec.relations:
        subject = spec.objects[relation.subject].noun
        others: list[str | None] = [spec.objects[index].noun for index in relation.others]
        if subject == planned.noun:
            relations.append((relation.kind, others))
        elif others == [planned.noun] and relation.kind in INVERSE_RELATIONS:
            relations.append((INVERSE_RELATIONS[relation.kind], [subject]))
    return PositionConstraints(
        tuple(
            region
            for region in dict.fromkeys(regions)
            if region and score_region(planned.box, region, layout.image_bounds) == 1
        ),
        tuple(
            (kind, references)
            for kind, nouns in relations
            if (references := _find_references(planned, kind, nouns, layout))
        ),
        planned.box if any(command.point for command in own_commands) else None,
    )


def _is_in_fixed_box(box: Box, fixed_box: Box) -> bool:
    return (
        box.compute_iou(fixed_box) >= MIN_FIXED_BOX_IOU
        or box.compute_containment_ratio(fixed_box) >= MIN_FIXED_BOX_CONTAINMENT
    )


def _holds(box: Box, kind: PositionKind, others: tuple[SceneObject, ...]) -> bool:
    if kind == "in":
        return box.compute_containment_ratio(others[0].box) >= MIN_INSIDE_FRACTION
    return score_relation(box, kind, [other.box for other in others]) == 1


def _find_references(
    planned: SceneObject, kind: PositionKind, nouns: list[str | None], layout: Layout
) -> tuple[SceneObject, ...]:
    """Return the nearest objects of `nouns` to which `planned` is in the relation `kind`."""
    candidates = sorted(
        (
            other
            for other in layout.things
            if other.id != planned.id and (None in nouns or other.noun in nouns)
        ),
        key=lambda other: (
            not other.is_user_selected,
            not other.is_confident,
            abs(other.box.x - planned.box.x) + abs(other.box.y - planned.box.y),
        ),
    )
    groups = combinations(candidates, 2 if kind == "between" else 1)
    return next((group for group in groups if _holds(planned.box, kind, group)), ())
