"""The JSON bodies that the page sends."""

from typing import Any, Literal

from pydantic import Field

from redraft.interfaces.direct_edits import BrushStroke
from redraft.nodes.proposal import Decision
from redraft.runs.result import Task
from redraft.scene.box import Box
from redraft.scene.layout import SceneObject
from redraft.schema import FrozenModel


class RunRequest(FrozenModel):
    task: Task
    prompt: str = ""
    image: str | None = None
    target: Box | None = None
    strokes: list[BrushStroke] = []  # A mask, instead of `target`.
    layout: list[SceneObject] | None = None
    settings: dict[str, Any] = {}


class PathRequest(FrozenModel):
    path: str


class RankingRequest(FrozenModel):
    images: list[str] = Field(min_length=1)  # Files and directories.
    prompt: str = ""


class MarkRequest(FrozenModel):
    path: str
    marks: dict[str, Literal["keep", "discard"] | None]  # By item key. None removes a mark.


class FollowUpRequest(FrozenModel):
    text: str
    image: str
    approve: bool = False


class AnswerRequest(FrozenModel):
    proposal_number: int
    decision: Decision
