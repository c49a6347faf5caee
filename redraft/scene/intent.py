"""Classifies a chat message about an image by its wording."""

import re
from contextlib import suppress
from typing import Literal

from redraft.errors import CannotEditError
from redraft.scene.descriptions import NUMBER_WORDS
from redraft.scene.grammar import parse_instruction, parse_prompt
from redraft.scene.grammar.dictionary import get_lemmas, is_listed
from redraft.schema import FrozenModel

IntentKind = Literal["prompt", "instruction", "fix", "question", "retry", "undo", "unclear"]

MIN_TAG_PROMPT_WORDS = 3  # Of a new prompt that starts with no determiner.
MIN_DETAILED_PROMPT_WORDS = 16  # In a longer text, "it" or "the" has an antecedent of its own.
_IMAGE = r"(?:image|picture|photo(?:graph)?|drawing|illustration|render)"
_CURRENT_IMAGE = rf"(?:it|this|that|(?:the|this|that|my) {_IMAGE})"
_LAST_CHANGE = r"(?:it|that|this|(?:the|that|your|my) (?:(?:last|previous) )?(?:edit|change|step))"
_NUMBER = rf"(?:\d+|{'|'.join(NUMBER_WORDS)})"


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.DOTALL)


_COURTESY = _compile(
    r"^(?:(?:please|ok(?:ay)?|now|actually|oops|hmm+|(?:can|could|would|will) you|let's)[,.!]? "
    r"|(?:no|nope|yes|great|nice|good|perfect|thanks|thank you|hi|hello|hey)[,.!] )+"
    r"|,? (?:please|thanks|thank you)[.!?]*$"
)
_SMALL_TALK = _compile(
    r"hi|hello|hey|help|yes|no|ok(?:ay)?|hmm+|thanks?(?: you| a lot)?(?: very much)?"
    r"|(?:looks? )?(?:good|great|nice|perfect)|good (?:morning|evening)|what can you do|\W*"
)
_UNDO = _compile(
    rf"(?:undo|revert|roll back)(?: {_LAST_CHANGE}| last| again)?|(?:put|change|take) (?:it|that) "
    r"back|(?:go )?back(?: one step| a step| to the (?:previous|last|earlier) \w+)?"
)
_RETRY = _compile(
    r"(?:try|do|redo|retry|regenerate|re-?roll)(?: it| that| this)?(?: again| once more)?|again"
    r"|(?:try )?(?:another (?:one|try|attempt|seed)|one more (?:time|try)|once more)"
)
# Each captures the text that the task receives.
_EXPLICIT_FORMS: list[tuple[IntentKind, re.Pattern[str]]] = [
    ("prompt", _compile(rf"(?:new(?: {_IMAGE}| prompt)?|prompt|generate) ?: ?(.+)")),
    ("prompt", _compile(r"start (?:over|again)(?: with|[:,.]) (.+)")),
    (
        "prompt",
        _compile(
            r"(?:(?:generate|create|draw|make|paint|render|show|give|i want|i'd like)(?: me)? "
            rf"(?:an? |another )(?:new )?|(?:a )?new ){_IMAGE} (?:of|with|showing) (.+)"
        ),
    ),
    ("instruction", _compile(r"edit ?: ?(.+)")),
    ("question", _compile(r"(?:question|check) ?: ?(.+)")),
    (
        "fix",
        _compile(
            rf"(?:fix|repair|correct)(?: {_CURRENT_IMAGE})?(?:[.!?]*$|(?: ?:|,| to (?:show|match)"
            r"| so (?:that )?(?:it (?:shows|has)|there (?:is|are))) ?)"
            rf"(?:{_CURRENT_IMAGE} should (?:show|have|be) )?(.*)"
        ),
    ),
    ("fix", _compile(rf"make {_CURRENT_IMAGE} (?:match|show):? (.+)")),
    ("fix", _compile(rf"{_CURRENT_IMAGE} (?:should|must) (?:show|have|contain):? (.+)")),
    (
        "fix",
        _compile(
            rf"(?:there|{_CURRENT_IMAGE}) (?:should|must) (?:only )?be "
            rf"((?:only |exactly |just )?{_NUMBER} (?!more ).+)"
        ),
    ),
]
_QUESTION = _compile(
    r"(?:how (?!about)|what(?! if| about)|which|where|who|why|is|are|does|do (?!not)|did|has"
    r"|count|list|describe|tell me|see|check (?:if|whether|that))(?:\b|(?<= ))"
)
_DRAWING_REQUEST = _compile(
    r"(?:(?:generate|create|draw|render|imagine)(?: me)?|(?:show|give|make|paint) me"
    r"|make(?= an? )) (.+)"
)
_IMPERATIVE = _compile(
    r"(?:what if|get rid of|have|make|put|let|change|leave|give|keep|blur|sharpen|rotate|zoom"
    r"|colou?rize|write|apply|enhance|straighten|restore|fix)\b"
)
# Most verbs are also nouns, as in "paint cans", so a noun phrase must follow.
_TRANSITIVE_CLAUSE = _compile(
    r"(\w+) (?:(?:up|out|off|down|away) )?"
    r"(?:#\d|(?:the|it|this|them|all|both|every\w*|an?|some|his|her|him|its|their|my)\b)"
)
_IMAGE_DEPENDENT_VERB = _compile(r"(?:add|remove|delete|erase|move|replace)\b")
_DEGREE = r"a (?:bit|(?:little|lot) (?:(?:bigg|small|larg|dark|light|high|low)er|more|less|to))\b"
_DETERMINER = _compile(rf"(?!{_DEGREE})(?:an?|some|several|many|exactly|{_NUMBER})\b")
# Words that refer to the current image, so that the text is not a complete description.
_REFERENCE = _compile(
    rf"^(?:{_DEGREE}|(?:not|less|fewer|same|another)\b)|#\d"
    r"|\b(?:it|this|them|these|those|instead|again|undo|more|too|should)\b"
)
_PRONOUN = _compile(r"(?:i|it|this|that|they|you|no)\b")
_AMBIGUOUS_START = _compile(r"(?:the|no|that)\b")
# "The left" is a region, and "the left apple" an object.
_DEFINITE_OBJECT = _compile(
    r"#\d|\b(?:it|them|this)\b"
    r"|\bthe (?!(?:left|right|top|bottom|middle|cent\w+|style)\b(?! (?!of|and|side)\w))"
)


