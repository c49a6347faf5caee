"""Converts the amount or the degree of a step to a scale factor or a lightness shift."""

from redraft.scene.commands import LIGHTNESS_WORDS, EditCommand
from redraft.scene.grammar.object_phrase import UnsupportedWordError
from redraft.scene.grammar.parsed_step import ParsedStep
from redraft.scene.grammar.syntax import get_leaves, get_subtrees

_SCALE_FACTORS = {"little": 1.15, None: 1.5, "much": 2.0}
_MAX_SCALE_FACTOR = 10
_LIGHTNESS_SHIFTS = {"little": 0.15, None: 0.3, "much": 0.5}


def create_resize_commands(step: ParsedStep, size: str) -> list[EditCommand]:
    """Apply `size`: "larger", "smaller", "scale", or a key of LIGHTNESS_WORDS."""
    try:
        if size in LIGHTNESS_WORDS:
            fields = {
                "verb": "change",
                "lightness_shift": LIGHTNESS_WORDS[size] * _parse_shift(step),
            }
        else:
            fields = {"verb": "resize", "factor": _compute_factor(step, size)}
    except ValueError as error:
        raise UnsupportedWordError(
            step.get_rule_text("amount", "factor"),
            f"Give a size factor from {1 / _MAX_SCALE_FACTOR} to {_MAX_SCALE_FACTOR}, or a "
            "lightness change from 5% to 90%.",
        ) from error
    return step.create_commands(**fields)


def _parse_shift(step: ParsedStep) -> float:
    for subtree in get_subtrees(step.tree, "amount", "factor"):
        tokens = get_leaves(subtree)
        percentage = float(tokens[-1].value.removesuffix("%"))
        if tokens[0].type == "INTO" or "%" not in tokens[-1].value or not 5 <= percentage <= 90:
            raise ValueError
        return percentage / 100
    return _LIGHTNESS_SHIFTS[step.get_rule_value("degree")]


def _compute_factor(step: ParsedStep, size: str) -> float:
    amounts = [get_leaves(subtree) for subtree in get_subtrees(step.tree, "amount", "factor")]
    if amounts:
        factor = _parse_factor(
            amounts[0][-1].value, "scale" if amounts[0][0].type == "INTO" else size
        )
    elif size in ("larger", "smaller"):
        factor = _SCALE_FACTORS[step.get_rule_value("degree")] ** (1 if size == "larger" else -1)
    else:
        raise ValueError
    if not 1 / _MAX_SCALE_FACTOR <= factor <= _MAX_SCALE_FACTOR:
        raise ValueError
    return factor


def _parse_factor(amount: str, size: str) -> float:
    """Convert `amount` to a factor: "20%" larger is 1.2, "2x" smaller 0.5, "to 80%" 0.8."""
    number = float(amount.rstrip("x%"))
    if amount.endswith("%"):
        return {"larger": 1 + number / 100, "smaller": 1 - number / 100}.get(size, number / 100)
    if size != "scale" and number <= 1:
        raise ValueError
    return 1 / number if size == "smaller" else number
