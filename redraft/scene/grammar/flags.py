"""Parses the command-line flags that Midjourney prompts and prompt files carry on each line."""

import re
from dataclasses import dataclass, field

from redraft.scene.grammar.tokenizer import QUOTATION

# Phones replace "--" with a dash, and tokenizers with "- -". Both also occur in prose.
_KNOWN_NAME = r"(?:ar|aspect|v|q|no|niji|stylize|chaos|seed|w|h)(?=\ \S)"
_FLAG = re.compile(
    rf"""{QUOTATION}
    |(?<![^\s,])(?:--|(?:\u2014|-\ -\ ?)(?={_KNOWN_NAME})|-(?=[sSWHCn]\ ?\d))
        (?P<name>[A-Za-z][A-Za-z_-]*)=?""",
    re.VERBOSE,
)
_VALUE = re.compile(r"""\s*(?:"[^"]*"|'[^']*'|(?:\s*(?:https?://\S+|[-.:]?\d[\w.:/]*|:))+)""")
_WORD_VALUE = re.compile(r"\s*[\w+.-]+")
_WORD_VALUED_FLAGS = {"style", "styles", "sref", "p", "profile", "sampler", "sampler_name", "ss"}
_WORD_VALUED_FLAGS |= {"restore_faces", "tiling", "sd_model", "scheduler", "motion"}
_NEGATIVE_FLAGS = ("n", "neg", "negative", "negative_prompt")
_SETTING_BY_FLAG = {
    "seed": "seed", "d": "seed", "S": "seed", "steps": "steps", "s": "steps",
    "cfg_scale": "guidance", "cfg": "guidance", "l": "guidance", "C": "guidance",
    "width": "width", "w": "width", "W": "width", "height": "height", "h": "height", "H": "height",
}  # fmt: skip


@dataclass
class FlaggedLine:
    positive: str = ""
    negative: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)  # The terms of `--no`.
    ignored: list[str] = field(default_factory=list)  # Every other flag, with its value.
    values: dict[str, str] = field(default_factory=dict)  # The values of `ignored`, by flag name.


def parse_flags(line: str) -> FlaggedLine:
    """Separate the flags of `line` from its text. A line without a flag is returned unchanged."""
    flags = [match for match in _FLAG.finditer(line) if match["name"]]
    if not flags:
        return FlaggedLine(line)
    result = FlaggedLine()
    parts = [_unquote(line[: flags[0].start()])]
    for flag, end in zip(flags, [*(flag.start() for flag in flags[1:]), len(line)], strict=True):
        name, argument = flag["name"].replace("-", "_"), line[flag.end() : end]
        if name == "prompt":
            parts.append(_unquote(argument))
        elif name.lower() == "no":
            terms = re.split(r",|\b(?:and|or)\b", _unquote(argument))
            result.excluded += filter(None, (term.strip(" .") for term in terms))
        elif name in _NEGATIVE_FLAGS and not argument.strip().isdigit():
            result.negative.append(_unquote(argument))
        else:
            value = _VALUE.match(argument) or (
                _WORD_VALUE.match(argument) if name in _WORD_VALUED_FLAGS else None
            )
            value_length = value.end() if value else 0
            result.ignored.append(line[flag.start() : flag.end() + value_length])
            result.values[name] = _unquote(argument[:value_length])
            parts.append(argument[value_length:])
    result.positive = ", ".join(filter(None, (part.strip(" ,") for part in parts)))
    return result


def extract_flag_settings(line: str) -> dict[str, str]:
    """Return the `seed`, `steps`, `guidance` and `size` that the flags of `line` set."""
    values = parse_flags(line).values
    # `--s` is Midjourney's stylization, unless another one-letter flag of a prompt file is present.
    if not values.keys() & set("dlwhSCWH"):
        values.pop("s", None)
    settings = {
        _SETTING_BY_FLAG[name]: value
        for name, value in values.items()
        if name in _SETTING_BY_FLAG and value not in ("", "-1")  # A seed of -1 means random.
    }
    width, height = settings.pop("width", None), settings.pop("height", None)
    return settings | ({"size": f"{width or height}x{height or width}"} if width or height else {})


def _unquote(text: str) -> str:
    text = text.strip()
    is_quoted = len(text) > 1 and text[0] == text[-1] in "\"'" and text[0] not in text[1:-1]
    return text[1:-1] if is_quoted else text
