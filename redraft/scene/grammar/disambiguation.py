"""Classifies constituents in context. An ambiguous one becomes an open claim for the judge."""

from redraft.scene.colors import COLOR_ADJECTIVES, is_color
from redraft.scene.grammar import dictionary, vocabulary
from redraft.scene.grammar.clause import Constituent
from redraft.scene.grammar.noun_phrase import NounPhrase
from redraft.scene.grammar.tokenizer import get_verb_stem

HORIZONTAL_RELATIONS = ("left of", "right of", "next to")
_SETTING_PREPOSITIONS = ("in", "on", "at", "against", "inside", "within", "during", "amid")
_MEDIUM_ATTRIBUTES = COLOR_ADJECTIVES.union(
    vocabulary.STYLE_TAGS,
    vocabulary.STYLE_MODIFIERS,
    vocabulary.MEDIUM_MODIFIERS,
    vocabulary.STATE_ADJECTIVES,
    vocabulary.MATERIALS,
    vocabulary.COMPOUNDS,
    ["and"],
)
_POSITION_RULES = ("relation", "between", "region", "anaphoric_relation")


def get_relation_kind(constituent: Constituent, pending_verb: Constituent | None) -> str | None:
    """Return the relation that `constituent` states, if boxes can verify it."""
    if constituent.lexical_value in ("centre", "among") and len(constituent.phrases) == 2:
        return "between"
    if constituent.rule == "region":
        return {"left": "left of", "right": "right of"}.get(constituent.lexical_value)
    if constituent.rule not in _POSITION_RULES:
        return None
    # "Chewing on", "looking over" and "pulled by" are not locative.
    preposition = constituent.text.lower().split()[0]
    verbs = (
        {get_verb_stem(token.value) for token in pending_verb.tokens if token.type == "VERB"}
        if pending_verb
        else set()
    )
    locative_verbs = vocabulary.POSTURE_VERBS | (
        vocabulary.AIRBORNE_VERBS if preposition == "over" else frozenset()
    )
    is_ambiguous = preposition in ("over", "by") or (
        constituent.lexical_value == "on" and "top" not in constituent.text.lower()
    )
    return None if is_ambiguous and not verbs <= locative_verbs else constituent.lexical_value


def is_verb_complement(constituent: Constituent | None) -> bool:
    return (
        constituent is not None
        and not constituent.is_coordinated
        and constituent.rule in (*_POSITION_RULES, "prepositional_phrase", "possession")
    )


def is_position(constituent: Constituent | None) -> bool:
    return constituent is not None and constituent.rule in _POSITION_RULES


def is_setting(constituent: Constituent) -> bool:
    """Return whether `constituent` describes the setting of the whole image: "in a meadow"."""
    return constituent.lexical_value in _SETTING_PREPOSITIONS and all(
        phrase.kind == "scenery"
        and (
            phrase.head not in vocabulary.SURFACES
            or (phrase.head == "background" and constituent.lexical_value != "in")
        )
        for phrase in constituent.phrases
    )


def is_shared_location(constituent: Constituent) -> bool:
    """Return whether every object is at this location, so that it selects none: "outdoors"."""
    if not constituent.phrases:
        return constituent.text.lower() in ("indoors", "outdoors", "outside", "underwater")
    phrase = constituent.phrases[0]
    is_place_name = constituent.lexical_value == "in" and phrase.text.istitle()
    is_sky = constituent.lexical_value in ("below", "against") and phrase.head == "sky"
    return is_setting(constituent) or is_sky or (is_place_name and not phrase.determiner)


def is_image_modifier(constituent: Constituent) -> bool:
    """Return whether `constituent` modifies the image: "in the photo", "with soft lighting"."""
    return (
        bool(constituent.phrases)
        and constituent.rule != "verb_phrase"
        and all(
            is_medium(phrase) and (phrase.kind == "style" or phrase.determiner in ("the", ""))
            for phrase in constituent.phrases
        )
    )


def is_selective_style(constituent: Constituent) -> bool:
    """Return whether a style phrase can apply to a subset of the objects: "in focus"."""
    heads = {phrase.head for phrase in constituent.phrases}
    return constituent.rule == "prepositional_phrase" and bool(heads & vocabulary.SELECTIVE_STYLE)


def is_posture_verb(pending_verb: Constituent | None) -> bool:
    """Return whether `pending_verb` is None or only states a posture: "sitting"."""
    return pending_verb is None or all(
        get_verb_stem(token.value) in vocabulary.POSTURE_VERBS for token in pending_verb.tokens
    )


def is_scope_fragment(phrase: NounPhrase) -> bool:
    """Return whether a bare `phrase` could name the area that a count covers: "top row"."""
    is_surface = phrase.head in vocabulary.SURFACES - {"background"}
    is_surface |= phrase.head in vocabulary.SUPPORTS and not phrase.is_plural
    return not phrase.determiner and (phrase.kind in ("uncountable", "part") or is_surface)


def is_abstract(phrase: NounPhrase) -> bool:
    """Return whether `phrase` names something with no outline: "a glossy finish"."""
    return dictionary.is_abstract(phrase.head) and not dictionary.is_concrete(phrase.noun)


def is_medium(phrase: NounPhrase) -> bool:
    """Return whether `phrase` names only a medium: "an oil painting", not "a beach scene"."""
    words = [word for attribute in phrase.attributes for word in attribute.split()]
    if any(word not in _MEDIUM_ATTRIBUTES and dictionary.is_concrete(word) for word in words):
        return False  # "Dragon digital art".
    if phrase.kind == "style":
        is_counted = phrase.determiner == "number" and phrase.noun != phrase.head
        return not (is_counted or any(map(is_color, phrase.attributes)))
    is_generic = (
        phrase.noun in vocabulary.DEPICTION_NOUNS
        or set(phrase.noun.split()) <= vocabulary.STYLE_TAGS | vocabulary.MEDIUM_MODIFIERS
    )
    return (
        phrase.kind == "depiction" and is_generic and not phrase.is_plural and phrase.at_least == 1
    )


def is_scope_modifier(following: Constituent | None) -> bool:
    """Return whether `following` limits the preceding absence: "no cats on the sofa"."""
    if following is None or following.rule in ("subject", "fronted_subject", "absence", "preamble"):
        return False
    is_whole_image = (is_image_modifier(following) and not is_selective_style(following)) or (
        following.lexical_value in ("in", "at") and is_setting(following)
    )
    return not (is_whole_image or (following.rule == "region" and not following.phrases))


def is_simple_phrase(phrase: NounPhrase) -> bool:
    """Return whether `phrase` is safe to count in a tag list: "no people", "two red cars"."""
    has_number_agreement = phrase.is_plural or phrase.at_least == 1
    return (
        has_number_agreement
        and phrase.noun == phrase.head
        and set(phrase.attributes) <= COLOR_ADJECTIVES
    )
