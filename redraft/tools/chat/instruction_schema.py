"""The response schema of `parse_instruction_with_chat`.

The response cache is keyed on its JSON schema, so the fields and their order are frozen. The
classes in `redraft.scene.commands` are supersets of these.
"""

from typing import Literal

from redraft.scene.commands import SelectionRule
from redraft.scene.spec import Region, RelationKind
from redraft.schema import FrozenModel


class ParsedSelector(FrozenModel):
    noun: str | None = None
    attributes: list[str] = []
    pick: SelectionRule = "only"
    id: int | None = None


class ParsedCommand(FrozenModel):
    verb: Literal["add", "remove", "move", "resize", "swap", "replace", "change", "repaint"]
    target: ParsedSelector | None = None
    other: ParsedSelector | None = None
    noun: str | None = None
    attributes: list[str] = []
    count: int = 1
    place: Region | None = None
    relation: RelationKind | None = None
    shift: tuple[float, float] | None = None
    closer: float | None = None
    factor: float | None = None
    phrase: str | None = None


class InstructionParseResponse(FrozenModel):
    reasoning: str
    problem: str | None = None
    commands: list[ParsedCommand] = []
