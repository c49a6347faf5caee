"""Splits a prompt into the token sequences that are parsed one at a time."""

from dataclasses import dataclass, replace
from itertools import pairwise

from lark import Token

from redraft.scene.grammar.clause import POSITION_TERMINALS
from redraft.scene.grammar.lexicon import PROMPT_LEXICON
from redraft.scene.grammar.qualifiers import has_wide_scope
from redraft.scene.grammar.style import split_style
from redraft.scene.grammar.tagger import tag_tokens
from redraft.scene.grammar.tokenizer import QUANTIFIER_TERMINALS, get_source_text, tokenize_clauses


@dataclass(frozen=True)
class Segment:
    tokens: list[Token]
    separator: str  # The punctuation before it.
    is_heading: bool = False  # A colon follows it.
    is_beside_style: bool = False  # No punctuation separates it from a style tag.

    @property
    def is_fronted(self) -> bool:
        """Whether it starts a sentence with a position."""
        return "." in self.separator and self.tokens[0].type in POSITION_TERMINALS


def split_segments(text: str) -> list[Segment]:
    """Split `text` at punctuation and style tags. A fronted position is moved after its subject."""
    segments: list[Segment] = []
    end = 0
    for clause_tokens in tokenize_clauses(text, PROMPT_LEXICON, tag_tokens):
        for tokens in split_style(clause_tokens):
            separator, end = text[end : tokens[0].start_pos].strip(), tokens[-1].end_pos or 0
            if _is_punctuation(get_source_text(text, tokens)):
                continue
            is_heading = text[end : end + 3].lstrip().startswith(":")
            segments.append(
                Segment(tokens, separator, is_heading, len(tokens) < len(clause_tokens))
            )
    for index, (first, second) in enumerate(list(pairwise(segments))):
        has_subject = second.separator == "," and second.tokens[0].type in QUANTIFIER_TERMINALS
        has_verb = any(token.type in ("VERB", "BE", "PREAMBLE") for token in first.tokens)
        is_complete = first.tokens[0].type == "REGION" and "OF" not in _get_types(first)[:2]
        if first.is_fronted and has_subject and not (has_verb or is_complete):
            segments[index] = replace(second, separator=first.separator)
            segments[index + 1] = replace(first, separator=",")
    return segments


def split_coordination(segment: Segment) -> list[Segment]:
    """Split `segment` before each "and" that starts a quantified noun phrase, or return [].

    A segment with a hedge or a negation is not split, since its scope may be the whole segment.
    """
    tokens = segment.tokens
    starts = [
        index
        for index in range(1, len(tokens) - 1)
        if tokens[index].type == "AND" and tokens[index + 1].type in QUANTIFIER_TERMINALS
    ]
    if not starts or segment.is_heading or has_wide_scope(tokens):
        return []
    return [
        Segment(tokens[start:end], "," if start else segment.separator)
        for start, end in pairwise([0, *starts, len(tokens)])
    ]


def _get_types(segment: Segment) -> list[str]:
    return [token.type for token in segment.tokens]


def _is_punctuation(text: str) -> bool:
    return text.isascii() and not any(char.isalnum() or char in "+~<>" for char in text)
