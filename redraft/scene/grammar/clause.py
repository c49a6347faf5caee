"""Parses one clause of a prompt into constituents, or raises ParseError."""

from dataclasses import dataclass

from lark import Token, Tree

from redraft.scene.grammar import dictionary, vocabulary
from redraft.scene.grammar.noun_phrase import NounPhrase, parse_noun_phrase
from redraft.scene.grammar.syntax import ParseError, get_leaves, get_subtrees, parse_tokens
from redraft.scene.grammar.tokenizer import QUANTIFIER_TERMINALS, get_source_text
from redraft.scene.inflection import singularize

# Before a number, these prepositions may be approximators: "over two balls".
APPROXIMATORS = ("over ", "under ", "around ", "about ", "close to ", "near ", "like ", "above ")
POSITION_TERMINALS = ("RELATION", "REGION", "BETWEEN", "RELATIVE", "PREPOSITION")


@dataclass
class Constituent:
    """A top-level node of a clause's parse tree, such as a subject or a predicate."""

    rule: str  # A rule of clause.lark.
    tokens: list[Token]
    text: str
    phrases: list[NounPhrase]
    is_coordinated: bool = False  # A predicate after "and", which attaches to the subject.

    @property
    def is_framing(self) -> bool:
        return self.rule in ("preamble", "attribution")

    @property
    def is_subject(self) -> bool:
        return self.rule in ("subject", "fronted_subject")

    @property
    def is_with_phrase(self) -> bool:
        return self.rule in ("possession", "absence")

    @property
    def lexical_value(self) -> str:
        return str(self.tokens[0].value)


def parse_clause(tokens: list[Token], text: str) -> list[Constituent]:
    """Parse `tokens`, whose positions index `text`, with clause.lark."""
    constituents: list[Constituent] = []
    for tree in get_subtrees(parse_tokens(_merge_token_runs(tokens), "clause")):
        constituent = _create_constituent(tree, text)
        if _has_unparsed_qualifier(
            constituent, is_first=all(preceding.is_framing for preceding in constituents)
        ):
            raise ParseError
        if constituents and _is_conjunct(constituents[-1], constituent):
            constituents[-1].phrases += constituent.phrases
            constituents[-1].tokens += constituent.tokens
            constituents[-1].text = get_source_text(text, constituents[-1].tokens)
        elif constituent.rule == "alternative":
            raise ParseError
        else:
            constituents.append(constituent)
    _check_counts([phrase for constituent in constituents for phrase in constituent.phrases])
    return constituents


def _has_unparsed_qualifier(constituent: Constituent, is_first: bool) -> bool:
    """Detect an approximator or an exception that the grammar would parse as a preposition."""
    is_counted = any(phrase.determiner == "number" for phrase in constituent.phrases)
    if (
        is_counted
        and (is_first or constituent.is_coordinated)
        and constituent.text.lower().startswith(APPROXIMATORS)
    ):
        return True
    return constituent.lexical_value in ("apart", "aside", "excluding", "excepting", "barring")


def _merge_token_runs(tokens: list[Token]) -> list[Token]:
    """Merge an attribution with its names, and "that says" with its text, into one token each."""
    merged: list[Token] = []
    index = 0
    while index < len(tokens):
        token, end = tokens[index], index + 1
        next_type = tokens[end].type if end < len(tokens) else "STOP"
        is_by = token.value == "next to" and token.end_pos == (token.start_pos or 0) + len("by")
        is_passive = bool(merged) and merged[-1].type == "VERB"
        if token.type == "ATTRIBUTION" or (
            is_by and not is_passive and next_type in ("WORD", "UNKNOWN")
        ):
            token, end = token.update("ATTRIBUTION"), min(end + 1, len(tokens))
            while end < len(tokens) and not _is_attribution_end(tokens[end : end + 3]):
                end += 1
        elif token.type == "LETTERING":
            end = end + 1 if next_type == "QUOTE" else len(tokens)
        if end > index + 1:
            token = Token(token.type, token.value, token.start_pos, end_pos=tokens[end - 1].end_pos)
        merged.append(token)
        index = end
    return merged


def _is_attribution_end(tokens: list[Token]) -> bool:
    """Return whether scene content resumes at `tokens`: "by Monet of a cat", "... with dogs"."""
    bigram = tokens[:2]
    nouns = [
        token.value
        for token in tokens[1:]
        if token.type == "WORD" and singularize(token.value) not in vocabulary.STYLE_TAGS
    ]
    has_plural = any(singularize(noun) != noun for noun in nouns)
    if has_plural and bigram[0].type in ("WITH", "WITHOUT", "NO", "NUMBER"):
        return True
    return (
        bigram[0].type not in ("WORD", *QUANTIFIER_TERMINALS)
        and bigram[-1].type in QUANTIFIER_TERMINALS
        and bigram[-1].value != "the"
    )


def _create_constituent(tree: Tree[Token], text: str) -> Constituent:
    is_coordinated = tree.data == "coordinated"
    tree = get_subtrees(tree)[0] if is_coordinated else tree
    phrases = [parse_noun_phrase(phrase, text) for phrase in get_subtrees(tree, "noun_phrase")]
    tokens = get_leaves(tree)
    if tree.data == "absence":
        _negate_phrase(phrases[0])
    return Constituent(
        str(tree.data), tokens, get_source_text(text, tokens), phrases, is_coordinated
    )


def _is_conjunct(previous: Constituent, constituent: Constituent) -> bool:
    """Return whether "and X" or "or X" is coordinated with the last phrase of `previous`."""
    if constituent.rule not in ("subject", "alternative") or not previous.phrases:
        return False
    last_phrase, phrase = previous.phrases[-1], constituent.phrases[0]
    if last_phrase.determiner == "no":
        if constituent.rule == "alternative" or not phrase.determiner:
            _negate_phrase(phrase)
            return True
        # The scope of the negation in "without a cat and a dog" is ambiguous.
        if previous.rule == "absence" and phrase.determiner == "a" and not last_phrase.is_plural:
            raise ParseError
        return False
    if constituent.rule == "alternative" or not last_phrase.noun:
        return False
    is_component = phrase.kind == "part" or phrase.head in vocabulary.COMPONENT_NOUNS
    return not phrase.determiner or (
        is_component and previous.rule in ("possession", "verb_phrase")
    )


def _negate_phrase(phrase: NounPhrase) -> None:
    is_exactly_one = phrase.at_least == phrase.at_most == 1
    if phrase.determiner not in ("", "a", "any", "no") and not is_exactly_one:
        raise ParseError
    phrase.determiner, phrase.at_least, phrase.at_most = "no", 0, 0


def _check_counts(phrases: list[NounPhrase]) -> None:
    """Reject a count with a singular noun if the number could be a modifier: "three cheese pizza".

    A single noun, a dictionary compound and a list of counts ("3 cup and 2 tv remote") are exempt.
    """
    counted_phrases = [
        phrase
        for phrase in phrases
        if phrase.determiner == "number" and phrase.kind == "object" and phrase.noun
    ]
    if len(counted_phrases) != 1:
        return
    phrase = counted_phrases[0]
    is_single_noun = phrase.noun == phrase.head and not dictionary.is_abstract(phrase.noun)
    if phrase.at_least > 1 and not (
        phrase.is_plural or is_single_noun or dictionary.is_concrete(phrase.noun)
    ):
        raise ParseError
