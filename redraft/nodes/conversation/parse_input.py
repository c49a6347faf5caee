"""Runs `parse` for a form input or for a chat turn."""

from redraft.nodes.context import StateUpdate
from redraft.nodes.conversation.read_message import REPLY_ERRORS
from redraft.nodes.conversation.session import ChatSession
from redraft.nodes.parse import parse
from redraft.nodes.run_context import RunContext
from redraft.scene.command_resolution import needs_all_objects
from redraft.scene.spec import ObjectRequirement
from redraft.state import State


def parse_input(state: State, run_context: RunContext) -> StateUpdate:
    """A form input ends the thread's conversation. A turn's objects keep their known ids."""
    turn, conversation = state.get("next_turn"), state.get("conversation")
    if not (turn and conversation):
        return parse(state, run_context) | {"turn": None, "conversation": None}
    try:
        update = parse(state, run_context)
    except REPLY_ERRORS as error:
        return {"turn": turn.replace_fields(error=str(error))}
    update |= {"turn": turn, "cost": update["cost"] + turn.cost}
    store = ChatSession(conversation, run_context).store
    if not (turn.source and (layout := store.load_version(turn.source).memory.layout)):
        return update
    if needs_all_objects(update["commands"]):
        # The detector reports only its own classes unless it is given the nouns.
        nouns = dict.fromkeys(scene_object.noun for scene_object in layout.things)
        requirements = [ObjectRequirement(noun=noun, at_least=0) for noun in nouns]
        update["spec"] = update["spec"].replace_fields(
            objects=[*update["spec"].objects, *requirements]
        )
    return update | {"pending": update["pending"].replace_fields(layout=layout)}
