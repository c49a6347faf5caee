"""Parses an edit instruction into commands. One unparsed step rejects the whole instruction."""

import re
from contextlib import suppress
from functools import partial

from lark import Token, UnexpectedToken

from redraft.scene.commands import (
    LIGHTNESS_WORDS,
    EditCommand,
    ObjectSelector,
    UnparsedInstructionError,
)
from redraft.scene.grammar.anaphora import resolve_anaphora
from redraft.scene.grammar.command_builder import build_commands
from redraft.scene.grammar.keep_clauses import KeepClause
from redraft.scene.grammar.object_phrase import AmbiguousCoordinationError, UnsupportedWordError
from redraft.scene.grammar.parsed_step import parse_step
from redraft.scene.grammar.predications import parse_predication
from redraft.scene.grammar.step_splitter import split_steps
from redraft.scene.grammar.syntax import ParseError
from redraft.scene.grammar.tokenizer import QUANTIFIER_TERMINALS, get_source_text

_EXAMPLES = {
    "ADD": "add two birds above the tree",
    "FLIP": "flip the bicycle horizontally",
    "GIVE": "give the ram a bow tie",
    "KEEP": "remove the cars but keep the red one",
    "MAKE": "make the middle cat black",
    "MOVE": "move the cup a little to the left",
    "REMOVE": "remove the leftmost bowl",
    "REPLACE": "replace the left apple with a pumpkin",
    "RESIZE": "make the cup 1.25 times larger",
    "SWAP": "swap the cup and the bowl",
}
_VERB_ADVICE = "Start with add, remove, move, flip, resize, swap, replace, make or give."
_ADVICE_BY_TERMINAL = {
    "DISTANCE": "A pixel distance belongs to a move, with a direction.",
    "INSTEAD": 'Name the object to replace, after "instead of".',
    "QUOTE": "Lettering needs an instruction editor.",
}
_MAX_STEP_TOKENS = 60
_DEMONSTRATIVE = re.compile(r"\b(?:this|these)\b", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(?:[.;!?\n]|\bthen|\band)[\s,]*$", re.IGNORECASE)


def parse_instruction(text: str) -> list[EditCommand]:
    """Parse `text` into commands, in execution order.

    Raises UnparsedInstructionError, which quotes the step and the word that failed to parse.
    """
    groups: list[list[EditCommand]] = []  # The commands of each step.
    clauses: list[tuple[int, KeepClause]] = []  # Each with the index of the nearest group.
    step: list[Token] = []
    try:
        steps = split_steps(text)
        for step in steps:
            if step and step[0].type in ("KEEP", "EXCEPT"):
                is_leading = step[0].type == "EXCEPT" or not groups
                clauses.append((len(groups) - (not is_leading), KeepClause(step, text)))
                continue
            commands, exception = _parse_with_exception(step, text)
            if groups and any(
                selector.is_pronoun for command in commands for selector in command.selectors
            ):
                _check_antecedent(step, text, groups, clauses)
            groups.append(
                [_resolve_pronoun(command, groups[-1] if groups else []) for command in commands]
            )
            if exception:
                is_leading = step is not steps[-1] and _is_sentence_initial(exception, text)
                clauses.append((len(groups) - (not is_leading), KeepClause(exception, text)))
        for index, clause in clauses:
            step = clause.tokens
            groups = _apply_clause(clause, groups, index)
        if not groups:
            raise UnsupportedWordError("", "Name an edit.")
        step = []
        return resolve_anaphora([command for group in groups for command in group])
    except ParseError as error:
        raise _create_parse_error(text, step, error) from None


def find_restriction(text: str) -> str | None:
    """Return the text of the first exception, or of the first keep clause that names an object."""
    try:
        for step in split_steps(text):
            for index, token in enumerate(step):
                is_keep = token.type == "KEEP" and not KeepClause(step, text).is_vacuous()
                is_exception = token.type == "EXCEPT" and token.value != "but"
                if is_keep or is_exception:
                    return get_source_text(text, step[index:])
    except ParseError:
        return text
    return None


def _parse_with_exception(step: list[Token], text: str) -> tuple[list[EditCommand], list[Token]]:
    """Return the commands of `step` and the tokens of its exception."""
    if len(step) > _MAX_STEP_TOKENS:
        raise UnsupportedWordError("", f"Write steps of at most {_MAX_STEP_TOKENS} words.")
    start = next((index for index, token in enumerate(step) if token.type == "EXCEPT"), None)
    if start is None:
        return _parse_step(step, text), []
    head = step[: start - (step[start - 1].type == "AND")]
    with suppress(ParseError):
        return _parse_step(head, text), step[start:]
    # The exception is inside the command: "make all balls except the blue one yellow".
    for end in range(len(step) - 1, start + 1, -1):
        exception = step[start : end - (step[end - 1].type == "AND")]
        with suppress(ParseError):
            commands = _parse_step([*head, *step[end:]], text)
            if len(commands) == 1:
                KeepClause(exception, text).constrain_commands(commands, commands)
                return commands, exception
    return _parse_step(head, text), step[start:]


def _is_sentence_initial(exception: list[Token], text: str) -> bool:
    """Return whether `exception` opens a sentence: "Except for the blue one, remove the balls"."""
    is_continued = text[exception[-1].end_pos :].lstrip().startswith(",")
    return is_continued and bool(_SENTENCE_START.search(text[: exception[0].start_pos]))


def _check_antecedent(
    step: list[Token],
    text: str,
    groups: list[list[EditCommand]],
    clauses: list[tuple[int, KeepClause]],
) -> None:
    """Reject a pronoun whose antecedent may be a kept or a user-selected object."""
    follows_clause = any(
        index == len(groups) - 1 and not clause.is_vacuous() for index, clause in clauses
    )
    target = groups[-1][-1].target
    demonstrative = _DEMONSTRATIVE.search(get_source_text(text, step))
    if follows_clause or (demonstrative and not (target and target.is_pronoun)):
        pronoun = next((token for token in step if token.type == "PRONOUN"), None)
        raise UnsupportedWordError(demonstrative[0] if demonstrative else pronoun or "")


def _apply_clause(
    clause: KeepClause, groups: list[list[EditCommand]], index: int
) -> list[list[EditCommand]]:
    """Apply a keep clause to every step, or an exception to the steps that share its target."""
    if index >= len(groups):
        raise ParseError
    nearest = groups[index]
    if not clause.is_exception:
        return [clause.constrain_commands(group, nearest) for group in groups]
    targets = [command.target for command in nearest]
    nouns = {target.noun for target in targets if target and target.pick == "all"}
    has_exception = clause.constrain_commands(nearest, nearest)[0].kept[len(nearest[0].kept) :]
    # An exception that cannot narrow its own step may apply to another step's plural target.
    is_unattached = not nouns or any(kept.noun and kept.noun not in nouns for kept in has_exception)
    return [
        [
            clause.constrain_commands([command], nearest)[0]
            if command.target in targets
            or (is_unattached and command.target and command.target.pick == "all")
            else command
            for command in group
        ]
        for group in groups
    ]


def _parse_step(step: list[Token], text: str) -> list[EditCommand]:
    try:
        return _parse_simple_step(step, text)
    except AmbiguousCoordinationError:
        raise
    except ParseError as error:
        first_error = error
    with suppress(ParseError):
        return parse_predication(step, text, partial(_parse_simple_step, text=text))
    # Conjuncts may share one verb: "make the cup red and the bowl blue", "add a cat and a dog".
    for index, token in enumerate(step[:-1]):
        if token.type != "AND":
            continue
        try:
            first = _parse_simple_step(step[:index], text)
        except ParseError:
            continue
        # "Make the cup red and a little larger".
        if step[0].type == "MAKE" and _is_result(step[index + 1 :]):
            pronoun = token.update("PRONOUN", "it")
            (result,) = _parse_simple_step([step[0], pronoun, *step[index + 1 :]], text)
            return first + [result.replace_fields(target=command.target) for command in first]
        if step[index + 1].type == "DEGREE":
            return first + _parse_step(step[index + 1 :], text)
        if step[index + 1].type in {*QUANTIFIER_TERMINALS, "ID"}:
            return _share_destination(first, _parse_step([step[0], *step[index + 1 :]], text))
    raise first_error


def _parse_simple_step(step: list[Token], text: str) -> list[EditCommand]:
    return build_commands(parse_step(step, text))


def _is_result(tokens: list[Token]) -> bool:
    return all(
        token.type in ("DEGREE", "SIZE", "ADJECTIVE") or token.value in LIGHTNESS_WORDS
        for token in tokens
    )


def _share_destination(first: list[EditCommand], remaining: list[EditCommand]) -> list[EditCommand]:
    """Apply a trailing destination to both conjuncts: "add a cat and a dog on the sofa"."""
    first_command, next_command = first[0], remaining[0]
    if first_command.verb == "add" and not (first_command.place or first_command.relation):
        if next_command.verb != "add":
            raise ParseError
        first = [
            first_command.replace_fields(
                place=next_command.place, relation=next_command.relation, other=next_command.other
            )
        ]
    return first + remaining


def _resolve_pronoun(command: EditCommand, previous_commands: list[EditCommand]) -> EditCommand:
    """Replace "it" in `command` with the target of the previous step, if there is one."""
    if not previous_commands or ObjectSelector() not in (command.target, command.other):
        return command
    previous_command = previous_commands[-1]
    if previous_command.verb in ("add", "remove", "replace", "swap") or len(previous_commands) > 1:
        raise UnsupportedWordError("it", "Repeat the noun.")
    role = "target" if command.target == ObjectSelector() else "other"
    return command.replace_fields(**{role: previous_command.target})


def _find_unsupported_word(text: str, step: list[Token], error: ParseError) -> tuple[str, str]:
    """Return the word at which parsing failed, and advice or ""."""
    if isinstance(error, UnsupportedWordError):
        return error.words, error.advice
    if step and step[0].type not in {*_EXAMPLES, "EXCEPT", "DEGREE"}:
        return get_source_text(text, step[:1]), _VERB_ADVICE
    if not isinstance(error.__cause__, UnexpectedToken):
        return get_source_text(text, step[:1]), ""
    token = error.__cause__.token
    if token.type == "$END":
        advice = "The step ends before its result or destination, or that word is not supported."
        return get_source_text(text, step[-1:]), advice
    word = get_source_text(text, [token])
    if word == "#" and (code := re.match(r"#\w+", text[token.start_pos :])):
        return code[0], "A color code has 3 or 6 hexadecimal digits, and an id at most 4 digits."
    if word.lower() in ("behind", "in front of"):
        return word, "Boxes do not show depth. Use next to, above or below, or `target`."
    return word, _ADVICE_BY_TERMINAL.get(token.type, "")


def _create_parse_error(
    text: str, step: list[Token], error: ParseError
) -> UnparsedInstructionError:
    verb = step[0].type.replace("EXCEPT", "KEEP") if step else ""
    word, advice = _find_unsupported_word(text, step, error)
    word_prefix = f'"{word[:60]}" in ' if word else ""
    in_order = sorted(step, key=lambda token: token.start_pos or 0)
    excerpt = (get_source_text(text, in_order) or text.strip())[:200]
    return UnparsedInstructionError(
        f'Could not parse {word_prefix}the instruction "{excerpt}", so nothing was changed. '
        f'{advice} Write it as in "{_EXAMPLES.get(verb, _EXAMPLES["REMOVE"])}".'.replace("  ", " ")
    )
