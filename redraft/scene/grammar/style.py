"""Separates style tags from the content that shares a clause with them."""

import re

from lark import Token

from redraft.scene.grammar import dictionary, vocabulary
from redraft.scene.grammar.tokenizer import QUANTIFIER_TERMINALS, get_source_text, is_plural_word
from redraft.scene.inflection import singularize

_CONTENT_TERMINALS = ("WORD", "ADJECTIVE", "VERB", "ADVERB")
_TAG_VOCABULARY = vocabulary.STYLE_TAGS | vocabulary.MEDIUM_MODIFIERS | vocabulary.STYLE_MODIFIERS
_MAX_TAG_LENGTH = 8
# The rating tags of anime checkpoints, apertures, and "3 d".
_TECHNICAL_TAG = re.compile(
    r"score_\d\w*|(?:source|rating) \w+|(?:absurd|high|hi)res|solo|newest|n?sfw"
    r"|f[ /]*\d[\d. ]*|[23] d"
)
_ADJECTIVE_SUFFIXES = ("ic", "ical", "like", "ior", "-key")


def split_style(tokens: list[Token]) -> list[list[Token]]:
    """Split a clause around unpunctuated tags: "one seagull | best quality"."""
    if len(tokens) == 1:
        return [tokens]
    start = _find_prefix_end(tokens)
    end = start + _find_suffix_start(tokens[start:])
    return [part for part in (tokens[:start], tokens[start:end], tokens[end:]) if part]


def is_style(tokens: list[Token]) -> bool:
    """Return whether a clause is a style tag: "soft lighting", "8 k", "no blur"."""
    if _TECHNICAL_TAG.fullmatch(" ".join(token.value for token in tokens)):
        return True
    if any(token.type in ("ARTICLE", "QUOTE", "LETTERING") for token in tokens):
        return False
    if any(token.type == "UNKNOWN" and token.value.isalpha() for token in tokens):
        return False
    words = [singularize(token.value) for token in tokens if token.type in _CONTENT_TERMINALS]
    if tokens[0].type == "PREPOSITION" and vocabulary.SELECTIVE_STYLE.intersection(words[-1:]):
        return False
    if any(token.type == "ALPHANUMERIC" and _is_resolution(token) for token in tokens):
        words.append("k")
    if vocabulary.STYLE_TAGS.intersection(words) and all(word in _TAG_VOCABULARY for word in words):
        is_counted = any(token.type in (*QUANTIFIER_TERMINALS, "WITHOUT") for token in tokens)
        return (
            not is_counted
            or words[-1] in vocabulary.STYLE_NOUNS
            or bool(vocabulary.MEASURE_NOUNS.intersection(words))
        )
    if not words or words[-1] not in vocabulary.STYLE_NOUNS:
        return False
    has_only_content = all(
        token.type in (*_CONTENT_TERMINALS, "COORDINATOR", "AND") for token in tokens
    )
    return (has_only_content and len(tokens) < 5) or all(map(_is_tag_word, tokens))


def is_name_list(tokens: list[Token], text: str) -> bool:
    """Return whether `tokens` continue an attribution with names: "by Monet, Mary Cassatt"."""
    is_common_noun = len(tokens) == 1 and dictionary.is_concrete(tokens[0].value)
    if is_common_noun and get_source_text(text, tokens).islower():  # "By monet, dogs".
        return False
    is_latin = all(max(token.value) < "\u0250" for token in tokens)
    return is_latin and all(token.type in ("WORD", "AND", "UNKNOWN") for token in tokens)


def _is_resolution(token: Token) -> bool:
    return token.value[0].isdigit() and token.value.endswith(("k", "mm"))


def _is_tag_word(token: Token) -> bool:
    word = singularize(token.value)
    is_listed = word in _TAG_VOCABULARY
    is_adverb = token.type == "ADVERB" and word.endswith("ly")
    return is_listed or is_adverb or _is_resolution(token) or word in vocabulary.STATE_ADJECTIVES


def _find_prefix_end(tokens: list[Token]) -> int:
    """Return the length of a tag that directly precedes a quantifier: "best quality two dogs"."""
    end = next((index for index, token in enumerate(tokens) if not _is_tag_word(token)), 0)
    remaining = tokens[end:]
    if (
        not end
        or len(remaining) < 2
        or remaining[0].type not in QUANTIFIER_TERMINALS
        or is_style(tokens)
    ):
        return 0
    is_object = (
        remaining[1].type in ("WORD", "ADJECTIVE")
        and remaining[1].value not in vocabulary.MEASURE_NOUNS
    )
    return end if is_object and _is_complete_tag(tokens[:end]) and not is_style(remaining) else 0


def _find_suffix_start(tokens: list[Token]) -> int:
    """Return the index of a tag that directly follows a noun, or `len(tokens)` if there is none."""
    for start in range(max(len(tokens) - _MAX_TAG_LENGTH, 1), len(tokens)):
        if _is_complete_tag(tokens[start:]) and _has_final_object(tokens[:start], tokens[start:]):
            return start
    return len(tokens)


def _is_complete_tag(tokens: list[Token]) -> bool:
    """Return whether `tokens` are only style words and end in a tag head: "best quality", "8k"."""
    head = singularize(tokens[-1].value)
    has_head = head in vocabulary.STYLE_NOUNS or _is_resolution(tokens[-1])
    is_subjective = head in vocabulary.SUBJECTIVE_MODIFIERS and len(tokens) > 1
    return (has_head or is_subjective) and all(map(_is_tag_word, tokens)) and is_style(tokens)


def _has_final_object(tokens: list[Token], tag: list[Token]) -> bool:
    """Return whether the last of `tokens` names an object, and is not a modifier of `tag`."""
    noun = tokens[-1]
    if noun.type == "VERB" and noun.value.endswith("ing") and len(tokens) > 1:
        return _has_final_object(tokens[:-1], tag)
    if noun.type != "WORD" or noun.value in vocabulary.MEASURE_NOUNS | vocabulary.STYLE_MODIFIERS:
        return False
    function_word = next(
        (token for token in reversed(tokens) if token.type not in _CONTENT_TERMINALS), None
    )
    if function_word and function_word.type == "NUMBER" and not noun.value.endswith("ing"):
        return is_plural_word(noun) or function_word.value == "1"
    head = singularize(tag[-1].value)
    if _is_tag_word(noun):
        # An article makes a tag word an object: "a blender high quality".
        has_article = function_word is not None and function_word.type == "ARTICLE"
        return (
            has_article and tag[0].value in ("best", "high") and head in vocabulary.STANDALONE_STYLE
        )
    if noun.value.endswith(_ADJECTIVE_SUFFIXES):
        return False
    is_object_noun = (
        dictionary.is_concrete(noun.value) and noun.value not in vocabulary.STYLE_SOURCES
    )
    if is_plural_word(noun) or head == "masterpiece" or (is_object_noun and head == "lighting"):
        return True
    # A singular may modify the tag's head: "rim lighting", "van gogh art style".
    if head in ("style", "aesthetic") or (
        function_word and function_word.type not in QUANTIFIER_TERMINALS
    ):
        return False
    is_standalone = head in vocabulary.STANDALONE_STYLE or head not in vocabulary.STYLE_NOUNS
    is_subject = function_word is None or function_word is tokens[0]
    return (
        (is_standalone or is_subject) if len(tag) > 1 else (is_standalone and function_word is None)
    )
