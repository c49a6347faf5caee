"""Attaches a predicate to its subjects as a relation, a region or an open claim."""

from typing import cast

from redraft.scene.grammar import dictionary, disambiguation, vocabulary
from redraft.scene.grammar.clause import Constituent
from redraft.scene.grammar.discourse import DiscourseState
from redraft.scene.grammar.mentions import Mention
from redraft.scene.grammar.noun_phrase import NounPhrase
from redraft.scene.spec import Region

_FIGURATIVE_PREPOSITIONS = ("of", "like", "about", "for", "made of")


def attach_predicate(
    state: DiscourseState, predicate: Constituent, following: Constituent | None
) -> None:
    if predicate.rule == "region" and (
        not predicate.phrases or disambiguation.is_image_modifier(predicate)
    ):
        assign_region(state, predicate)
        return
    is_counted = any(mention.phrase.at_most is not None for mention in state.attachment_targets)
    is_selective = is_counted and disambiguation.is_selective_style(predicate)
    if disambiguation.is_image_modifier(predicate) and not (state.pending_verb or is_selective):
        state.builder.unchecked.append(predicate.text)
        return
    kind = disambiguation.get_relation_kind(predicate, state.pending_verb)
    if kind in ("on", "between", "each other") and len(state.conjuncts) > len(
        state.attachment_targets
    ):
        state.attachment_targets = [
            mention
            for mention in state.conjuncts
            if mention.is_detectable and mention.phrase.at_least
        ]
    complements = [
        _interpret_complement(state, phrase, predicate, following, kind)
        for phrase in predicate.phrases
    ]
    if kind == "each other":
        is_geometric = len(state.attachment_targets) == 2 and state.builder.add_relation(
            state.attachment_targets[:1], "next to", state.attachment_targets[1:]
        )
    else:
        complements = complements or ([state.find_antecedent()] if kind else [])
        is_geometric = kind is not None and state.builder.add_relation(
            _find_relation_subjects(state, predicate, kind), kind, complements
        )
    is_absence = predicate.rule == "absence" and all(
        complement.is_detectable for complement in complements
    )
    if state.pending_verb or not (is_geometric or is_absence):
        state.add_open_claim(predicate)
    else:
        state.can_extend_claim = False
    is_setting = disambiguation.is_shared_location(predicate)
    if not (
        (is_geometric or is_absence or is_setting)
        and disambiguation.is_posture_verb(state.pending_verb)
    ):
        restrict_counts([*state.attachment_targets, *complements])
    for mention in state.attachment_targets:
        mention.is_modified |= not is_absence and not disambiguation.is_setting(predicate)
    if predicate.rule == "possession" and state.attachment_targets:
        for complement in complements:
            complement.possessor = state.attachment_targets[0]
    if complements and _is_next_attachment_target(state, complements[0], predicate, following):
        state.attachment_targets = complements


def assign_region(state: DiscourseState, predicate: Constituent) -> None:
    possessor = state.attachment_targets[0].possessor if state.attachment_targets else None
    if (
        possessor
        and predicate.text.lower() == "on top"
        and state.builder.add_relation(state.attachment_targets, "on", [possessor])
    ):
        return
    # In "a plate with an egg in the middle", the region is relative to the plate.
    is_compatible = all(
        mention.is_detectable and mention.region in (None, predicate.lexical_value)
        for mention in state.attachment_targets
    )
    has_region = (
        bool(state.attachment_targets) and is_compatible and not (possessor or state.is_describing)
    )
    for mention in state.attachment_targets if has_region else []:
        mention.region = cast(Region, predicate.lexical_value)
    if not (has_region and disambiguation.is_posture_verb(state.pending_verb)):
        restrict_counts(state.attachment_targets)
    if state.pending_verb or not has_region:
        state.add_open_claim(predicate)
    state.conjuncts = []


def restrict_counts(mentions: list[Mention]) -> None:
    """Record that an open claim restricts the counts of `mentions`: "one ball in focus"."""
    for mention in mentions:
        mention.is_restricted |= bool(mention.phrase.at_most)


def _find_relation_subjects(
    state: DiscourseState, predicate: Constituent, kind: str
) -> list[Mention]:
    """Return the subjects of a relation, or [] if ambiguous: "a man with a cat on a sofa"."""
    is_pronoun = not predicate.phrases or predicate.phrases[0].kind == "pronoun"
    if state.previous is None or state.pending_verb or is_pronoun:
        return state.attachment_targets
    if (
        state.previous.rule == "possession"
        and state.attachment_targets
        and (possessor := state.attachment_targets[0].possessor)
    ):
        return (
            [possessor]
            if state.attachment_targets[0].phrase.head in vocabulary.COMPONENT_NOUNS
            else []
        )
    if state.previous.rule in ("verb_phrase", "possession") and state.previous.phrases:
        return state.subjects if kind in disambiguation.HORIZONTAL_RELATIONS else []
    return state.attachment_targets


def _is_next_attachment_target(
    state: DiscourseState,
    complement: Mention,
    predicate: Constituent,
    following: Constituent | None,
) -> bool:
    """Return whether `following` attaches to `complement`: "a cat on a box on a table"."""
    if following is None or not complement.phrase.at_least:
        return complement.is_detectable and complement.phrase.at_least > 0
    if following.rule in ("possession", "absence", "copula") or following.lexical_value == "of":
        return complement.is_detectable or complement.phrase.kind in ("scenery", "part")
    if not complement.is_detectable:
        return (
            predicate.lexical_value in _FIGURATIVE_PREPOSITIONS
            and complement.phrase.determiner in ("a", "number")
        )
    # In "a cat asleep on a rug under a chair", the verb keeps the cat as the target.
    return not (
        state.pending_verb
        or following.rule == "verb_phrase"
        or predicate.rule == "prepositional_phrase"
    )


def _interpret_complement(
    state: DiscourseState,
    phrase: NounPhrase,
    predicate: Constituent,
    following: Constituent | None,
    kind: str | None,
) -> Mention:
    if phrase.head in vocabulary.WALL_ART_NOUNS:
        phrase.kind = "object"
    state.resolve_elided_noun(phrase, None)
    # A singular without a determiner is a mass noun or an idiom: "with cream", "on fire".
    is_terse = (kind or predicate.rule == "region") and (
        kind != "on"
        or dictionary.is_concrete(phrase.head)
        or not any(mention.phrase.determiner for mention in state.attachment_targets)
    )
    is_mass_noun = phrase.determiner in ("", "some") and not phrase.is_plural and not is_terse
    is_component = (
        predicate.rule in ("possession", "absence", "verb_phrase")
        and phrase.head in vocabulary.COMPONENT_NOUNS
    )
    # "The back of a car" requires a car; "a statue of a horse" requires no horse.
    is_partitive = (
        all(mention.phrase.kind == "part" for mention in state.attachment_targets)
        and phrase.at_most is None
    )
    is_figurative = predicate.lexical_value in _FIGURATIVE_PREPOSITIONS and not (
        predicate.lexical_value == "of" and is_partitive
    )
    is_depicted = any(
        mention.phrase.kind == "object" and not mention.is_detectable
        for mention in state.attachment_targets
    )
    is_bounded = phrase.at_most is not None and (is_component or is_depicted)
    is_undetectable = is_mass_noun or is_figurative or is_bounded
    return state.resolve_mention(
        phrase, not is_undetectable and state.is_detectable(phrase, predicate, following)
    )
