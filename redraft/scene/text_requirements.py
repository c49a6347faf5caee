"""The requirements on written text that a transcript can verify."""

import re
from dataclasses import dataclass

from redraft.scene.grammar.lettering import extract_expected_texts
from redraft.scene.requirement_keys import get_open_claims
from redraft.scene.spec import Spec

_TEXT_NOUN = r"(?:texts?|words?|letters|lettering|writing|captions?|typography)"
_TEXT_ABSENCE = re.compile(
    rf"\b(?:no|without(?: any)?|free of) (?:visible |written |readable )?{_TEXT_NOUN}\b"
    rf"(?: (?:or|and) {_TEXT_NOUN}\b)*(?= (?:on|in|at|anywhere)\b|\W*$)",
    re.IGNORECASE,
)
# Matches at the end of the words before a string: 'does not say "', 'without the word "'.
_NEGATION = re.compile(
    r"(?:\b(?:not|never|no|without|instead of|rather than)|n['\u2019]t)"
    r"(?: (?:say|says|saying|read|reading|contain|show|have|include|the|any|words?|text))*:? \W?$",
    re.IGNORECASE,
)
# Words that only connect a string to its carrier. Any other word needs another verifier.
_CONNECTIVE = re.compile(
    rf"""an?|the|that|which|with|and|on|it|is|are|has|of|says?|saying|reads?|reading|written
    |printed|spell(?:s|ing)|label?led|titled|displaying|showing|phrase|{_TEXT_NOUN}""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class TextRequirement:
    """What the open claim `claim` requires of the text. With no strings, it forbids all text."""

    claim: str
    claim_key: str
    expected: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    # Whether the transcript and the box checks verify every word of `claim`.
    is_whole_claim: bool = False

    @property
    def description(self) -> str:
        parts = [f'the text "{text}"' for text in self.expected]
        parts += [f'no text "{text}"' for text in self.forbidden]
        return " and ".join(parts) or "no text"


def get_text_requirements(spec: Spec) -> dict[str, TextRequirement]:
    """Return the text requirements by key: "text.N" for the claim `spec.open[N]`."""
    requirements = {
        f"text.{index}": requirement
        for index, (claim_key, claim) in enumerate(get_open_claims(spec).items())
        if (requirement := _parse_claim(spec, claim_key, claim))
    }
    if any(requirement.expected for requirement in requirements.values()):
        # Beside required text, "no text" concerns one object, which a transcript cannot verify.
        return {key: each for key, each in requirements.items() if each.expected or each.forbidden}
    return requirements


def _parse_claim(spec: Spec, claim_key: str, claim: str) -> TextRequirement | None:
    texts = extract_expected_texts(claim) if claim in spec.lettering else []
    if not texts and not _TEXT_ABSENCE.search(claim):
        return None
    forbidden = tuple(text for text in texts if _is_negated(claim, text))
    expected = tuple(text for text in texts if text not in forbidden)
    remainder = claim if texts else _TEXT_ABSENCE.sub(" ", claim)
    for text in sorted(texts, key=len, reverse=True):
        remainder = re.sub(_create_pattern(text), " ", remainder)
    boxed_words = {
        word for each in spec.objects for word in " ".join([each.noun, *each.attributes]).split()
    }
    is_whole_claim = all(
        word in boxed_words or _CONNECTIVE.fullmatch(word)
        for word in re.findall(r"\w+", remainder.lower())
    )
    return TextRequirement(claim, claim_key, expected, forbidden, is_whole_claim)


def _create_pattern(text: str) -> str:
    return rf"(?<![A-Za-z\d]){re.escape(text)}(?![A-Za-z\d])"


def _is_negated(claim: str, text: str) -> bool:
    """Return whether a negation precedes each occurrence of `text` in `claim`."""
    starts = [match.start() for match in re.finditer(_create_pattern(text), claim)]
    return bool(starts) and all(_NEGATION.search(claim, 0, start) for start in starts)
