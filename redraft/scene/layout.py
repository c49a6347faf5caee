"""The objects of an image, as boxes with ids that are stable across rounds."""

from operator import not_
from typing import Literal

from pydantic import Field

from redraft.scene.box import Box
from redraft.schema import FrozenModel

DETECTION_THRESHOLD = 0.5  # The minimum `score` at which an object counts as present.
MAX_FUSED_SCORE = 0.99  # A score of 1 has infinite log odds, so no later evidence could lower it.

FlipAxis = Literal["horizontal", "vertical"]


class SceneObject(FrozenModel):
    id: int
    noun: str
    box: Box
    score: float = 1.0  # The probability that the box is one real, separate `noun`.
    attributes: dict[str, float] = {}  # The probability of each queried attribute.
    flawed: bool = False  # A generation artifact, which is erased instead of counted.
    repaint: str | None = None  # In a target layout: the prompt for inpainting its region.
    is_user_selected: bool = False  # Selected by `target`, so it needs no second opinion.
    # Its pixels are those of the `target` mask, not the segmenter's.
    has_user_mask: bool = Field(default=False, exclude_if=not_)
    # In a target layout, and serialized only if set. "Horizontal" swaps left and right.
    flip: FlipAxis | None = Field(default=None, exclude_if=not_)
    # In a target layout: from -1 (black) to 1 (much lighter).
    lightness_shift: float = Field(default=0, ge=-1, le=1, exclude_if=not_)
    # In a requested layout: the object's present box, which identifies it instead of `id`.
    source_box: Box | None = Field(default=None, exclude_if=not_, repr=False)

    @property
    def is_confident(self) -> bool:
        """Whether it counts as present. An artifact never does, whatever its `score`."""
        return self.score >= DETECTION_THRESHOLD and not self.flawed

    @property
    def present_attributes(self) -> list[str]:
        """The attributes whose probability is above 0.5."""
        return [name for name, probability in self.attributes.items() if probability > 0.5]

    @property
    def phrase(self) -> str:
        return " ".join([*self.present_attributes, self.noun])

    @property
    def label(self) -> str:
        return f"{self.phrase} #{self.id}"


class Layout(FrozenModel):
    width: int
    height: int
    things: list[SceneObject] = []  # Includes low-confidence ones; see `likely`.
    obstacles: list[Box] = []  # Objects of other nouns, which edits should not cover.
    people: list[Box] = []  # The obstacles that are people or animals, which edits keep intact.
    counts: dict[
        str, list[float]
    ] = {}  # The count distribution of each noun that the judge counted.

    @property
    def image_bounds(self) -> Box:
        return Box.of(0, 0, self.width, self.height)

    @property
    def likely(self) -> list[SceneObject]:
        return [scene_object for scene_object in self.things if scene_object.is_confident]

    @property
    def obstacle_objects(self) -> list[SceneObject]:
        """The obstacles, with negative ids. The noun is "person" for `people`, else empty."""
        return [
            SceneObject(id=-1 - index, noun="person" if box in self.people else "", box=box)
            for index, box in enumerate(self.obstacles)
        ]

    @property
    def next_id(self) -> int:
        return max((scene_object.id for scene_object in self.things), default=0) + 1

    def upsert_object(self, scene_object: SceneObject) -> Layout:
        """Return a copy with `scene_object` added, or replacing the object with its id."""
        objects = {other.id: other for other in self.things} | {scene_object.id: scene_object}
        return self.replace_fields(things=list(objects.values()))

    def remove_object(self, scene_object: SceneObject) -> Layout:
        return self.replace_fields(
            things=[other for other in self.things if other.id != scene_object.id]
        )