class Intent(FrozenModel):
    """What a message requests. `text` is empty for a "fix" that refers to the earlier prompt."""

    kind: IntentKind
    text: str = ""
    is_certain: bool = True  # If false, a chat model should decide.


def classify_wording(message: str, has_image: bool, is_upload: bool = False) -> Intent:
    """Classify `message` with the grammar.

    `has_image` is true if there is a current image, and `is_upload` if it came with `message`. A
    description is a "fix" of an upload, and otherwise a new "prompt".
    """
    message = message.strip()
    text = _COURTESY.sub("", re.sub(r"[ \t\xa0]+", " ", message).replace("\u2019", "'"))
    phrase = text.rstrip(".!? ")
    if _SMALL_TALK.fullmatch(phrase):
        return Intent(kind="unclear", text=message)
    if _UNDO.fullmatch(phrase):
        return Intent(kind="undo")
    if _RETRY.fullmatch(phrase):
        return Intent(kind="retry")
    for kind, pattern in _EXPLICIT_FORMS:
        if match := pattern.fullmatch(text):
            return Intent(kind=kind, text=match[1].rstrip("? "))
    if _QUESTION.match(text):
        return Intent(kind="question", text=text)
    if (match := _DRAWING_REQUEST.fullmatch(text)) and not (
        has_image and (is_upload or _DEFINITE_OBJECT.search(match[1]))
    ):
        return Intent(kind="prompt", text=match[1].rstrip("? "))
    if _is_instruction(message, text, has_image):
        return Intent(kind="instruction", text=message)
    return _classify_description(text, has_image, is_upload)


def _is_instruction(message: str, text: str, has_image: bool) -> bool:
    """`text` is `message` without courtesy words."""
    if _DETERMINER.match(text):  # "A cat is sleeping" also parses as an instruction.
        return False
    verb = clause[1].lower() if (clause := _TRANSITIVE_CLAUSE.match(text)) else None
    is_imperative = bool(_IMPERATIVE.match(text) or (verb and get_lemmas(verb).get("VERB") == verb))
    if _IMAGE_DEPENDENT_VERB.match(text) or (is_imperative and _DEFINITE_OBJECT.search(text)):
        return True
    if has_image:
        with suppress(CannotEditError):
            return bool(parse_instruction(message))
    return has_image and is_imperative


def _classify_description(text: str, has_image: bool, is_upload: bool) -> Intent:
    kind: IntentKind = "fix" if is_upload else "prompt"
    if not has_image:
        return Intent(kind=kind, text=text)
    if text.endswith("?"):
        return Intent(kind="unclear", text=text, is_certain=False)
    is_standalone = not _REFERENCE.search(text) and (is_upload or not _AMBIGUOUS_START.match(text))
    if is_standalone and _DETERMINER.match(text):
        return Intent(kind=kind, text=text)
    words = re.findall(r"\w+", text.lower())
    is_long = len(words) >= MIN_TAG_PROMPT_WORDS
    is_english_prose = is_long and 2 * sum(map(is_listed, words)) > len(words)
    has_objects = (is_upload or is_long) and parse_prompt(text).objects
    is_detailed = len(words) >= MIN_DETAILED_PROMPT_WORDS and not _PRONOUN.match(text)
    is_description = (is_standalone or is_detailed) and (is_english_prose or has_objects)
    return Intent(kind=kind if is_description else "unclear", text=text, is_certain=False)
