"""Tokenizes an instruction, with its color codes, pixel distances and coordinates as terminals."""

import re
from collections.abc import Iterator

from lark import Token
from PIL import ImageColor

from redraft.scene.grammar.edit_lexicon import EDIT_LEXICON
from redraft.scene.grammar.tokenizer import tokenize_clauses

_NUMBER = r"\d{1,5}(?:\.\d{1,3})?"
_CHANNEL = r"\ *(?:25[0-5]|2[0-4]\d|1?\d?\d)\ *"
# "#123" is an object id, so a short color code needs a letter or a leading zero.
_LITERAL = re.compile(
    rf"""(?<![\w.#-])(?:
    (?P<color>\#(?:[0-9a-f]{{6}}|(?![1-9]\d\d)[0-9a-f]{{3}})
        |rgb\({_CHANNEL},{_CHANNEL},{_CHANNEL}\))
    |(?:by\ )?(?P<distance>{_NUMBER})\ ?(?:px|pixels?)
    |(?P<preposition>at|to)\ (?:(?:the\ )?(?:position|coordinates?|point|pixel)\ )?
        [(\[]?(?:x\ ?[=:]?\ ?)?(?P<x>{_NUMBER})
        (?:,\ ?|\ (?=y))(?:y\ ?[=:]?\ ?)?(?P<y>{_NUMBER})[)\]]?
    )(?!\w|,\ ?\d+\b(?!\ ?p))""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def tokenize_instruction(text: str) -> Iterator[list[Token]]:
    """Yield the tokens between punctuation marks, as `tokenize_clauses` does."""
    literals = {match.span(): _parse_literal(match) for match in _LITERAL.finditer(text)}
    # Digits of the same length hide a literal's punctuation, and keep every token's offsets.
    masked_text = _LITERAL.sub(lambda match: "0" * len(match[0]), text)
    for clause in tokenize_clauses(masked_text, EDIT_LEXICON):
        yield [
            token.update(*literals.get((token.start_pos or 0, token.end_pos or 0), ()))
            for token in clause
        ]


def _parse_literal(match: re.Match[str]) -> tuple[str, str]:
    """Return the terminal and the normalized value."""
    if match["color"]:
        return "ADJECTIVE", "#" + bytes(ImageColor.getrgb(match["color"])).hex()
    if match["distance"]:
        return "DISTANCE", match["distance"]
    terminal = "POINT" if match["preposition"].lower() == "at" else "TO_POINT"
    return terminal, f"{match['x']},{match['y']}"


def parse_point(value: str) -> tuple[float, float]:
    """Convert the value of a POINT or TO_POINT terminal to (x, y)."""
    x, y = value.split(",")
    return float(x), float(y)
