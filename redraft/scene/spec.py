"""The requirements that a prompt is parsed into. Prompt rewriting never changes them."""

from typing import Annotated, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from redraft.schema import FrozenModel

Color = Literal[
    "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "gray"
]
Region = Literal[
    "left", "right", "top", "bottom", "centre",
    "top left", "top right", "bottom left", "bottom right",
]  # fmt: skip
RelationKind = Literal[
    "left of", "right of", "above", "below", "on", "next to", "between",
    "larger than", "smaller than",
]  # fmt: skip

# Only the grammar sets these flags. They are not in the chat model's reply schema, and are
# serialized only when true. `repr` omits them, since it identifies what an entry requires.
GrammarFlag = Annotated[
    SkipJsonSchema[bool], Field(repr=False, exclude_if=lambda is_set: not is_set)
]


class ObjectRequirement(FrozenModel):
    """A count range for the objects that match `noun`, all `attributes`, and the region `place`.

    Requirements are checked independently, and an object may count for several. So "a black dog and
    another dog" is at least one black dog, and at least two dogs.
    """

    noun: str  # Singular and in lower case.
    attributes: list[str] = []
    at_least: int = 1
    at_most: int | None = None
    place: Region | None = None
    # Words that no box check covers may change this requirement: "two balls, maybe three". It and
    # its relations never cause an edit, and are `uncertain` where the boxes disagree with them.
    is_qualified: GrammarFlag = False
    # Set with `is_qualified` when the only qualifier selects a subset: "one ball in focus". Other
    # objects of the noun may exist, but fewer than `at_least` is still `unmet`.
    is_restricted: GrammarFlag = False

    @property
    def is_noun_only(self) -> bool:
        """Whether every object of `noun` counts."""
        return not (self.attributes or self.place)


class Relation(FrozenModel):
    """A spatial or size relation. `subject` and `others` are indices into `Spec.objects`.

    It holds if enough objects of `subject` are in the relation `kind` to some objects of `others`.
    """

    subject: int
    kind: RelationKind
    others: list[int]  # Two for "between", else one.


class Spec(FrozenModel):
    prompt: str
    objects: list[ObjectRequirement] = []
    relations: list[Relation] = []
    # Visual claims that boxes cannot verify. Each completes "The picture shows ...".
    open: list[str] = []
    # Style, quality tags and non-visual words. They never affect the status.
    unchecked: list[str] = []
    # The entries of `open` that the grammar could not parse, which a chat model may parse.
    unread: list[str] = []
    # The entries of `open` that concern written text. A judge's yes does not make them `met`.
    lettering: list[str] = []
    # Negative sections, flags and weights. They are not in `prompt`, and only `--no` is checked.
    negative_prompt: str = ""
    # Comments, parameters, flags and LoRA tags. They are not in `prompt`, and no model gets them.
    ignored: list[str] = []
