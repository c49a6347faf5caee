"""Tokenizes text into clauses. A token's terminal comes from the lexicon, suffix and context."""

import re
from collections.abc import Callable, Iterator

from lark import Token

from redraft.scene.colors import COLOR_ADJECTIVES
from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.lexicon import Lexicon
from redraft.scene.inflection import singularize

# For verbose patterns. An apostrophe between letters does not close a single-quoted string.
QUOTATION = r"""(?:["\u201c\u201e][^"\u201c\u201d]+["\u201c\u201d]|`[^`]+`
    |\u00ab[^\u00ab\u00bb]+\u00bb|\u300c[^\u300c\u300d]+\u300d
    |(?<!\w)['\u2018](?:[^'\u2018\u2019]|(?<=\w)['\u2019](?=\w))+['\u2019](?!\w))"""
_LEXEME = re.compile(
    f"(?P<QUOTE>{QUOTATION})"
    r"""
    |(?P<WORD>\#\d{1,4}\b|\b[fF]\ ?/?\ ?\d+\.\ ?\d\b|\d+(?:[.,:/]\d+)+\w*%?|\w+(?:['-]\w+)*%?|&)
    |(?P<STOP>[.;!?\n|]+)
    |(?P<COMMA>[,:()\[\]{}\u2013\u2014-]+)
    |(?P<UNKNOWN>\S)""",
    re.VERBOSE,
)
# The stem needs a vowel, which "king" and "sled" lack.
_PARTICIPLE = re.compile(r"[aeiouy][^aeiouy]*(ing|ed)$")
_ASCII_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_MAX_TERM_WORDS = 5
_ADJECTIVES = (
    COLOR_ADJECTIVES
    | vocabulary.MATERIALS
    | vocabulary.STATE_ADJECTIVES
    | vocabulary.SUBJECTIVE_MODIFIERS
)
QUANTIFIER_TERMINALS = {"ARTICLE", "NUMBER", "PAIR", "BOUND", "NO"}


def tokenize_clauses(
    text: str, lexicon: Lexicon, tag_tokens: Callable[[list[Token]], list[Token]] = list
) -> Iterator[list[Token]]:
    """Yield the tokens between punctuation marks.

    A token's value is its normalized lowercase form. `start_pos` and `end_pos` index `text`.
    `tag_tokens` may revise the terminals before the text is split.
    """
    tokens = tag_tokens(list(_scan_tokens(text, lexicon)))
    clause: list[Token] = []
    for token, following in zip(tokens, [*tokens[1:], Token("STOP", "")], strict=False):
        if token.type in ("COMMA", "AND") and _is_adjective_coordinator(clause, token, following):
            clause.append(token.update("COORDINATOR"))
        elif token.type == "COMMA" and _is_within_clause(clause, token, following):
            continue
        elif token.type in ("COMMA", "STOP"):
            if clause:
                yield clause
            clause = []
        else:
            token.type = _tag_part_of_speech(token, clause, following)
            clause.append(token)
    if clause:
        yield clause


def is_plural_word(token: Token) -> bool:
    return token.type == "WORD" and singularize(token.value) != token.value


def get_source_text(text: str, tokens: list[Token]) -> str:
    """Return the span of `text` that `tokens` cover, with whitespace collapsed."""
    return " ".join(text[tokens[0].start_pos : tokens[-1].end_pos].split()) if tokens else ""


def get_verb_stem(word: str) -> str | None:
    """Return the entry of `vocabulary.VERBS` that `word` inflects, or None."""
    stems = {
        word,
        singularize(word),
        {"sat": "sit", "stood": "stand", "lying": "lie", "lies": "lie"}.get(word, word),
    }
    for suffix in ("ing", "ed"):
        if word.endswith(suffix):
            stem = word.removesuffix(suffix)
            stems |= {stem, stem + "e", stem[:-1]}
    return min(stems & vocabulary.VERBS, default=None)


def _scan_tokens(text: str, lexicon: Lexicon) -> Iterator[Token]:
    matches = list(_LEXEME.finditer(text.translate(_ASCII_QUOTES)))
    words = [match.group().lower() for match in matches]
    index = 0
    while index < len(matches):
        max_end = min(index + _MAX_TERM_WORDS, len(words))
        if "," in words[index:max_end]:  # No term has a comma.
            max_end = max(words.index(",", index), index + 1)
        for end in range(max_end, index, -1):
            if entry := _look_up_term(" ".join(words[index:end]), lexicon):
                break
        terminal, value = entry or (
            _classify_word_shape(words[index], str(matches[index].lastgroup)),
            words[index],
        )
        yield Token(terminal, value, matches[index].start(), end_pos=matches[end - 1].end())
        index = end


