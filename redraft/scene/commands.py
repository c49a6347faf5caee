"""The commands of an edit instruction, before they are matched with the objects of an image."""

from typing import Literal

from redraft.errors import CannotEditError
from redraft.scene.layout import FlipAxis
from redraft.scene.spec import Region, RelationKind
from redraft.schema import FrozenModel

SelectionRule = Literal[
    "only", "all", "left", "right", "top", "bottom", "middle", "largest", "smallest"
]
Size = Literal["small", "large"]
AnchorRelation = RelationKind | Literal["in", "of", "with"]
Point = tuple[float, float]  # (x, y), in pixels.
# The attributes that select by box size.
SIZE_WORDS: dict[str, Size] = {
    **dict.fromkeys(["small", "little", "tiny", "miniature"], "small"),
    **dict.fromkeys(["large", "big", "huge", "giant", "massive", "enormous"], "large"),
}
# The sign of `lightness_shift` for each comparative.
LIGHTNESS_WORDS = {"darker": -1, "lighter": 1, "brighter": 1, "paler": 1}


class UnparsedInstructionError(CannotEditError):
    """An instruction that no parser converts to commands. It is raised before any detection."""


class ObjectSelector(FrozenModel):
    """A description that selects objects: "the leftmost red bowl"."""

    noun: str | None = None  # Singular. None for "it" or "this", which mean the user's `target`.
    attributes: list[str] = []
    pick: SelectionRule = "only"  # "only" is ambiguous if several objects match.
    id: int | None = None  # From "#2".
    count: int | None = None  # From "both" or "the three": the exact number of matches.
    is_optional: bool = False  # In `EditCommand.kept`: the edit may proceed if nothing matches.
    # "The green one", "everything": the noun is the one that all matching objects share.
    is_generic: bool = False
    relation: AnchorRelation | None = None  # To `anchors`: "the cup on the table".
    anchors: list[ObjectSelector] = []  # Two for "between", else one.
    region: Region | None = None  # Of a plural: "the cups on the left".
    point: Point | None = None  # Inside the object's box: "the cup at 120,340".

    @property
    def is_pronoun(self) -> bool:
        return self.noun is None and self.id is None and not self.is_generic

    @property
    def has_location(self) -> bool:
        return bool(self.relation or self.region or self.point)

    @property
    def tree(self) -> list[ObjectSelector]:
        """This selector and its anchors, recursively."""
        return [self, *(selector for anchor in self.anchors for selector in anchor.tree)]

    @property
    def size(self) -> Size | None:
        return next((SIZE_WORDS[name] for name in self.attributes if name in SIZE_WORDS), None)

    @property
    def appearance(self) -> list[str]:
        """The attributes that are verified on pixels, which excludes the size."""
        return [name for name in self.attributes if name not in SIZE_WORDS]

    @property
    def name(self) -> str:
        """The description for messages: "left red bowl #53"."""
        rank = [] if self.pick in ("only", "all") else [self.pick]
        suffix = "" if self.id is None else f" #{self.id}"
        if self.relation:
            anchor_names = " and the ".join(anchor.name for anchor in self.anchors)
            suffix += f" {self.relation} the {anchor_names}"
        suffix += f" at the {self.region}" if self.region else ""
        suffix += " at {:g},{:g}".format(*self.point) if self.point else ""
        return " ".join([*rank, *self.attributes, self.noun or "object"]) + suffix


class EditCommand(FrozenModel):
    """One step of an instruction. Each verb uses these fields:

    add      noun, attributes, count; optionally phrase, and place, point, or relation and other
    remove   target; optionally source
    move     target; place, point, shift, offset, relation and other, or closer and other
    flip     target, axis
    resize   target, factor
    swap     target, other; or a target that matches two objects
    replace  target, noun, attributes
    change   target; attributes or lightness_shift
    repaint  target, phrase: what the region shows afterwards, as in "a ram with a bow tie"
    verbatim phrase: an unparsed instruction, which an instruction editor gets as written
    """

    verb: Literal[
        "add", "remove", "move", "flip", "resize", "swap", "replace", "change", "repaint",
        "verbatim",
    ]  # fmt: skip
    target: ObjectSelector | None = None
    other: ObjectSelector | None = None
    noun: str | None = None
    attributes: list[str] = []
    count: int = 1
    place: Region | None = None
    relation: RelationKind | Literal["in"] | None = None
    shift: tuple[float, float] | None = None  # (right, down), as fractions of the image size.
    offset: tuple[float, float] | None = None  # (right, down), in pixels.
    point: Point | None = None  # The new center of the box.
    axis: FlipAxis | None = None
    lightness_shift: float = 0  # See `SceneObject.lightness_shift`.
    closer: float | None = None  # The fraction of the distance to `other` to move.
    factor: float | None = None  # The scale factor of width and height.
    phrase: str | None = None
    # Objects that the step must not change, even if `target` matches.
    kept: list[ObjectSelector] = []
    source: ObjectSelector | None = None  # The "table" of "remove the cup from the table".

    @property
    def selectors(self) -> list[ObjectSelector]:
        roots = (self.target, self.other, self.source, *self.kept)
        return [selector for root in roots if root for selector in root.tree]


def create_verbatim_command(instruction: str) -> EditCommand:
    return EditCommand(verb="verbatim", target=ObjectSelector(), phrase=instruction)


def is_verbatim(commands: list[EditCommand]) -> bool:
    return any(command.verb == "verbatim" for command in commands)
