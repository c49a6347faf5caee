"""Removes weights, network tags and alternatives from a prompt. Quotations are left unchanged."""

import re
from dataclasses import dataclass, field
from random import Random

from redraft.scene.grammar.lexicon import LEXICON
from redraft.scene.grammar.tokenizer import QUOTATION

_NUMBER = r"-?(?:\d*\.\ ?)?\d+"
_REFERENCE = re.compile(
    rf"""{QUOTATION}|(?P<reference>
        <[a-z][\w.-]*(?::[^<>\n]*)?>|\(embedding:[^()]*\)|\bembedding:[\w./\\-]+(?::{_NUMBER})?
        |\b(?:with|use)Lora\([^()]*\)|(?<!\w)__[\w/*.-]+?__(?!\w)
        |^\s*(?:/imagine\b(?:\ prompt\b:?)?\s*|<?https?://\S+\s+)+)""",
    re.VERBOSE | re.IGNORECASE,
)
# Compel's ("a cat", "a dog").and(), whose quotation marks do not denote written text.
_CONJUNCTION = re.compile(r"""\(\s*((?:["'][^"']*["'][,\s]*)+)\)\.(and|blend)\([^()]*\)""")
_BRACKET = re.compile(
    rf"""{QUOTATION}|\\(?P<escaped>[()\[\]])|(?P<opening>[(\[{{])
    |(?P<closing>[)\]}}])(?P<weight>\d*\.\d+|[012](?!\w)|[+-]+(?!\w))?""",
    re.VERBOSE,
)
_GROUP_WEIGHT = re.compile(r"(?:(?<!\d):\s*(-?[012])|:\s*(-?\d*\.\ ?\d+))\s*$")
_SCHEDULE = re.compile(r"(?:([^:]*):)?([^:]*):\s*[\d.]+\s*")
_OPTION_GROUP = re.compile(rf"{QUOTATION}|\{{(?P<options>[^{{}}|]*\|[^{{}}]*)\}}", re.VERBOSE)
_OPTION_PREFIX = re.compile(r"^\s*(?:[\d-]*\$\$(?:[^$]*\$\$)?|[\d.]+::|[~@!])")
_WEIGHTED_SEGMENT = re.compile(rf"{QUOTATION}|(?P<separator>:\ ?:\ ?(?P<weight>{_NUMBER})?)", re.X)
_OPERATOR = re.compile(
    rf"""{QUOTATION}|(?P<separator>(?<![^\s,])(?:BREAK|ADD(?:COMM|BASE|COL|ROW))(?![^\s,]))
    |(?P<weight>(?<=[a-zA-Z]{{3}})(?:\++|-+(?!\ (?:and|or)\b))(?=[\s,.]|$)
        |(?<=[a-zA-Z])(?:\ ?:\ ?\d*\.\d+|\ ?:\d)(?![\w:]))
    |(?P<underscore>(?<=[a-zA-Z])_(?=[a-zA-Z]))|(?P<minimum>\b\d\+(?=[a-z]{{3}}))""",
    re.VERBOSE,
)


