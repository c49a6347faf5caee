"""The interrupt value and the resume value of an approval."""

from typing import Any, Literal

from pydantic import field_validator, model_validator

from redraft.scene.box import Box
from redraft.schema import FrozenModel

Xyxy = tuple[float, float, float, float]
ACTION_ALIASES = {"yes": "accept", "y": "accept", "no": "stop", "n": "stop"}


class Proposal(FrozenModel):
    kind: Literal["draw", "edit", "pay"]
    summary: str
    answers: str  # A description of the accepted answer formats.
    prompt: str | None = None
    # Each object's planned box by id, as (left, top, right, bottom) in pixels. None if deleted.
    boxes: dict[int, Xyxy | None] = {}
    labels: dict[int, str] = {}
    image: str | None = None  # The path of the image that an edit would change.
    current_boxes: dict[int, Xyxy] = {}  # By id, in `image`. An added object has none.
    edited_ids: list[int] = []  # The objects that the plan changes.
    preview: str | None = None  # The path of an image with the planned boxes.
    problem: str | None = None  # Why the previous answer was rejected.


class Decision(FrozenModel):
    """Also validates from "accept", "stop", True, False or a dict of these fields."""

    action: Literal["accept", "stop"] = "accept"
    prompt: str | None = None
    boxes: dict[int, Box | None] = {}  # Omitted objects keep their planned boxes.

    @model_validator(mode="before")
    @classmethod
    def _parse_shorthand(cls, answer: Any) -> Any:
        if isinstance(answer, bool):
            return {"action": "accept" if answer else "stop"}
        if isinstance(answer, str):
            word = answer.strip().lower()
            return {"action": ACTION_ALIASES.get(word, word)}
        return answer

    @field_validator("boxes", mode="before")
    @classmethod
    def _parse_xyxy(cls, boxes: Any) -> Any:
        if not isinstance(boxes, dict):
            return boxes
        return {
            object_id: dict(zip(Box.model_fields, box, strict=False))
            if isinstance(box, list | tuple) and len(box) == 4
            else box
            for object_id, box in boxes.items()
        }
