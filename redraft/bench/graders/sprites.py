"""Grades detected sprites against a prompt's answer, independently of the loop's checks."""

from redraft.bench.graders.sprite_detector import Sprite
from redraft.scene.box import Box
from redraft.scene.spec import Spec


def find_failed_kinds(sprites: list[Sprite], answer: Spec) -> list[str]:
    """Return the requirement kinds that `sprites` violate, or an empty list.

    A number is exact, and includes objects of other colors. "A" means at least one.
    """
    failed, groups = set(), []
    for requirement in answer.objects:
        same_noun = [sprite for sprite in sprites if sprite.noun == requirement.noun]
        matching = [
            sprite for sprite in same_noun if requirement.attributes in ([], [sprite.color])
        ]
        groups.append([sprite.box for sprite in matching])
        exceeds_maximum = requirement.at_most is not None and len(same_noun) > requirement.at_most
        if exceeds_maximum or len(same_noun) < requirement.at_least:
            failed.add("count" if requirement.at_least else "absence")
        if len(matching) < min(requirement.at_least, len(same_noun)):
            failed.add("attribute")
    for relation in answer.relations:
        subjects, others = groups[relation.subject], groups[relation.others[0]]
        satisfying = [
            box
            for box in subjects
            if any(_is_beyond_edge(box, other, relation.kind) for other in others)
        ]
        if others and len(satisfying) < min(
            answer.objects[relation.subject].at_least, len(subjects)
        ):
            failed.add("position")
    return sorted(failed)


def _is_beyond_edge(box: Box, other: Box, direction: str) -> bool:
    """Return whether the center of `box` lies beyond the edge of `other` in `direction`."""
    return {
        "left of": box.x < other.left,
        "right of": box.x > other.right,
        "above": box.y < other.top,
        "below": box.y > other.bottom,
    }[direction]