def _look_up_term(term: str, lexicon: Lexicon) -> tuple[str, str] | None:
    if term in lexicon:
        return lexicon[term]
    if term in vocabulary.COMPOUNDS or term.removesuffix("s") in vocabulary.COMPOUNDS:
        return "ADJECTIVE" if term == "black and white" else "WORD", term
    return ("ADJECTIVE", term) if term in _ADJECTIVES else None


def _classify_word_shape(word: str, terminal: str) -> str:
    if terminal != "WORD":
        return terminal
    if word.startswith("#"):
        return "ID"
    if not word.isascii():
        return "UNKNOWN"
    if word.isdigit() and len(word) < 3:
        return "NUMBER"
    if not word.replace("-", "").isalpha():
        return (
            "POSSESSIVE"
            if word.endswith("'s")
            else "ALPHANUMERIC"
            if word[0].isdigit()
            else "UNKNOWN"
        )
    if word.startswith(("no-", "non-")) or word.endswith(("-free", "-less")):
        return "UNKNOWN"
    return "ADJECTIVE" if word.endswith(("ful", "ous", "less")) and len(word) > 6 else "WORD"


def _tag_part_of_speech(token: Token, clause: list[Token], following: Token) -> str:
    """Return the terminal of `token`, given its position after `clause`."""
    word = token.value
    if token.type != "WORD" or " " in word or word in vocabulary.NOT_VERBS:
        return token.type
    previous = clause[-1] if clause else Token("STOP", "")
    if word in vocabulary.FOOD_COLORS and previous.type != "WORD" and following.type == "WORD":
        return "WORD" if singularize(following.value) in vocabulary.FOODS else "ADJECTIVE"
    follows_noun = previous.type in ("WORD", "PRONOUN") or (
        previous.value in vocabulary.NOMINAL_ADJECTIVES
        and following.type not in ("WORD", "ADJECTIVE")
    )
    if word.endswith("ly") and word not in vocabulary.NOT_ADVERBS:
        return "ADJECTIVE" if previous.type in QUANTIFIER_TERMINALS else "ADVERB"
    if _PARTICIPLE.search(word) or word in vocabulary.PAST_FORMS:
        is_prenominal = previous.type in {
            *QUANTIFIER_TERMINALS,
            "ADJECTIVE",
            "COORDINATOR",
            "OF",
            "WITH",
            "WITHOUT",
        }
        if follows_noun or not (is_prenominal or "-" in word):
            return "VERB"
        return "ADJECTIVE" if get_verb_stem(word) or not word.endswith("ing") else "WORD"
    if get_verb_stem(word) and (
        previous.type == "WHICH" or (follows_noun and _has_subject_agreement(word, clause))
    ):
        return "VERB"
    return "WORD"


def _has_subject_agreement(verb: str, clause: list[Token]) -> bool:
    """Return whether `verb` agrees with the last noun: "a dog runs", but not "two hat stands"."""
    noun = clause[-1].value
    if singularize(noun) != noun:
        return singularize(verb) == verb
    quantifier = next(
        (token.value for token in reversed(clause[-6:]) if token.type in QUANTIFIER_TERMINALS),
        "the",
    )
    if quantifier in ("a", "1", "the", "another"):
        return singularize(verb) != verb or verb in ("sit", "lie", "eat")
    return False


def _is_adjective_coordinator(clause: list[Token], coordinator: Token, following: Token) -> bool:
    """Return whether `coordinator` is phrase-internal: "a big, red ball", not "sharp, red ball"."""
    next_terminals = ("ADJECTIVE",) if coordinator.type == "AND" else ("ADJECTIVE", "WORD")
    if not clause or clause[-1].type != "ADJECTIVE" or following.type not in next_terminals:
        return False
    if clause[-1].value in vocabulary.NOMINAL_ADJECTIVES - COLOR_ADJECTIVES:
        return False
    previous = next(
        (
            token
            for token in reversed(clause[-8:])
            if token.type not in ("ADJECTIVE", "COORDINATOR")
        ),
        None,
    )
    if coordinator.type == "AND":
        return coordinator.value in ("and", "&")
    return previous is not None and previous.type in QUANTIFIER_TERMINALS


def _is_text_introducer(token: Token, comma: Token, following: Token) -> bool:
    """Return whether written text follows `token` and `comma`: "a sign reading: no dogs"."""
    is_text = following.type == "QUOTE" or comma.value == ":"
    return token.type == "LETTERING" or (
        is_text and singularize(token.value) in vocabulary.TEXT_INTRODUCERS
    )


def _is_within_clause(clause: list[Token], comma: Token, following: Token) -> bool:
    """Return whether `comma` is clause-internal: "on the left, a cat", "red, tan, and white"."""
    if clause and _is_text_introducer(clause[-1], comma, following):
        return True
    if following.type == "AND":
        return [token.type for token in clause[-2:]] == ["COORDINATOR", "ADJECTIVE"]
    return (
        len(clause) == 1 and clause[0].type == "REGION" and following.type in QUANTIFIER_TERMINALS
    )
