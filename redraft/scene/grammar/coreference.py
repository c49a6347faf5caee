"""Decides whether a noun phrase refers to an earlier mention."""

from redraft.scene.colors import is_color
from redraft.scene.grammar.mentions import Mention
from redraft.scene.grammar.noun_phrase import NounPhrase
from redraft.scene.inflection import PLURAL_ONLY_NOUNS


def find_coreferent(
    phrase: NounPhrase, candidates: list[Mention], is_elaboration: bool
) -> Mention | None:
    """Return the mention that `phrase` repeats. `candidates` have its head noun, in text order.

    In a sentence that elaborates on an earlier one, any phrase except "another ..." may repeat a
    mention, and may add attributes: "Two cups stand on a tray. One cup is full."
    """
    if not phrase.noun or not phrase.at_least:
        return None
    candidates = [mention for mention in reversed(candidates) if mention.phrase.at_least]
    if is_definite(phrase):
        for mention in candidates:
            has_attributes = set(phrase.attributes) <= set(mention.phrase.attributes)
            if has_attributes and mention.phrase.noun.endswith(phrase.noun):
                return mention
    if not is_elaboration or phrase.determiner == "another":
        return None
    return next(
        (
            mention
            for mention in candidates
            if mention.is_detectable and _is_compatible(phrase, mention.phrase)
        ),
        None,
    )


def is_definite(phrase: NounPhrase) -> bool:
    return phrase.determiner == "the" or phrase.text.lower().startswith("both ")


def merge_count_tags(mentions: list[Mention]) -> list[Mention]:
    """Return `mentions` with each bare tag folded into its noun's count: "1dog, black dog"."""
    counted = {
        mention.phrase.noun: mention
        for mention in mentions
        if mention.phrase.determiner == "number" and not mention.phrase.attributes
    }
    merged = []
    for mention in mentions:
        total = counted.get(mention.phrase.noun)
        if not (mention.phrase.determiner or mention.is_modified or mention.region):
            if total and total.phrase.at_most == 1 and not total.phrase.attributes:
                total.phrase.attributes = mention.phrase.attributes
                continue
            mention.is_subset = True  # A repeated tag is emphasis, and adds no object.
        merged.append(mention)
    return merged


def _is_compatible(phrase: NounPhrase, antecedent: NounPhrase) -> bool:
    if is_definite(phrase):
        colors, antecedent_colors = (
            {
                word
                for attribute in each.attributes
                if is_color(attribute)
                for word in attribute.split()
            }
            for each in (phrase, antecedent)
        )
        return not (colors and antecedent_colors) or bool(colors & antecedent_colors)
    has_same_noun = antecedent.noun.endswith(phrase.noun)
    has_attributes = set(phrase.attributes) <= set(antecedent.attributes)
    is_within_count = phrase.at_least <= antecedent.at_least or phrase.head in PLURAL_ONLY_NOUNS
    return has_same_noun and has_attributes and is_within_count
