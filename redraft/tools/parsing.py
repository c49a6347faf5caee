"""Parses prompts and instructions with the grammar, and with the chat model where that fails."""

from redraft.errors import CannotEditError, InputError
from redraft.scene.commands import EditCommand, UnparsedInstructionError, create_verbatim_command
from redraft.scene.contradictions import reject_contradictions
from redraft.scene.free_form import may_be_global
from redraft.scene.grammar import parse_instruction, parse_prompt
from redraft.scene.grammar.lettering import mark_lettering
from redraft.scene.spec import Spec
from redraft.tools.registry import BackendSet
from redraft.tools.roles import InstructionEditor

MAX_OBJECTS = 100


def build_spec(prompt: str, backends: BackendSet) -> Spec:
    """Parse `prompt`. Raises InputError, or ContradictionError if no image can satisfy it."""
    # The chat model only adds requirements, so a qualified one would stay unrepairable.
    spec = _validate_spec(parse_prompt(prompt, recovers_objects=backends.chat is None))
    if not spec.prompt.strip() and (spec.negative_prompt or spec.ignored):
        raise InputError(
            "The prompt has only comments, generation parameters or a negative prompt. Add what "
            'the image should show, as in "two red apples".'
        )
    if spec.unread and backends.chat:
        from redraft.tools.chat.parser import parse_prompt_with_chat

        return _validate_spec(mark_lettering(parse_prompt_with_chat(backends.chat, spec)))
    return spec


def build_commands(
    instruction: str, backends: BackendSet, has_target: bool = False
) -> list[EditCommand]:
    """Parse `instruction`, or else keep it as written for an instruction editor.

    Raises CannotEditError if neither parser accepts it and there is no such editor.
    """
    try:
        commands = _parse_commands(instruction, backends)
    except UnparsedInstructionError:
        if not _has_instruction_editor(backends):
            raise
        return [create_verbatim_command(instruction)]
    # With no `target`, the "it" of "make it look like a painting" is the image.
    has_pronoun = bool(commands and (selector := commands[0].target) and selector.is_pronoun)
    is_global = has_pronoun and not has_target and may_be_global(instruction)
    if is_global and _has_instruction_editor(backends):
        return [create_verbatim_command(instruction)]
    _check_object_count(sum(command.count for command in commands))
    return commands


def _has_instruction_editor(backends: BackendSet) -> bool:
    return isinstance(backends.get_editor(is_user_image=True), InstructionEditor)


def _parse_commands(instruction: str, backends: BackendSet) -> list[EditCommand]:
    try:
        return parse_instruction(instruction)
    except CannotEditError:
        if backends.chat is None:
            raise
        from redraft.tools.chat.parser import parse_instruction_with_chat

        return parse_instruction_with_chat(backends.chat, instruction)


def _validate_spec(spec: Spec) -> Spec:
    _check_object_count(sum(max(requirement.at_least, 1) for requirement in spec.objects))
    reject_contradictions(spec)
    return spec


def _check_object_count(object_count: int) -> None:
    if object_count > MAX_OBJECTS:
        raise InputError(
            f"The text requests {object_count} objects, and at most {MAX_OBJECTS} can be counted. "
            'Write "many" instead of the number.'
        )
