"""Rejects instructions with exceptions, counts or qualifiers that the schema cannot express."""

import re

from lark import Token

from redraft.scene.commands import EditCommand, UnparsedInstructionError
from redraft.scene.grammar.instruction_parser import find_restriction
from redraft.scene.grammar.step_splitter import split_steps
from redraft.scene.grammar.tokenizer import get_source_text
from redraft.scene.inflection import parse_word_set, pluralize

# Exceptions, negations and keep verbs in English, Spanish, Portuguese, French, Italian, German,
# Dutch and Russian.
_EXCEPTION_WORDS = parse_word_set("""
    but without unless besides save bar minus no never only half most some few skip ignore protect
    excepto salvo menos sin pero deja dejando conserva mantén exceto sem mas deixe deixa mantenha
    não sauf excepté hormis sans mais pas garde gardez laisse laissez tranne eccetto senza ma non
    lascia mantieni außer ausser ausgenommen ohne aber nicht lass lasse behalte behalve zonder maar
    niet кроме без но не оставь""")
_COUNT_WORDS = parse_word_set("""
    both pair couple dozen two three four five six seven eight nine ten eleven twelve dos tres
    cuatro cinco seis ambos ambas dois duas três quatro deux trois quatre cinq due tre quattro
    cinque entrambi entrambe zwei drei vier fünf beide beiden twee drie vijf два две три четыре пять
    """)
# Chinese, Japanese and Korean.
_CJK_QUALIFIER = re.compile(r"除了|以外|之外|保留|不要|但|残し|除[いく]|제외|빼고|[两兩二三四五]")
# A number that is not an id, a factor or a distance.
_COUNT_DIGITS = re.compile(r"(?<![#\d.,])\b\d+\b(?![.,]\d|\s*(?:%|x\b|times|percent|px|pixel))")
_RESTRICTING_TYPES = {"PREPOSITION", "RELATION", "RELATIVE", "BETWEEN", "REGION", "WHICH", "VERB"}
_RANKING_TYPES = {"RANK", "DIRECTION", "SIZE", "UNKNOWN"}


def require_no_restriction(text: str) -> None:
    """Reject an English exception or keep clause before any paid call."""
    if words := find_restriction(text):
        raise _create_qualifier_error(words, text)


def require_no_dropped_qualifier(text: str, commands: list[EditCommand]) -> None:
    """Reject `commands` that select all objects of a noun although `text` may restrict them."""
    # After `require_no_restriction`, the remaining keep clauses protect no object.
    steps = [step for step in split_steps(text) if step and step[0].type != "KEEP"]
    # A paraphrase reorders a step's tokens, so their text is not one span.
    token_texts = [get_source_text(text, [token]) for step in steps for token in step]
    words = re.findall(r"\w+", " ".join(token_texts).casefold())
    counts = [word for word in words if word in _COUNT_WORDS] + _COUNT_DIGITS.findall(text)
    for target in (command.target for command in commands):
        if not target or target.pick != "all":
            continue
        qualifiers = [word for word in words if word in _EXCEPTION_WORDS]
        qualifiers += counts + _CJK_QUALIFIER.findall(text)
        if target.noun:
            qualifiers += _find_modifiers(text, steps, pluralize(target.noun), commands)
        if qualifiers := [word for word in qualifiers if word not in target.attributes]:
            raise _create_qualifier_error(qualifiers[0], text)
    # "Remove the two cups" is not one command on one cup.
    if counts and len(commands) == 1 and (target := commands[0].target):
        count_pattern = (
            rf"\b{counts[0]}\b(?: \w+){{0,3}} {re.escape(pluralize(target.noun or 'one'))}\b"
        )
        if commands[0].verb != "swap" and re.search(count_pattern, text.casefold()):
            raise _create_qualifier_error(counts[0], text)


def _find_modifiers(
    text: str, steps: list[list[Token]], noun: str, commands: list[EditCommand]
) -> list[str]:
    """Return the English words that restrict `noun`: "the left cups", "the cups behind"."""
    has_destination = any(command.verb == "move" for command in commands)
    attributes = [name for c in commands if c.target for name in c.target.attributes]
    modifiers = []
    for step in steps:
        for index, token in enumerate(step):
            if not index or token.value != noun.rpartition(" ")[2]:
                continue
            previous_token = step[index - 1]
            if previous_token.type in _RANKING_TYPES or (
                previous_token.type == "ADJECTIVE"
                and not attributes
                and previous_token.value not in noun
            ):
                modifiers.append(get_source_text(text, [previous_token]))
            for next_token in step[index + 1 : index + 2]:
                is_relative = get_source_text(text, [next_token]).lower() == "that"
                if is_relative or (next_token.type in _RESTRICTING_TYPES and not has_destination):
                    modifiers.append(get_source_text(text, [next_token]))
    return modifiers


def _create_qualifier_error(words: str, text: str) -> UnparsedInstructionError:
    return UnparsedInstructionError(
        f'Could not apply "{words[:60]}" in the instruction "{text[:200]}", so nothing was '
        "changed: the chat model's commands cannot express exceptions, counts or other "
        "restrictions. Select the objects with `target`, or write it as in "
        '"remove the cars except the red one".'
    )
