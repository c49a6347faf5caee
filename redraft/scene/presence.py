"""Revises box findings for nouns that have no confident box but may be in the image."""

from collections.abc import Mapping
from typing import NamedTuple

from redraft.scene.findings import PRIOR_PROBABILITY, UNMET_THRESHOLD, Finding
from redraft.scene.inflection import pluralize
from redraft.scene.requirement_keys import BoxRequirement, list_nouns
from redraft.scene.spec import ObjectRequirement, Spec


class Presence(NamedTuple):
    probability: float  # That the image has at least one object of the noun.
    box_probability: float  # The same, from the boxes alone.
    evidence: str

    @property
    def miss_probability(self) -> float:
        """The probability of an object that has no box."""
        return max(self.probability - self.box_probability, 0) / (1 - self.box_probability)


def apply_presences(
    finding: Finding, requirement: BoxRequirement, spec: Spec, presences: Mapping[str, Presence]
) -> Finding:
    """Return `finding`, revised by the `presences` of the nouns in `requirement`."""
    nouns = [noun for noun in list_nouns(requirement, spec) if noun in presences]
    if not nouns:
        return finding
    presence = min((presences[noun] for noun in nouns), key=lambda each: each.miss_probability)
    evidence = " ".join(presences[noun].evidence for noun in nouns)
    count_range = None
    if isinstance(requirement, ObjectRequirement) and requirement.is_noun_only:
        count_range = requirement.at_least, requirement.at_most
    if count_range == (1, None):
        probability = presence.probability
    elif count_range == (0, 0):
        probability = 1 - presence.probability
    elif presence.miss_probability >= UNMET_THRESHOLD and count_range != (0, None):
        probability = PRIOR_PROBABILITY
        evidence += f" Without boxes of the {pluralize(nouns[0])}, this cannot be verified."
    elif finding.status == "unmet" and presence.probability < UNMET_THRESHOLD:
        probability = finding.chance
    else:
        return finding
    return Finding.from_probability(
        finding.requirement,
        finding.kind,
        probability,
        evidence,
        finding.things,
        key=finding.requirement_key,
    )
