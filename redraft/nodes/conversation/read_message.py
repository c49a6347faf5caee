"""The `read_message` node: stores an upload, then answers the message or requests a run."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from langchain_core.messages import BaseMessage

from redraft.errors import BudgetError, CannotEditError, InputError, StoppedError
from redraft.imaging.inline import decode_content_block
from redraft.imaging.io import load_image
from redraft.nodes.context import StateUpdate
from redraft.nodes.conversation.chat_messages import compact_messages, find_attachments, get_text
from redraft.nodes.conversation.session import ChatSession, create_conversation
from redraft.nodes.run_context import RunContext
from redraft.runs.conversation import ImageVersion, Turn, create_result_version
from redraft.runs.inputs import load_own_prompt
from redraft.runs.request import validate_prompt
from redraft.runs.result import Result
from redraft.runs.storage import open_run
from redraft.scene.grammar import parse_instruction
from redraft.scene.image_memory import ImageMemory
from redraft.scene.intent import Intent
from redraft.scene.target import Target
from redraft.state import State
from redraft.tools.editing.target_parsing import is_mask_path, parse_target
from redraft.tools.intent import CLARIFICATION, classify_message
from redraft.tools.meter import get_step_cost, track_usage
from redraft.tools.questions import answer_question
from redraft.tools.registry import BackendSet, create_backends

# In a chat turn, these become the reply. Other errors fail the run, as they do for the form.
REPLY_ERRORS = (InputError, CannotEditError, BudgetError, StoppedError)
GREETING = 'Describe an image to generate, such as "two red apples", or upload one.'
_SELECTION = re.compile(r"(?:the )?([\w-]+) one\W*", re.IGNORECASE)  # "The left one".


def read_message(state: State, run_context: RunContext) -> StateUpdate:
    session = _open_session(state, run_context)
    messages = state["messages"]
    backends = create_backends(run_context.settings, is_user_image=True)
    update: StateUpdate = {"status": None, "result": None}
    outcome: Turn | str
    with track_usage(run_context.create_usage_tracker()):
        try:
            is_upload = _store_upload(session, messages)
            text = validate_prompt(get_text(messages[-1]), allow_empty=True)
            outcome = _complete_last_turn(session, text) or _handle_text(
                session, text, is_upload, backends, update
            )
            if isinstance(outcome, Turn):
                update |= _create_run_input(session, outcome.replace_fields(cost=get_step_cost()))
        except REPLY_ERRORS as error:
            outcome = str(error)
    if isinstance(outcome, str):
        update |= session.create_update(outcome)
    return update | {"messages": [*compact_messages(messages), *update.get("messages", [])]}


def _open_session(state: State, run_context: RunContext) -> ChatSession:
    """Continue the thread's conversation, or start one from the result of a form run."""
    conversation = state.get("conversation")
    if conversation and Path(conversation.directory).is_dir():
        return ChatSession(conversation, run_context)
    session = ChatSession(create_conversation(run_context), run_context)
    if not conversation and (result := state.get("result")):
        _record_form_result(session, result)
    return session


def _record_form_result(session: ChatSession, result: Result) -> None:
    if result.task in ("fix", "edit"):
        session.set_current_version(ImageVersion(image=result.run_dir / result.first.image))
    source = session.conversation.version
    session.set_current_version(create_result_version(result, ImageMemory(), source)[0])
    if result.task in ("generate", "fix"):  # A Result does not record an edit's `target`.
        turn = Turn(task=result.task, text=result.prompt, source=source)
        session.update_conversation(last_turn=turn)


def _store_upload(session: ChatSession, messages: Sequence[BaseMessage]) -> bool:
    """Make an attached image the current one, and return whether there is one."""
    previous = session.conversation.version
    if not (blocks := find_attachments(messages, only_new=previous is not None)):
        return False
    if len(blocks) > 1:
        raise InputError(f"The message has {len(blocks)} attachments. Send one image at a time.")
    image = session.store.save_upload(decode_content_block(blocks[0]))
    session.set_current_version(ImageVersion(image=image, previous=previous))
    session.update_conversation(last_turn=None, awaits_target=False)
    return True


