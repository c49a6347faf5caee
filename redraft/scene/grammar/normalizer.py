"""Separates a prompt's positive text from the syntax of image generation tools."""

import re
from dataclasses import dataclass, field

from redraft.scene.grammar.flags import parse_flags
from redraft.scene.grammar.inline_syntax import InlineSyntaxRemover
from redraft.scene.grammar.tokenizer import QUOTATION

_MAX_LETTERING_WORDS = 3
_PARAMETER = r"(?:steps|sampler|cfg\ scale|seed|size|model(?:\ hash)?)\s*:"
# A quotation is matched first, so a marker inside it stays text. "#1" and "#1E90FF" are not
# comments.
_MARKER = re.compile(
    rf"""{QUOTATION}
    |(?P<comment>^\s*(?://|\#(?!\d|[0-9a-f]{{6}}\b)).*|(?<=\s)(?://|\#+)\s.*)
    |(?P<negative>\bneg(?:ative)?[\ _-]?prompts?\**\s*[:=\uff1a]\**|^\W*neg(?:atives?)?\**\s*:\**)
    |(?P<positive>^\W*(?:positive(?:[\ _-]?prompt)?|prompt)\**\s*:\**)
    |(?P<parameters>^\s*steps:\s*\d+\s*$|\b{_PARAMETER}[^,:]*,\s*{_PARAMETER}.*
        |^\s*steps:\s*\d+\s*,\s*[\w\ ]+:.*)""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class NormalizedPrompt:
    positive: str
    negative: str
    ignored: list[str]  # Comments, generation parameters, flags, and LoRA or embedding tags.
    excluded: list[str] = field(default_factory=list)  # The terms of `--no`, also in `negative`.


def normalize_prompt(text: str) -> NormalizedPrompt:
    """Convert `text` to plain words. Text without tool syntax is returned as `positive`."""
    sections = _split_sections(text)
    lines = [parse_flags(line) for line in _unquote_prompt(sections.positive).split("\n")]
    remover = InlineSyntaxRemover()
    positive = remover.remove_syntax("\n".join(line.positive for line in lines))
    negative_remover = InlineSyntaxRemover()
    excluded = [negative_remover.remove_syntax(term) for line in lines for term in line.excluded]
    negative_parts = [sections.negative, *(part for line in lines for part in line.negative)]
    negative_parts = [*map(negative_remover.remove_syntax, negative_parts), *remover.negative]
    flags = [flag for line in lines for flag in line.ignored]
    return NormalizedPrompt(
        positive,
        ", ".join(filter(None, [*negative_parts, *excluded])),
        [*sections.ignored, *flags, *remover.ignored, *negative_remover.ignored],
        excluded,
    )


def _unquote_prompt(text: str) -> str:
    """Remove quotation marks around all of `text`, unless it is short enough to be lettering."""
    is_quoted = re.fullmatch(QUOTATION, text.strip(), re.VERBOSE)
    has_many_words = len(text.split()) > _MAX_LETTERING_WORDS
    return text.strip()[1:-1].strip() if is_quoted and has_many_words else text


def _split_sections(text: str) -> NormalizedPrompt:
    """Split `text` at its labels, comments and parameter lines.

    A "Negative prompt:" section ends at a "Positive prompt:" label or at the parameter line.
    """
    sections: dict[str, list[str]] = {"positive": [], "negative": [], "ignored": []}
    section = "positive"
    has_marker = False
    for line in text.splitlines():
        start = 0
        for marker in _MARKER.finditer(line):
            if marker.lastgroup is None:
                continue
            has_marker = True
            sections[section].append(line[start : marker.start()])
            start = marker.end()
            if marker.lastgroup in sections:
                section = marker.lastgroup
                continue
            sections["ignored"].append(marker.group())
            # Extensions append their own "Key: value" lines after a complete parameter block.
            if marker.lastgroup == "parameters" and section == "negative":
                section = "ignored"
        sections[section].append(line[start:])
    if not has_marker:
        return NormalizedPrompt(text, "", [])
    positive, negative, ignored = (
        [part.strip() for part in parts if part.strip(" \t,*")] for parts in sections.values()
    )
    return NormalizedPrompt(
        "\n".join(positive).rstrip(", "), ", ".join(part.strip(", ") for part in negative), ignored
    )