@dataclass
class InlineSyntaxRemover:
    """Rewrites text to plain words, and collects what it removes."""

    negative: list[str] = field(default_factory=list)  # Terms with a weight of zero or less.
    ignored: list[str] = field(default_factory=list)  # LoRA, embedding and wildcard references.

    def remove_syntax(self, text: str) -> str:
        plain_text = _CONJUNCTION.sub(_join_conjuncts, text)
        plain_text = _REFERENCE.sub(self._remove_reference, plain_text)
        plain_text = self._resolve_segment_weights(self._resolve_brackets(plain_text))
        plain_text = _OPERATOR.sub(_replace_operator, plain_text)
        return text if plain_text == text else _collapse_separators(plain_text)

    def _remove_reference(self, match: re.Match[str]) -> str:
        if match["reference"] is None:
            return match.group()
        self.ignored.append(match.group().strip())
        return " "

    def _resolve_brackets(self, text: str) -> str:
        """Resolve each bracketed group, innermost first. An unmatched bracket is kept."""
        stack = [""]  # Each entry but the first starts with its opening bracket.
        position = 0
        for match in _BRACKET.finditer(text):
            stack[-1] += text[position : match.start()]
            position = match.end()
            if match["opening"]:
                stack.append(match["opening"])
            elif match["closing"] and len(stack) > 1:
                group = stack.pop() + match["closing"]
                following = text[position : position + 40]
                if _is_parenthetical(group, stack[-1], following) and not match["weight"]:
                    stack[-1] += group
                else:
                    gap = " " if following.startswith(("(", "[")) else ""
                    stack[-1] += self._resolve_group(group, match["weight"] or "") + gap
            else:
                stack[-1] += match["escaped"] or match.group()
        return "".join(stack) + text[position:]

    def _resolve_group(self, group: str, weight: str) -> str:
        content = group[1:-1].strip()
        if group[0] != "(" and "|" in content:
            # One clause, so that no option becomes a requirement by itself.
            options = [option.replace(",", " and") or "not" for option in _split_options(content)]
            return " or ".join(options)
        if group[0] == "[" and (schedule := _SCHEDULE.fullmatch(content)):
            return schedule[2] or schedule[1] or ""  # The last steps decide the content.
        if match := _GROUP_WEIGHT.search(content):
            content, weight = content[: match.start()], match[1] or match[2]
        return self._apply_weight(content, weight)

    def _resolve_segment_weights(self, text: str) -> str:
        """Resolve Midjourney's "a forest::2 fog::-0.5"."""
        segments = []
        position = 0
        for match in _WEIGHTED_SEGMENT.finditer(text):
            if match["separator"]:
                segment = text[position : match.start()]
                segments.append(self._apply_weight(segment, match["weight"] or ""))
                position = match.end()
        return ", ".join([*segments, text[position:]])

    def _apply_weight(self, content: str, weight: str) -> str:
        if weight.strip("+-") and float(weight.replace(" ", "")) <= 0:
            self.negative.append(content.strip(" ,"))
            return ""
        return content


def select_options(text: str, seed: int) -> str:
    """Replace each "{a|b}" of `text` with one option, for an image that is yet to be generated."""
    rng = Random(seed)

    def select_option(match: re.Match[str]) -> str:
        return rng.choice(_split_options(match["options"])) if match["options"] else match.group()

    while (selected := _OPTION_GROUP.sub(select_option, text)) != text:
        text = selected
    return text


def _split_options(content: str) -> list[str]:
    return [_OPTION_PREFIX.sub("", option).strip() for option in content.split("|")]


def _join_conjuncts(match: re.Match[str]) -> str:
    conjuncts = re.findall(r"""["']([^"']*)["']""", match[1])
    return ", ".join(conjuncts) if match[2] == "and" else f"[{'|'.join(conjuncts)}]"


def _is_parenthetical(group: str, preceding: str, following: str) -> bool:
    """Return whether `group` is a remark after a phrase, not emphasis: "two cats (at least)"."""
    if group[0] != "(" or _GROUP_WEIGHT.search(group[1:-1]):
        return False
    previous_word = re.search(r"(\w+)[\"']? *$", preceding[-40:])
    next_word = re.match(r" *(\w+)", following)
    return (
        previous_word is not None
        and previous_word[1].lower() not in LEXICON
        and (next_word is None or next_word[1].lower() in LEXICON)
    )


def _replace_operator(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "separator" if not match.string.isupper():
            return ","
        case "weight":
            return ""
        case "underscore":
            return " "
        case "minimum":
            return f"at least {match.group()[0]} "
    return match.group()


def _collapse_separators(text: str) -> str:
    """Collapse the spaces and commas that removals leave behind."""
    pattern = rf"{QUOTATION}|(?P<comma>[\ ,]*\n?,[\s,]*(?<=[\s,]))(?!(?<=\d,)\d)|(?P<space>\ +)"
    replacements = {"comma": ", ", "space": " "}
    return re.sub(
        pattern,
        lambda match: replacements.get(match.lastgroup or "", match.group()),
        text,
        flags=re.VERBOSE,
    ).strip(", \n")
