"""Classifies a chat message with the grammar, and with the chat model where that is uncertain."""

from redraft.scene.intent import Intent, IntentKind, classify_wording
from redraft.schema import FrozenModel
from redraft.tools.chat.structured_output import InvalidResponseError
from redraft.tools.registry import BackendSet

CLARIFICATION = (
    'What should I do? Give an instruction ("remove the left cup"), ask a question, or write '
    '"new: DESCRIPTION" for a new image, "fix: DESCRIPTION" to repair this one, "try again" or '
    '"undo".'
)


class _Classification(FrozenModel):
    reasoning: str
    kind: IntentKind


def classify_message(
    message: str, backends: BackendSet, has_image: bool = True, is_upload: bool = False
) -> Intent:
    """Classify `message`. See `classify_wording` for `has_image` and `is_upload`."""
    intent = classify_wording(message, has_image, is_upload)
    if intent.is_certain or backends.chat is None:
        return intent
    try:
        return backends.chat.request_structured(
            ["classify_message"],
            {"message": message, "is_upload": is_upload},
            _Classification,
            lambda response: Intent(kind=response.kind, text=intent.text),
        )
    except InvalidResponseError:
        return intent
