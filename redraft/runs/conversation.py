"""A thread's versions of its image, as a linked list of files. The state holds only the head."""

from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import Annotated

from pydantic import Field

from redraft.errors import InputError
from redraft.files import write_atomically
from redraft.imaging.embedded_prompts import PathResolver
from redraft.imaging.inline import write_temporary_image
from redraft.imaging.io import copy_image
from redraft.runs.result import Result, Task
from redraft.runs.summary import list_applied_operations
from redraft.scene.image_memory import ImageMemory
from redraft.scene.target import Target
from redraft.schema import FrozenModel
from redraft.tools.meter import Cost

# No directory part, so that an edited state cannot point outside the conversation's directory.
VersionName = Annotated[str, Field(pattern=r"^version-[0-9a-f]{16}\.json$")]


class Turn(FrozenModel):
    """The run that a message requests."""

    task: Task
    text: str
    source: VersionName | None = None  # The input image's version.
    target: Target | None = None
    attempt: int = Field(0, ge=0)  # The number of retries, which is added to `seed`.
    cost: Cost = Cost()  # Of classifying the message.
    error: str | None = None  # Why `parse` rejected it.


class Conversation(FrozenModel):
    directory: str  # Holds the uploads and the version files.
    version: VersionName | None = None
    last_turn: Turn | None = None  # What "try again" repeats.
    awaits_target: bool = False  # `last_turn` changed nothing, and a reply may select its object.


class ImageVersion(FrozenModel):
    image: Path
    previous: VersionName | None = None  # What "undo" restores.
    request_text: str = ""  # Empty unless `image` is the final image of a run.
    is_retry: bool = False
    memory: ImageMemory = ImageMemory()
    edited_id: int | None = None  # The object that "it" refers to.


@dataclass(frozen=True)
class VersionStore:
    """Version files are never modified, so the forks of a thread can share `directory`."""

    directory: Path
    resolve_path: PathResolver  # Applies the access policy to each image.

    def save_version(self, version: ImageVersion) -> str:
        path = self.directory / f"version-{token_hex(8)}.json"
        return write_atomically(path, version.model_dump_json()).name

    def load_version(self, name: str) -> ImageVersion:
        try:
            version = ImageVersion.model_validate_json((self.directory / name).read_bytes())
        except OSError, ValueError:
            raise InputError(
                f"Cannot read {name} of this thread. Upload the image again."
            ) from None
        if not (image := self.resolve_path(version.image)).is_file():
            raise InputError(f"The thread's image {image} was deleted. Upload it again.")
        return version.replace_fields(image=image)

    def save_upload(self, content: bytes) -> Path:
        """Store an image file without its location, under a name that its content determines."""
        with write_temporary_image(content) as path:
            return self.directory / copy_image(path, self.directory, "upload")


def create_result_version(
    result: Result, memory: ImageMemory, previous: str | None
) -> tuple[ImageVersion, list[str]]:
    """Return the version of `result`, and the earlier requests in `memory` that it overrides."""
    operations, overridden_requests = list_applied_operations(result), []
    if result.task != "generate":
        memory = memory.merge_layout(result.first.layout)
        overridden_requests = memory.list_overridden_requests(operations)
        memory = memory.apply_operations(operations)
    memory = memory.merge_layout(result.candidates[result.chosen].layout)
    if result.task == "edit":
        memory = memory.add_edit(result.prompt, operations)
    else:
        memory = memory.add_prompt(result.spec, result.findings)
    edited_ids = {operation.after.id if operation.after else None for operation in operations}
    known_ids = {each.id for each in memory.layout.things} if memory.layout else set()
    has_one_subject = result.task == "edit" and len(edited_ids) == 1 and edited_ids <= known_ids
    version = ImageVersion(
        image=result.image,
        previous=previous,
        request_text=result.prompt,
        memory=memory,
        edited_id=edited_ids.pop() if has_one_subject else None,
    )
    return version, overridden_requests
