"""Parses a question about an image into what the verifiers can answer."""

import re
from typing import Literal, NamedTuple

from redraft.scene.colors import has_rgb

QuestionKind = Literal["objects", "count", "color", "location", "claim", "open"]

_IMAGE_REFERENCE = re.compile(
    r" (?:(?:in|on) (?:(?:the|this|that|my) (?:image|picture|photo(?:graph)?|scene)|it|this|here)"
    r"|here|now)\b",
    re.IGNORECASE,
)
_SUBJECT = r"(?:it|this|that|(?:the|this|that|my) (?:image|picture|photo(?:graph)?))"
# Each captures the noun phrase or the claim.
_PATTERNS: list[tuple[QuestionKind, str]] = [
    (
        "objects",
        r"(?:what|which|how many) (?:objects|things|ids)(?: are there| do you see| are)?()",
    ),
    ("objects", r"(?:what(?:'s| is)(?: there| this)?|what (?:do|can) you see)()"),
    ("objects", rf"(?:list(?: all)?(?: the)? (?:objects|things|ids).*|describe {_SUBJECT})()"),
    (
        "count",
        r"(?:(?:tell me )?how many|count(?: all)?(?: the)?) (.+?)(?: (?:are|is)(?: there)?"
        rf"(?: left)?| there are| (?:do|can) you see| does {_SUBJECT} (?:show|have)| remain)?",
    ),
    ("color", r"(?:what|which) colou?rs? (?:is|are) (.+)"),
    ("color", r"what(?:'s| is) the colou?r of (.+)"),
    ("location", r"where(?:'s| is| are) (.+)"),
    ("claim", r"(?:(?:is|are) there|(?:do you )?see) (?:still )?(?:any )?(.+?)(?:(?<!the) left)?"),
    ("claim", rf"does {_SUBJECT} (?:still )?(?:show|have|contain) (?:any )?(.+)"),
    ("claim", rf"is {_SUBJECT} (an? .+)"),
    ("claim", r"check (?:if|whether|that) (.+)"),
]
# "Is the left apple red": the verb moves before the first word that can start a predicate.
_INVERTED_CLAIM = re.compile(
    r"(is|are) (the .+?|#\d+) (?:still )?((?:on|in|above|below|under|next to|between|behind|left of"
    r"|right of|to the|\w+ than) .+|\w+)",
    re.IGNORECASE,
)
_INTERROGATIVE = re.compile(r"(?:wh\w+|how|is|are|do|does|did|has|tell|describe)\b", re.IGNORECASE)


class ParsedQuestion(NamedTuple):
    kind: QuestionKind
    subject: str  # A noun phrase, or for "claim" a prompt that is met if the answer is yes.
    expected_color: str | None = None  # Of "is the left apple red?".


def parse_question(question: str) -> ParsedQuestion:
    """Parse `question`. Text that is not interrogative is a claim."""
    text = _IMAGE_REFERENCE.sub("", " ".join(question.split())).rstrip("?.! ")
    for kind, pattern in _PATTERNS:
        if match := re.fullmatch(pattern, text, re.IGNORECASE):
            return ParsedQuestion(kind, match[1])
    if match := _INVERTED_CLAIM.fullmatch(text):
        if has_rgb(color := match[3].lower()):
            return ParsedQuestion("color", match[2], color)
        return ParsedQuestion("claim", f"{match[2]} {match[1].lower()} {match[3]}")
    is_open = _INTERROGATIVE.match(text) or question.rstrip().endswith("?")
    return ParsedQuestion("open" if is_open else "claim", text)
