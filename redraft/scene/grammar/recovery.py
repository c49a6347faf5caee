"""Recovers the noun phrases of a clause that the grammar rejects, by chunking its terminals.

The clause stays an open requirement, and every recovered mention is qualified, so none causes an
edit.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from lark import Token

from redraft.scene.colors import is_color
from redraft.scene.grammar import dictionary, vocabulary
from redraft.scene.grammar.clause import APPROXIMATORS, POSITION_TERMINALS
from redraft.scene.grammar.discourse import DiscourseState
from redraft.scene.grammar.mentions import Mention
from redraft.scene.grammar.noun_phrase import NounPhrase, is_measure_word, parse_noun_phrase
from redraft.scene.grammar.qualifiers import EXCEPTIONS
from redraft.scene.grammar.syntax import ParseError, get_subtrees, parse_tokens
from redraft.scene.grammar.tokenizer import QUANTIFIER_TERMINALS, get_verb_stem
from redraft.scene.inflection import parse_word_set, singularize
from redraft.scene.spec import Region

# One character per terminal, so that a regular expression can match a sequence of tokens.
_SYMBOLS = {
    "ARTICLE": "d", "PAIR": "d", "NO": "d", "NUMBER": "n", "BOUND": "b", "ADJECTIVE": "a",
    "COORDINATOR": ",", "WORD": "w", "OR": "|", "AND": "&", "REGION": "g", "RELATION": "r",
    "OF": "o", "BE": "e", "VERB": "v", "ADVERB": "x", "POSSESSIVE": "p", "ALPHANUMERIC": "a",
}  # fmt: skip
_NOUN_PHRASE = re.compile(r"b?(?:n\|n|n|d)?(?:a[,|]?)*(?:w+a?|a)(?![aw]*p)(?:(?<=a)w+)?")
_REGION_LINK = re.compile(r"[evx]*g(?!o)")
_RELATION_LINK = re.compile(r"[evx]*(?:r|go)")
# The noun phrase after one of these is absent, hypothetical or only a comparison.
_NON_REFERRING_MARKERS = EXCEPTIONS - {"another"} | parse_word_set("""
    not never none nothing without no instead minus sans missing lacking avoid if than like
    resemble about for made_of dreaming thinking""")
_LOCATIVE_VERBS = vocabulary.POSTURE_VERBS | vocabulary.AIRBORNE_VERBS
_HEDGES = parse_word_set("at_least at_most approximately roughly nearly almost so more")


def recover_mentions(state: DiscourseState, tokens: list[Token], text: str) -> set[str]:
    """Add the objects of an unparsed clause to `state`. Return the head nouns that it resolved."""
    symbols = "".join(_SYMBOLS.get(token.type, "?") for token in tokens)
    resolved_heads: set[str] = set()
    previous: Mention | None = None
    previous_end = 0
    is_referring = True
    is_inverted = tokens[0].type in POSITION_TERMINALS  # "Above the sofa is a clock".
    for chunk in _NOUN_PHRASE.finditer(symbols):
        start, end = chunk.span()
        link, link_symbols = tokens[previous_end:start], symbols[previous_end:start]
        phrase = _parse_chunk(tokens[start:end], text)
        has_object = (bool(resolved_heads) or state.is_elaboration) and not is_inverted
        is_referring = _is_referring(link, is_referring, has_object)
        is_relation = bool(_RELATION_LINK.fullmatch(link_symbols))
        subject, previous, previous_end = previous, None, end
        if phrase and phrase.determiner == "no":
            is_referring = False
        if phrase is None or not is_referring or _is_alternative(symbols, start, end):
            continue
        if (link and f"{link[-1].value} " in APPROXIMATORS and not subject) or any(
            token.value in _HEDGES for token in [*link, *tokens[end : end + 2]]
        ):
            phrase.at_most = None
        is_subject = not link or link[-1].type in ("AND", "PREAMBLE", "UNKNOWN")
        if state.is_elaboration and not is_relation:
            state.is_describing |= any(map(_is_descriptive, link))
        mention = state.find_coreferent(phrase)
        if mention is None and _is_object(state, phrase, link, is_subject):
            mention = state.builder.add_mention(phrase, is_detectable=True)
            mention.is_qualified = True
            if region := _REGION_LINK.match(symbols, end):
                mention.region = cast(Region, tokens[region.end() - 1].value)
        if mention is None:
            continue
        resolved_heads.add(phrase.noun.rpartition(" ")[2])
        if subject and is_relation and (subject.is_qualified or mention.is_qualified):
            _add_relation(state, subject, link, mention)
        previous = mention if is_subject else None
    return resolved_heads


def _parse_chunk(tokens: list[Token], text: str) -> NounPhrase | None:
    """Parse the most complete variant of the chunk `tokens` that is a valid noun phrase."""
    for variant in _generate_variants(tokens):
        with suppress(ParseError):
            subject, *others = get_subtrees(parse_tokens(variant, "clause"))
            if not others:
                return parse_noun_phrase(get_subtrees(subject)[0], text)
    return None


def _generate_variants(tokens: list[Token]) -> Iterator[list[Token]]:
    yield tokens
    nouns = [token for token in tokens if token.type == "WORD"]
    quantifiers = [token for token in tokens if token.type in QUANTIFIER_TERMINALS]
    if nouns and not is_measure_word(tokens[len(quantifiers)].value):
        # A counted plural is the head wherever it stands: "two balls visible".
        plurals = [noun for noun in nouns if singularize(noun.value) != noun.value]
        is_counted = plurals and any(token.type == "NUMBER" for token in quantifiers)
        yield [*quantifiers, plurals[0] if is_counted else nouns[-1]]
    if nouns:
        yield nouns[-1:]


def _is_referring(link: list[Token], was_referring: bool, has_object: bool) -> bool:
    """Return whether the noun phrase after the tokens `link` names something that is visible."""
    values = {token.value for token in link}
    if values & _NON_REFERRING_MARKERS or any(value.endswith("n't") for value in values):
        return False
    if any(token.type in ("WITHOUT", "ATTRIBUTION", "LETTERING") for token in link):
        return False
    # "A cat as a knight" and "the bird is a sparrow" each name one object.
    if link and link[-1].value in ("as", "is", "are", "was", "were"):
        return was_referring and not has_object
    return was_referring or bool(values & {"but", "while"})


def _is_descriptive(token: Token) -> bool:
    """Return whether `token` starts a description of its subject: "has", but not "sits"."""
    is_transitive = get_verb_stem(token.value) not in _LOCATIVE_VERBS
    return token.type == "WITH" or (token.type == "VERB" and is_transitive)


def _is_alternative(symbols: str, start: int, end: int) -> bool:
    """Return whether "or" joins the chunk at `symbols[start:end]` to another noun phrase."""
    has_next = symbols[end : end + 1] == "|" and _NOUN_PHRASE.match(symbols, end + 1)
    return bool(has_next) or symbols[:start].endswith("|")


def _is_object(
    state: DiscourseState, phrase: NounPhrase, link: list[Token], is_subject: bool
) -> bool:
    if not state.is_new_object(phrase, is_positioned=False):
        return False
    # "Painted a deep orange" names a color, and "a pink deviating from ..." ends in a verb.
    if (link and is_color(phrase.head)) or dictionary.get_lemmas(phrase.head).keys() == {"VERB"}:
        return False
    link_types = [token.type for token in link]
    if link_types[-1:] == ["OF"] and not ("REGION" in link_types or state.is_empty):
        return False
    if link and link[-1].value == "next to" and not phrase.determiner:  # "By" and a name.
        return False
    is_component = phrase.head in vocabulary.COMPONENT_NOUNS and not (is_subject or state.is_empty)
    if is_component or not (phrase.determiner or dictionary.is_concrete(phrase.head)):
        return False
    if phrase.determiner == "number" and (
        state.is_in_tag_list or not dictionary.is_listed(phrase.head)
    ):
        return phrase.is_plural or phrase.at_least == 1
    if not phrase.determiner:
        return not state.is_in_tag_list and (
            is_subject or phrase.is_plural or state.is_empty or link_types[-1] in ("RELATION", "OF")
        )
    return dictionary.is_listed(phrase.head) or state.is_empty


def _add_relation(
    state: DiscourseState, subject: Mention, link: list[Token], other: Mention
) -> None:
    if link[-1].type == "RELATION":
        state.builder.add_relation([subject], link[-1].value, [other])
    elif link[-2].value in ("left", "right"):
        state.builder.add_relation([subject], f"{link[-2].value} of", [other])
