"""The graph's state schemas. They hold frozen models and file names, and no full-size image."""

from functools import cache
from typing import Annotated, Any, Literal, TypedDict, cast, get_type_hints

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue
from langgraph.graph.message import add_messages
from pydantic import Field, TypeAdapter, ValidationError

from redraft.errors import format_validation_error
from redraft.runs.conversation import Conversation, Turn
from redraft.runs.request import Request
from redraft.runs.result import Candidate, EarlyStop, Result, Route, Task
from redraft.scene.commands import EditCommand
from redraft.scene.findings import Status
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.prompt_rewriting import GenerationPrompt
from redraft.scene.spec import Spec
from redraft.scene.target import Target
from redraft.schema import FrozenModel
from redraft.tools.meter import Cost


class EditPlan(FrozenModel):
    """The operations to apply to one candidate."""

    source: int  # An index into `candidates`.
    operations: list[Operation]
    has_fixed_boxes: bool = False  # The user chose the boxes, so additions must be inside them.


class GenerationPlan(FrozenModel):
    action: Literal["first", "rewrite", "resample"]
    wording: GenerationPrompt


Messages = Annotated[list[AnyMessage], add_messages]


class GraphInput(Request):
    """The form, or chat messages. If both are given, the form runs."""

    messages: Messages = Field([], description="A conversation, which replaces the other fields.")


class InputState(TypedDict, total=False):
    """The input channels. They last one step, so that they cannot leak into a thread's next run."""

    prompt: Annotated[str, EphemeralValue]
    image: Annotated[Any, EphemeralValue]  # An `ImageSource`.
    task: Annotated[Task | None, EphemeralValue]
    target: Annotated[Target | None, EphemeralValue]
    layout: Annotated[list[SceneObject] | None, EphemeralValue]


class ParseState(InputState, total=False):
    next_turn: Annotated[Turn | None, EphemeralValue]  # Set if `read_message` wrote the input.
    conversation: Conversation | None


class MessageState(TypedDict):
    """The input of `read_message`. As for `parse`, it lacks the previous run's settings."""

    messages: Messages
    conversation: Conversation | None
    result: Result | None


class OutputState(TypedDict):
    status: Status | None
    best_image: str | None
    result: Result | None
    messages: Messages


class State(ParseState, OutputState):
    turn: Turn | None  # None for a form input.
    request: Request
    run_dir: str
    spec: Spec
    commands: list[EditCommand]
    goal: Layout | None  # For edit: the layout that the instruction was resolved into.
    redraw: GenerationPlan | None  # The input of `generate`.
    plan: EditPlan | None  # The input of `apply_latent_ops`.
    pending: Candidate | None  # A candidate that is not yet verified.
    candidates: list[Candidate]
    tried: list[EditPlan]  # Every attempted plan, including declined ones.
    exhausted: list[int]  # Indices of candidates for which no untried plan exists.
    routes: list[Route]
    notes: list[str]
    halt: EarlyStop | None
    cost: Cost
    settings: dict[str, Any]  # From `dump_settings`, for the nodes after an interrupt.
    config_file: str | None  # The name of the configuration file that the run started with.
    approved: bool  # Whether the user has approved this round's paid calls.


def validate_state(state: State) -> State:
    """Convert values to their declared types. Edits from Studio or HTTP arrive as JSON."""
    adapters, values = _get_type_adapters(), dict(state)
    for key in values.keys() & adapters.keys():
        try:
            values[key] = adapters[key].validate_python(values[key])
        except ValidationError as error:
            raise format_validation_error(error, key) from None
    return cast(State, values)


@cache
def _get_type_adapters() -> dict[str, TypeAdapter[Any]]:
    unvalidated_keys = {*InputState.__annotations__, "messages"}
    return {
        key: TypeAdapter(hint)
        for key, hint in get_type_hints(State).items()
        if key not in unvalidated_keys
    }


# The classes that a checkpoint may hold. Classes nested in these need no entry.
CHECKPOINT_CLASSES = (
    *(Request, Target, SceneObject, Spec, EditCommand, Layout, GenerationPlan, EditPlan),
    *(Candidate, Route, EarlyStop, Cost, Result, Conversation, Turn),
)
