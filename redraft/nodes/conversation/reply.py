"""The `reply` node: records the result of a turn's run as a version, and describes it."""

from redraft.errors import InputError
from redraft.imaging.io import load_image
from redraft.nodes.context import StateUpdate
from redraft.nodes.conversation.session import ChatSession
from redraft.nodes.run_context import RunContext
from redraft.runs.conversation import ImageVersion, Turn, create_result_version
from redraft.runs.result import Result
from redraft.runs.summary import describe_result, join_items
from redraft.scene.image_memory import ImageMemory
from redraft.state import State
from redraft.tools.verification.edit_operations import INSTRUCTION_KEY

TARGET_HINT = "To give a `target`, reply with an id (#ID), a point (x,y) or a box."


def reply(state: State, run_context: RunContext) -> StateUpdate:
    turn, conversation, result = state["turn"], state["conversation"], state.get("result")
    if not (turn and conversation and (turn.error or result)):
        raise InputError("`reply` needs the `conversation`, `turn` and `result` of a chat turn.")
    session = ChatSession(conversation, run_context)
    if turn.error or result is None:
        return session.create_update(turn.error or "")
    return session.create_update(" ".join(_record_result(session, turn, result)))


def _record_result(session: ChatSession, turn: Turn, result: Result) -> list[str]:
    """Make `result` the current version if it has a new image, and return the reply's sentences."""
    current_name, store = session.conversation.version, session.store
    memory = store.load_version(turn.source).memory if turn.source else ImageMemory()
    version, overridden_requests = create_result_version(result, memory, current_name)
    sentences = [describe_result(result)]
    if turn.task != "generate" and result.changed is None:
        # There is nothing to undo, but the run may have named new objects.
        if turn.source == current_name:
            current = session.load_current_version()
            session.set_current_version(current.replace_fields(memory=version.memory))
            source = session.conversation.version
            session.update_conversation(last_turn=turn.replace_fields(source=source))
        if turn.task == "edit" and _is_unresolved(result):
            session.update_conversation(awaits_target=True)
            sentences.append(TARGET_HINT)
        return sentences
    if turn.attempt and current_name and _has_same_pixels(session, version):
        return ["Trying again gave the same image."]
    session.set_current_version(version.replace_fields(is_retry=turn.attempt > 0))
    if overridden_requests:
        quoted_requests = join_items(f'"{text}"' for text in overridden_requests)
        sentences.append(f'This overrides your earlier {quoted_requests}; "undo" restores it.')
    if turn.task == "edit" and (requirements := version.memory.list_unmet_requirements()):
        sentences.append(f"Still unmet from your prompt: {join_items(requirements)}.")
    return sentences


def _has_same_pixels(session: ChatSession, version: ImageVersion) -> bool:
    new_image = load_image(session.store.resolve_path(version.image))
    return new_image == load_image(session.load_current_version().image)


def _is_unresolved(result: Result) -> bool:
    """Return whether the instruction could not be matched with the image's objects."""
    return any(
        f.requirement_key == INSTRUCTION_KEY and f.status == "unmet" for f in result.findings
    )
