"""Object mentions of a prompt, and their aggregation into count ranges."""

from collections import defaultdict
from dataclasses import dataclass

from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.noun_phrase import NounPhrase
from redraft.scene.spec import ObjectRequirement, Region


@dataclass(eq=False)
class Mention:
    phrase: NounPhrase
    is_detectable: bool  # If False, the mention is part of an open claim for the judge.
    region: Region | None = None
    possessor: Mention | None = None  # The mention that this one follows after "with".
    is_modified: bool = False  # A predicate distinguishes it from other mentions of its noun.
    is_subset: bool = False  # The "one black" of "two cats, one black".
    is_qualified: bool = False  # An unparsed part of the prompt could change it.
    is_restricted: bool = False  # An open requirement selects which objects its count covers.


def build_object_requirements(
    mentions: list[Mention], open_nouns: set[str]
) -> list[ObjectRequirement]:
    """Return one requirement per mention, in order, followed by the totals.

    `open_nouns` are the nouns of open claims. Their counts get no upper bound.
    """
    by_noun: defaultdict[str, list[Mention]] = defaultdict(list)
    for mention in mentions:
        if mention.phrase.at_least and not mention.is_subset:
            by_noun[mention.phrase.noun].append(mention)
    nouns = set(by_noun)
    # "Two people and a child" and "one dog and a toy dog" set no upper bound on the hypernym.
    hypernyms = {noun.rpartition(" ")[2] for noun in nouns - vocabulary.COMPOUNDS if " " in noun}
    hypernyms |= {"person"} if nouns & vocabulary.PEOPLE else set()

    requirements = {mention: _create_requirement(mention) for mention in mentions}
    totals: list[ObjectRequirement] = []
    for group in by_noun.values():
        totals += _sum_counts(group, requirements)
    return [
        requirement.replace_fields(at_most=None)
        if requirement.at_least
        and (requirement.noun in hypernyms or requirement.noun.split()[-1] in open_nouns)
        else requirement
        for requirement in [*requirements.values(), *totals]
    ]


def _create_requirement(mention: Mention) -> ObjectRequirement:
    phrase = mention.phrase
    return ObjectRequirement(
        noun=phrase.noun,
        attributes=phrase.attributes,
        at_least=phrase.at_least,
        at_most=phrase.at_most,
        place=mention.region,
        **_get_flags([mention]),
    )


def _get_flags(mentions: list[Mention]) -> dict[str, bool]:
    """Return the qualifier flags of a requirement whose bounds are derived from `mentions`."""
    is_qualified = any(mention.is_qualified for mention in mentions)
    is_restricted = not is_qualified and any(mention.is_restricted for mention in mentions)
    return {"is_qualified": is_qualified or is_restricted, "is_restricted": is_restricted}


def _sum_counts(
    group: list[Mention], requirements: dict[Mention, ObjectRequirement]
) -> list[ObjectRequirement]:
    """Return the totals of `group`, which has one noun, and update `requirements` in place.

    "Two cats on a sofa and one cat on a rug" is three cats, and neither count is an upper bound.
    """
    mentions_by_modifiers: defaultdict[tuple[frozenset[str], Region | None], list[Mention]] = (
        defaultdict(list)
    )
    for mention in group:
        mentions_by_modifiers[frozenset(mention.phrase.attributes), mention.region].append(mention)
    totals = []
    for (attributes, region), equivalent in mentions_by_modifiers.items():
        subsumed = [
            mention
            for (other_attributes, other_region), members in mentions_by_modifiers.items()
            if attributes <= other_attributes and region in (None, other_region)
            for mention in members
        ]
        # Unmodified counts are coreferent, so they are not summed and may contradict each other.
        is_restated = all(
            mention.phrase.determiner == "number" and not mention.is_modified
            for mention in equivalent
        )
        is_complete = len(subsumed) == len(equivalent) or all(
            mention.phrase.is_total for mention in equivalent
        )
        if len(subsumed) == 1 or (is_restated and is_complete):
            continue
        min_count = sum(mention.phrase.at_least for mention in subsumed)
        max_counts = [mention.phrase.at_most for mention in subsumed]
        max_count = None if None in max_counts else sum(filter(None, max_counts))
        # "Three cats, a black cat and two white cats" may list the same three again.
        if is_restated and equivalent == subsumed[:1] and equivalent[0].phrase.at_least > 1:
            min_count = max(
                equivalent[0].phrase.at_least, min_count - equivalent[0].phrase.at_least
            )
        total = requirements[equivalent[0]].replace_fields(
            at_least=min_count, at_most=max_count, **_get_flags(subsumed)
        )
        for mention in equivalent:
            requirements[mention] = requirements[mention].replace_fields(at_most=None)
        if unmodified := next((mention for mention in equivalent if not mention.is_modified), None):
            requirements[unmodified] = total
        else:
            totals.append(total)
    return totals
