"""Marks the mentions whose meaning an unparsed part of the prompt could change.

The rule is default-deny: an unparsed clause qualifies the counts, absences and positions of the
adjacent clauses, whatever its words. The word lists only extend that range.
"""

from dataclasses import dataclass, field

from lark import Token

from redraft.scene.grammar.mentions import Mention
from redraft.scene.inflection import parse_word_set, singularize

EXCEPTIONS = parse_word_set("""
    except besides unless other others another else apart aside excluding excepting barring""")
# These change a quantity even in a clause that parses: "two balls and a few spares".
_QUANTITY_WORDS = parse_word_set("""
    minimum maximum min max least approx approximate approximation estimate extra spare additional
    addition remainder remaining further third fourth fifth pair couple dozen optional optionally
    possibly probably ideally preferably thereabout apiece mostly usually typically generally
    sometimes partly plenty rest""")
_HEDGES = (
    _QUANTITY_WORDS
    | EXCEPTIONS
    | parse_word_set("""
    more less fewer most each every per maybe perhaps roughly approximately nearly almost instead
    either if not never none ish twice double half plus minus avoid exclude omit ignore remove
    removed without + ~ < >""")
)
_QUANTITY_TYPES = ("NUMBER", "ALPHANUMERIC", "PAIR", "BOUND", "OR", "OR_MORE")


@dataclass
class Clause:
    tokens: list[Token]
    # The detectable mentions that it introduces.
    mentions: list[Mention] = field(default_factory=list)
    is_unparsed: bool = False
    is_heading: bool = False  # A colon follows it.


def is_dependent(tokens: list[Token]) -> bool:
    """Return whether an unparsed clause only amends the previous one: "maybe three"."""
    words = [token for token in tokens if token.type != "AND"]
    if not words:
        return False
    if words[0].type == "OR" or words[0].value in EXCEPTIONS - {"another", "other", "others"}:
        return True
    has_noun = any(
        token.type == "WORD" and singularize(token.value) not in _HEDGES for token in words
    )
    return not has_noun and _has_hedge(words)


def has_wide_scope(tokens: list[Token]) -> bool:
    """Return whether a word of `tokens` could negate or hedge the conjuncts around it."""
    return any(
        token.type in ("UNKNOWN", "OR", "NO", "WITHOUT", "BETWEEN", "LETTERING")
        or singularize(token.value) in _HEDGES
        for token in tokens
    )


def mark_qualified(clauses: list[Clause], related: set[Mention]) -> None:
    """Set `is_qualified` on the mentions of `clauses`. `related` holds those in a relation."""
    limits = [
        {mention for mention in clause.mentions if mention in related or _is_limit(mention)}
        for clause in clauses
    ]
    all_limits = set().union(*limits)
    unparsed_tokens = [token for clause in clauses if clause.is_unparsed for token in clause.tokens]
    has_hedge = _has_hedge(unparsed_tokens)
    words = {singularize(token.value) for token in unparsed_tokens}
    qualified = {mention for mention in all_limits if has_hedge or mention.phrase.head in words}
    for index, clause in enumerate(clauses):
        previous = max(index - 1, 0)
        following = clauses[index + 1 :]
        if clause.is_unparsed:
            qualified.update(*limits[previous : index + 2])
            if is_dependent(clause.tokens):
                qualified.update(clauses[previous].mentions if index else _list_mentions(following))
            if clause.is_heading:
                qualified.update(_list_mentions(following))
        elif _has_quantity_word(clause.tokens):
            qualified.update(*limits[: index + 1])
            qualified |= {
                mention for mention in clause.mentions if mention.phrase.head in _QUANTITY_WORDS
            }
        elif _has_unquoted_text(clause.tokens):
            # The text may continue past the comma: "a sign that says no dogs, no cats".
            qualified.update(_list_mentions(following[:1]))
        qualified |= _find_excepted_absences(clause, clauses[previous : index + 1])
    qualified |= _find_ambiguous_totals(_list_mentions(clauses))
    for mention in qualified:
        mention.is_qualified = True


def _list_mentions(clauses: list[Clause]) -> list[Mention]:
    return [mention for clause in clauses for mention in clause.mentions]


def _is_limit(mention: Mention) -> bool:
    phrase = mention.phrase
    return phrase.at_most is not None or phrase.at_least > 1 or mention.region is not None


def _has_hedge(tokens: list[Token]) -> bool:
    return any(
        token.type in _QUANTITY_TYPES or singularize(token.value) in _HEDGES for token in tokens
    )


def _has_quantity_word(tokens: list[Token]) -> bool:
    """Return whether a quantity word modifies a count, unlike the "extra" of "extra large"."""
    next_types = [token.type for token in tokens[1:]] + ["STOP"]
    return any(
        token.type not in ("PAIR", "VERB") and singularize(token.value) in _QUANTITY_WORDS
        for token, next_type in zip(tokens, next_types, strict=True)
        if next_type not in ("ADJECTIVE", "OF") or token.value != "extra"
    )


def _has_unquoted_text(tokens: list[Token]) -> bool:
    types = {token.type for token in tokens}
    is_reading = any(token.value == "reading" for token in tokens[:-1])
    return ("LETTERING" in types or is_reading) and "QUOTE" not in types


def _find_excepted_absences(clause: Clause, scope: list[Clause]) -> set[Mention]:
    """Return the absences in `scope` that `clause` excepts from: "no balls but a blue one"."""
    if not any(token.value in ("but", "only") for token in clause.tokens):
        return set()
    nouns = {mention.phrase.noun for mention in clause.mentions if mention.phrase.at_least}
    return {
        mention
        for mention in _list_mentions(scope)
        if mention.phrase.at_most == 0 and not (mention.phrase.attributes or mention.region)
        if mention.phrase.noun in nouns
    }


def _find_ambiguous_totals(mentions: list[Mention]) -> set[Mention]:
    """Return the counts that may or may not include a later "one": "two balls and a blue one".

    "Two cats, a black one and a white one" enumerates the whole count, so it is not ambiguous.
    """
    ambiguous = set()
    anaphors = [
        mention
        for mention in mentions
        if mention.phrase.has_elided_noun and mention.phrase.text.endswith((" one", " ones"))
    ]
    for noun in {mention.phrase.noun for mention in anaphors}:
        total, *parts = (mention for mention in mentions if mention.phrase.noun == noun)
        subset_count = sum(part.phrase.at_least for part in parts if part.is_subset)
        is_restated = any(part in anaphors and part.phrase.determiner == "the" for part in parts)
        if total.phrase.at_most and (0 < subset_count < total.phrase.at_least or is_restated):
            ambiguous.add(total)
    return ambiguous
