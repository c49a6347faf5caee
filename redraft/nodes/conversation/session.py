"""A thread's conversation during one node."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.imaging.io import read_image_file
from redraft.nodes.context import StateUpdate
from redraft.nodes.conversation.chat_messages import create_reply
from redraft.nodes.run_context import RunContext
from redraft.runs.conversation import Conversation, ImageVersion, VersionStore
from redraft.runs.directories import create_run_directory, mark_caller_run

# The 64 random bits in a version's name make its URL unguessable.
IMAGE_ROUTE = "/redraft/images/{directory}/{version}.jpg"
NO_IMAGE_ERROR = 'There is no image yet. Upload one, or write "new: DESCRIPTION" to generate one.'


@dataclass
class ChatSession:
    """Accumulates the changes to `conversation`, which `create_update` writes to the state."""

    conversation: Conversation
    run_context: RunContext

    @property
    def store(self) -> VersionStore:
        return VersionStore(Path(self.conversation.directory), self.run_context.resolve_path)

    def update_conversation(self, **changes: Any) -> None:
        self.conversation = self.conversation.replace_fields(**changes)

    def load_current_version(self) -> ImageVersion:
        if self.conversation.version is None:
            raise InputError(NO_IMAGE_ERROR)
        return self.store.load_version(self.conversation.version)

    def set_current_version(self, version: ImageVersion) -> None:
        self.update_conversation(version=self.store.save_version(version))

    def create_update(self, reply_text: str) -> StateUpdate:
        """Return the update that ends the turn with `reply_text` and the current image, if any."""
        image = None
        with suppress(InputError):
            read_image_file(path := self.load_current_version().image)
            image = path
        return {
            "conversation": self.conversation,
            "best_image": image and str(image),
            "messages": [create_reply(reply_text, image, self._get_image_url())],
        }

    def _get_image_url(self) -> str | None:
        if not (self.run_context.server_url and self.conversation.version):
            return None
        return self.run_context.server_url + IMAGE_ROUTE.format(
            directory=self.store.directory.name, version=Path(self.conversation.version).stem
        )


def create_conversation(run_context: RunContext) -> Conversation:
    directory = create_run_directory(run_context.settings.out, "conversation")
    if run_context.is_caller:
        mark_caller_run(directory)
    return Conversation(directory=str(directory))
