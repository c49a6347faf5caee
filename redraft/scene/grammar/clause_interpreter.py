"""Interprets the constituents of one clause in order, and updates the discourse state."""

from dataclasses import replace

from redraft.scene.grammar import disambiguation, vocabulary
from redraft.scene.grammar.clause import Constituent
from redraft.scene.grammar.discourse import DiscourseState
from redraft.scene.grammar.mentions import Mention
from redraft.scene.grammar.noun_phrase import parse_attributes
from redraft.scene.grammar.predicates import assign_region, attach_predicate, restrict_counts

_MAX_CONJUNCTS = 8
_COMPARATIVES = {"larger": "larger than", "bigger": "larger than", "smaller": "smaller than"}


def interpret_clause(
    state: DiscourseState, constituents: list[Constituent], is_new_sentence: bool
) -> None:
    state.builder.unchecked += [
        constituent.text for constituent in constituents if constituent.is_framing
    ]
    constituents = [constituent for constituent in constituents if not constituent.is_framing]
    if not (constituents and constituents[0].tokens[0].type == "WHICH" and not is_new_sentence):
        state.attachment_targets = state.subjects
    state.previous, state.can_extend_claim = None, False
    state.conjuncts = [] if is_new_sentence else state.conjuncts
    state.clause_subjects = []
    for constituent, following in zip(constituents, [*constituents[1:], None], strict=False):
        if constituent.is_coordinated:
            state.attachment_targets = state.subjects
            state.previous, state.can_extend_claim = None, False
        is_subject = constituent.is_subject or _is_embedded_subject(state, constituent)
        if state.is_elaboration and not is_subject:
            state.is_describing |= constituent.rule == "possession" or (
                constituent.rule == "verb_phrase" and bool(constituent.phrases)
            )
        if is_subject:
            _interpret_subject(state, constituent, following)
            constituent = replace(constituent, rule="subject")
        elif constituent.rule == "copula":
            _interpret_copula(state, constituent)
        elif (
            constituent.rule == "verb_phrase"
            and not constituent.phrases
            and disambiguation.is_verb_complement(following)
        ):
            state.pending_verb = constituent
            continue
        else:
            attach_predicate(state, constituent, following)
            state.conjuncts = []
        state.pending_verb, state.previous = None, constituent


def convert_comparatives(state: DiscourseState, mentions: list[Mention]) -> None:
    """Convert "a larger vase and a smaller mug" to a size relation between the two `mentions`."""
    stated_kinds: set[str] = set()
    for mention in mentions:
        for word in [word for word in mention.phrase.attributes if word in _COMPARATIVES]:
            kind = _COMPARATIVES[word]
            is_converse = bool(stated_kinds - {kind})
            others = [other for other in mentions if other is not mention]
            if len(others) == 1 and (
                is_converse or state.builder.add_relation([mention], kind, others)
            ):
                mention.phrase.attributes.remove(word)
                stated_kinds.add(kind)
            else:  # The standard of comparison is unknown.
                mention.is_qualified = True


def _is_embedded_subject(state: DiscourseState, constituent: Constituent) -> bool:
    """Return whether the complement is the subject: "a photo of X", "a beach with X"."""
    kinds = {mention.phrase.kind for mention in state.attachment_targets}
    if state.pending_verb or any(
        mention.phrase.is_plural for mention in state.attachment_targets if kinds == {"depiction"}
    ):
        return False
    is_content = constituent.is_with_phrase and kinds <= {"depiction", "scenery"}
    return is_content or (constituent.lexical_value == "of" and kinds == {"depiction"})


def _interpret_subject(
    state: DiscourseState, constituent: Constituent, following: Constituent | None
) -> None:
    group = []
    state.can_extend_claim = False
    for phrase in constituent.phrases:
        # "A painting of a fox" names the medium; "a painting above a sofa" names an object.
        follows_object = state.previous is not None and any(
            mention.is_detectable or mention.phrase.head in vocabulary.SURFACES
            for mention in state.conjuncts
        )
        is_counted = phrase.determiner in ("number", "no") and not (
            following and following.lexical_value == "of"
        )
        if phrase.head in vocabulary.WALL_ART_NOUNS and (
            follows_object or is_counted or disambiguation.is_position(following)
        ):
            phrase.kind = "object"
        state.resolve_elided_noun(phrase, following)
        mention = state.resolve_mention(phrase, state.is_detectable(phrase, constituent, following))
        group.append(mention)
        if disambiguation.is_medium(phrase):
            state.builder.unchecked.append(phrase.text)
            continue
        if phrase.is_exclusive or not mention.is_detectable:
            state.builder.open.append(phrase.surface_text)
            state.can_extend_claim = True
        if state.previous is None and disambiguation.is_scope_fragment(phrase):
            restrict_counts(state.subjects)
            for subject in state.subjects if phrase.kind in ("scenery", "object") else []:
                subject.is_qualified |= subject.phrase.at_most == 0
    state.conjuncts = [*state.conjuncts, *group][-_MAX_CONJUNCTS:]
    state.topics = [
        *state.topics[:_MAX_CONJUNCTS],
        *(mention for mention in group if mention.is_detectable),
    ]
    state.subjects = state.attachment_targets = group
    state.clause_subjects = [*state.clause_subjects, *group][-_MAX_CONJUNCTS:]
    if constituent.rule == "fronted_subject":
        assign_region(state, constituent)


def _interpret_copula(state: DiscourseState, constituent: Constituent) -> None:
    """Attach the adjectives to the subject after "is", or to the nearest noun after "which"."""
    if constituent.tokens[0].type == "WHICH":
        state.subjects = state.attachment_targets
    elif constituent.lexical_value in ("is", "was", "are", "were"):
        plural_subjects = []
        if constituent.lexical_value in ("are", "were"):
            # A singular needs other subjects: "a cat on the left and a dog on the right are ...".
            is_singular = not any(mention.phrase.is_plural for mention in state.subjects)
            plural_subjects = state.conjuncts or (state.clause_subjects if is_singular else [])
        state.can_extend_claim &= state.attachment_targets is state.subjects
        state.attachment_targets = state.subjects = plural_subjects or state.subjects
    words = parse_attributes(constituent.tokens[1:])
    state.builder.unchecked += [word for word in words if word in vocabulary.SUBJECTIVE_MODIFIERS]
    attributes = [word for word in words if word not in vocabulary.SUBJECTIVE_MODIFIERS]
    if (
        attributes
        and state.attachment_targets
        and all(mention.is_detectable for mention in state.attachment_targets)
    ):
        for phrase in (mention.phrase for mention in state.attachment_targets):
            phrase.attributes = list(dict.fromkeys([*phrase.attributes, *attributes]))
    elif attributes:
        restrict_counts(state.attachment_targets)
        state.add_open_claim(constituent)
