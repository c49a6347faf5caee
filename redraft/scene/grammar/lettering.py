"""Identifies requirements on written text, which a yes-or-no judge cannot verify."""

import re

from redraft.scene.grammar.tokenizer import QUOTATION
from redraft.scene.spec import Spec

_TEXT_BEARING_NOUN = r"""(?:sign|signpost|signboard|banner|poster|billboard|label|logo|placard
    |plaque|sticker|shirt|cake|card|note|page|cover|screen|board|blackboard|chalkboard|whiteboard
    |mug|graffiti|storefront|tag|badge|stamp|tattoo|neon)s?"""
_TEXT_TERM = re.compile(
    rf"""{QUOTATION}|["\u201c\u00ab]
    |(?<!\bno\ )(?<!\bwithout\ )(?<!\bwithout\ any\ )\b(?:
        texts?|words?|letters|lettering|phrase|sentence|slogan|headline|caption(?:ed)?|titled?
        |entitled|inscription|inscribed|(?:hand)?written|handwriting|typography|font|says?|saying
        |spell(?:s|ed|ing)|spelt|label?led|named|called|digits?|numerals?|numbered
        |(?:letter|name|number|message|quote|year|date)\ (?!of\b|with\b|on\b|in\b|and\b)\w+
    )\b
    |\b{_TEXT_BEARING_NOUN}\b.*\b(?:read(?:s|ing)?|writing|stating|states|announcing|printed):?\ \S
    |\bread(?:s|ing)\ (?!(?:an?|the|his|her|their|its|some|in|on|at|to|by|under|with|and|together
        |books?|newspapers?|magazines?|glasses|lamps?|room)\b)\w""",
    re.VERBOSE | re.IGNORECASE,
)
_UPPERCASE = r"\b(?!(?:TV|LED|LCD|HD|BREAK)\b)[A-Z]{2,}\b"
# Unquoted uppercase words next to a text-bearing noun: "a neon OPEN sign".
_CAPITALS = re.compile(
    rf"""{_UPPERCASE}\ {_TEXT_BEARING_NOUN}\b
    |\b{_TEXT_BEARING_NOUN}\ (?:with\ |showing\ )?(?:{_UPPERCASE}|\d+\ on\b)
    |\bwith\ [A-Z]\w*\ on\ it\b|{_UPPERCASE}\ (?:on\ it|printed|painted|engraved|carved)\b""",
    re.VERBOSE,
)
_TYPOGRAPHY_TERM = re.compile(r"\b(?:letters|lettering|font|typography)\b", re.IGNORECASE)
_QUOTATION = re.compile(QUOTATION, re.VERBOSE)
_UPPERCASE_RUN = re.compile(rf"{_UPPERCASE}(?:[ &'-]+[A-Z\d]+\b)*[!?]*")
_TEXT_ON_CARRIER = re.compile(r"\b(?:with|showing) ((?:[A-Z\d][\w']* )+)(?:written |printed )?on\b")
# The words after which unquoted text starts. A function word after "text" starts a description.
_TEXT_CUE = re.compile(
    r"""\b(?:says?|saying|reads|spell(?:s|ing)(?:\ out)?|label?led|titled|captioned
        |(?:reading|the\ (?:words?|text|phrase|letters?|number|name|slogan|message))
        (?![:,]?\ (?:of|on|in|is|are|and|with|that|which|says?|saying|read(?:s|ing))\b)
        |(?:text|words?|caption|title|headline|slogan)(?=:)
    )[:,]?\ +""",
    re.VERBOSE | re.IGNORECASE,
)
# Where unquoted text ends and the description of its style or carrier begins.
_TRAILING_MODIFIER = re.compile(
    r"""\ (?:(?:is\ |are\ )?(?:written|printed|painted|engraved|carved|spelled|embroidered
            |hanging|mounted|standing)\b
        |(?:in|with)\ (?:[\w-]+\ ){0,4}
            (?:letters|lettering|font|text|script|chalk|icing|neon|paint)\b
        |(?:on|above|over|under|beside|behind|across|next\ to|in\ front\ of|in|at|and)\ (?:an?|it)\b
        |on\ (?:the|its|top)\b)""",
    re.VERBOSE,
)


def is_lettering(claim: str) -> bool:
    """Return whether `claim` requires written text. An absence such as "no text" does not."""
    return bool(_TEXT_TERM.search(claim) or _CAPITALS.search(claim))


def mark_lettering(spec: Spec) -> Spec:
    """List the text requirements of `spec.open` in `spec.lettering`.

    Existing entries of `spec.lettering` are restored to `spec.open`, because the chat parser may
    replace one with a paraphrase that no longer mentions text.
    """
    claims = list(dict.fromkeys([*spec.open, *spec.lettering]))
    lettering = [claim for claim in claims if is_lettering(claim)]
    if any(map(extract_expected_texts, lettering)):
        # Beside a specified string, "in bold letters" only describes its style.
        lettering = [
            claim
            for claim in lettering
            if extract_expected_texts(claim) or is_lettering(_TYPOGRAPHY_TERM.sub("", claim))
        ]
    return spec.replace_fields(open=claims, lettering=lettering)


def extract_expected_texts(claim: str) -> list[str]:
    """Return the exact strings that `claim`, an entry of `Spec.lettering`, requires in the image.

    The list is empty if `claim` requires text but does not specify it: "a sign with bold letters".
    """
    quotations = [match.group()[1:-1] for match in _QUOTATION.finditer(claim)]
    texts = quotations or _extract_unquoted_texts(claim)
    return list(dict.fromkeys(text.strip() for text in texts if any(map(str.isalnum, text))))


def _extract_unquoted_texts(claim: str) -> list[str]:
    cue = _TEXT_CUE.search(claim)
    if cue is None:
        return _UPPERCASE_RUN.findall(claim) or _TEXT_ON_CARRIER.findall(claim)
    remainder = claim[cue.end() :].lstrip('"\u201c\u00ab')
    if not claim.isupper() and (uppercase := _UPPERCASE_RUN.match(remainder)):
        following = remainder[uppercase.end() :]
        if not following.strip() or _TRAILING_MODIFIER.match(following):
            return [uppercase.group()]
    return [_TRAILING_MODIFIER.split(remainder, maxsplit=1)[0]]
