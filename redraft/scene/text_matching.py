"""Aligns an expected string with the lines of a transcript, word by word.

Letter case, punctuation, spacing, line breaks and word order are ignored. Each word of the
transcript satisfies at most one expected word, and only as a whole: STOPS does not contain STOP.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, pairwise, product

MIN_MISSPELLING_SIMILARITY = 0.5
MAX_JOINED_WORDS = 3  # The most transcript words that are compared with one misspelled word.
# Separators between digits belong to the number, so that 4.99 differs from 499.
_WORD = re.compile(r"[^\W_]+(?:(?:['\u2019]|(?<=\d)[.,:/\u2013-](?=\d))[^\W_]+)*")
_HOMOGLYPH_PAIRS = {frozenset(pair) for pair in ("0o", "1i", "1l")}


@dataclass(frozen=True)
class Word:
    text: str  # As written.
    key: str  # Normalized for comparison.
    line_index: int = 0


@dataclass(frozen=True)
class Mismatch:
    expected: Word
    closest: tuple[Word, ...]  # The most similar unmatched transcript words. Empty if none is.
    similarity: float  # From 0 to 1.

    @property
    def is_ambiguous(self) -> bool:
        """Whether only accents, digit separators or homoglyphs differ, which OCR often misreads."""
        expected, actual = _strip_marks(self.expected.key), _strip_marks(_join_keys(self.closest))
        return len(expected) == len(actual) and all(
            first == second or frozenset((first, second)) in _HOMOGLYPH_PAIRS
            for first, second in zip(expected, actual, strict=True)
        )


@dataclass(frozen=True)
class TextAlignment:
    matched: list[Word]  # Transcript words.
    mismatches: list[Mismatch]
    repetitions: list[tuple[Word, Word]]  # A matched word and its unexpected neighbor, in order.

    @property
    def line_indices(self) -> list[int]:
        """The lines that hold the expected string or its misspellings."""
        closest = [word for mismatch in self.mismatches for word in mismatch.closest]
        return sorted({word.line_index for word in [*self.matched, *closest]})


def split_words(text: str, line_index: int = 0) -> list[Word]:
    return [
        Word(word, _normalize_word(word), line_index)
        for word in _WORD.findall(unicodedata.normalize("NFKC", text))
    ]


def align_text(expected_text: str, lines: Sequence[str]) -> TextAlignment:
    expected = split_words(expected_text)
    words = [word for index, line in enumerate(lines) for word in split_words(line, index)]
    used_indices, missing = _match_runs(expected, words)
    unused = {index: word for index, word in enumerate(words) if index not in used_indices}
    expected_keys = {word.key for word in expected}
    return TextAlignment(
        [words[index] for index in sorted(used_indices)],
        [_pop_closest_words(word, unused) for word in missing],
        [
            (first, second)
            for index, (first, second) in enumerate(pairwise(words))
            if first.key == second.key and first.key in expected_keys
            if (index in used_indices) != (index + 1 in used_indices)
        ],
    )


def _match_runs(expected: list[Word], words: list[Word]) -> tuple[set[int], list[Word]]:
    """Return the indices of the `words` that spell runs of `expected`, and the words left over.

    Both sides are compared without spaces, since OCR drops and inserts them. Each run is the
    longest that starts and ends at word boundaries of the transcript.
    """
    transcript = _join_keys(words)
    offsets = accumulate((len(word.key) for word in words), initial=0)
    index_by_offset = {offset: index for index, offset in enumerate(offsets)}
    used_indices: set[int] = set()
    missing, start = [], 0
    while start < len(expected):
        run_end, run_indices = start, range(0)
        run_text, candidate_offsets = "", list(index_by_offset)
        for end, word in enumerate(expected[start:], start + 1):
            candidate_offsets = [
                offset
                for offset in candidate_offsets
                if transcript.startswith(word.key, offset + len(run_text))
            ]
            if not candidate_offsets:
                break
            run_text += word.key
            for offset in candidate_offsets:
                end_index = index_by_offset.get(offset + len(run_text), 0)
                indices = range(index_by_offset[offset], end_index)
                if indices and used_indices.isdisjoint(indices):
                    run_end, run_indices = end, indices
                    break
        if not run_indices:
            missing.append(expected[start])
        used_indices.update(run_indices)
        start = max(run_end, start + 1)
    return used_indices, missing


def _pop_closest_words(expected: Word, unused: dict[int, Word]) -> Mismatch:
    """Remove from `unused` the run of consecutive words that is most similar to `expected`."""
    matcher = SequenceMatcher(b=_strip_marks(expected.key), autojunk=False)
    best_indices, best_similarity = range(0), 0.0
    for start, length in product(unused, range(1, MAX_JOINED_WORDS + 1)):
        indices = range(start, start + length)
        if all(index in unused for index in indices):
            matcher.set_seq1(_strip_marks(_join_keys([unused[index] for index in indices])))
            if (similarity := matcher.ratio()) > best_similarity:
                best_indices, best_similarity = indices, similarity
    if best_similarity < MIN_MISSPELLING_SIMILARITY:
        return Mismatch(expected, (), 0)
    return Mismatch(expected, tuple(map(unused.pop, best_indices)), best_similarity)


def _normalize_word(word: str) -> str:
    # Case folding turns the Turkish capital I into "i" with a combining dot.
    key = re.sub(r"['\u2019\u0307]|,(?=\d{3}(?!\d))", "", word.casefold())
    return re.sub(r"[,:/\u2013-]", ".", key)


def _strip_marks(key: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", key)))


def _join_keys(words: Sequence[Word]) -> str:
    return "".join(word.key for word in words)