def _complete_last_turn(session: ChatSession, text: str) -> Turn | None:
    """Return the last instruction, if `text` selects the object that it left ambiguous."""
    turn = session.conversation.last_turn
    if not (turn and session.conversation.awaits_target):
        return None
    turn = turn.replace_fields(source=session.conversation.version)
    if not is_mask_path(text):
        return turn.replace_fields(target=parse_target(text, session.store.directory))
    if (match := _SELECTION.fullmatch(text)) and len(re.findall(r"(?i)\bthe ", turn.text)) == 1:
        instruction = re.sub(r"(?i)\bthe ", f"the {match[1]} ", turn.text)
        is_selector = match[1].lower() not in ("another", "this", "that", "new", "other")
        return turn.replace_fields(text=instruction, target=None) if is_selector else None
    return None


def _handle_text(
    session: ChatSession, text: str, is_upload: bool, backends: BackendSet, update: StateUpdate
) -> Turn | str:
    """Return the run that `text` requests, or else the reply. An undo adds to `update`."""
    source, last_turn = session.conversation.version, session.conversation.last_turn
    if is_upload and not text:
        return "I have the image. Give an instruction, ask a question, or say what it should show."
    match classify_message(text, backends, source is not None, is_upload):
        case Intent(kind="prompt", text=prompt):
            return Turn(task="generate", text=prompt)
        case Intent(kind="instruction", text=instruction):
            target = _resolve_pronoun(instruction, session.load_current_version())
            return Turn(task="edit", text=instruction, source=source, target=target)
        case Intent(kind="fix", text=prompt):
            return Turn(task="fix", text=prompt or _get_earlier_prompt(session), source=source)
        case Intent(kind="question", text=question):
            return _answer_question(session, question, backends)
        case Intent(kind="retry") if last_turn:
            return last_turn.replace_fields(attempt=last_turn.attempt + 1)
        case Intent(kind="retry"):
            return "There is no request to try again."
        case Intent(kind="undo"):
            return _undo_change(session, update)
    return CLARIFICATION if source else GREETING


def _resolve_pronoun(instruction: str, version: ImageVersion) -> Target | None:
    """Select the object of the last edit, if the instruction's only target is "it"."""
    with suppress(CannotEditError):
        targets = [command.target for command in parse_instruction(instruction)]
        if version.edited_id is not None and all(each and each.is_pronoun for each in targets):
            return Target(id=version.edited_id)
    return None


def _get_earlier_prompt(session: ChatSession) -> str:
    version, context = session.load_current_version(), session.run_context
    if version.memory.prompts:
        return version.memory.prompts[-1].spec.prompt
    with suppress(InputError):
        return load_own_prompt(version.image, context.settings, context.resolve_path)[0]
    raise InputError('What should the image show? Write "fix: DESCRIPTION".')


def _answer_question(session: ChatSession, question: str, backends: BackendSet) -> str:
    version = session.load_current_version()
    image = load_image(version.image).opaque_rgb
    answer = answer_question(image, question, backends, version.memory.layout)
    if (memory := version.memory.merge_layout(answer.layout)) != version.memory:
        session.set_current_version(version.replace_fields(memory=memory))
    return answer.text


def _undo_change(session: ChatSession, update: StateUpdate) -> str:
    version = session.load_current_version()
    if version.previous is None:
        return "There is nothing to undo."
    restored = session.store.load_version(version.previous)
    if restored.request_text:
        result = open_run(restored.image.parent)
        update |= {"status": result.status, "result": result}
    session.update_conversation(version=version.previous, awaits_target=False)
    change = f'"{version.request_text}"' if version.request_text else "the upload"
    return f"Undid {'the retry of ' * version.is_retry}{change}. This is the earlier image."


def _create_run_input(session: ChatSession, turn: Turn) -> StateUpdate:
    image = None
    if turn.task != "generate":
        version = (
            session.store.load_version(turn.source)
            if turn.source
            else session.load_current_version()
        )
        image = str(version.image)
    prompt = validate_prompt(turn.text)
    session.update_conversation(last_turn=turn, awaits_target=False)
    return {
        "conversation": session.conversation,
        "next_turn": turn,
        **{"prompt": prompt, "image": image, "task": turn.task, "target": turn.target},
    }
