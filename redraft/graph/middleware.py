"""Adapts nodes to LangGraph: validates the state, builds the RunContext and applies approval."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, cast

from langgraph.config import get_config
from langgraph.runtime import Runtime

from redraft.nodes.approval import PaymentApproval
from redraft.nodes.context import Node, StateUpdate
from redraft.nodes.run_context import RunContext
from redraft.runs.image_sources import get_result_prompt, open_image_path, resolve_image_source
from redraft.runs.inputs import load_own_prompt
from redraft.runs.request import OWN_PROMPT_TASKS, parse_request
from redraft.settings import Settings, drop_none, load_settings, restore_settings
from redraft.state import State, validate_state
from redraft.tools.memory import translate_memory_errors
from redraft.tools.meter import ProgressCallback, intercept_payments, run_node_hooks
from redraft.tools.response_cache import ResponseCache


class GraphNode(Protocol):
    def __call__(self, state: State, *, runtime: Runtime[Any]) -> StateUpdate: ...


@dataclass
class NodeMiddleware:
    """For a graph that is invoked directly, with `Settings` as its context."""

    default_settings: dict[str, Any] = field(default_factory=dict)  # The arguments of `build`.

    def load_initial_settings(self, overrides: dict[str, Any]) -> Settings:
        """Resolve the settings of a new run. No other step reads redraft.toml."""
        return load_settings(**self.default_settings | overrides)

    def resolve_settings(self, state: State, runtime_context: object) -> Settings:
        """Merge, by precedence: `runtime_context`, the state's settings and `default_settings`.

        LangGraph keeps no context across an interrupt, and a subgraph receives its parent's
        context, which may have any type.
        """
        overrides = {}
        if isinstance(runtime_context, Settings):
            overrides = drop_none(runtime_context.explicit_values)
        if "settings" not in state:
            if _has_approval_answer():  # The first node was interrupted before it stored `approve`.
                overrides["approve"] = True
            return self.load_initial_settings(overrides)
        if not overrides.get("negative_prompt"):  # Studio submits "", which hides the image's own.
            overrides.pop("negative_prompt", None)
        return restore_settings(
            state["settings"], overrides, "the stored state", defaults=self.default_settings
        )

    def create_context(self, state: State, runtime: Runtime[Any]) -> RunContext:
        return RunContext(
            self.resolve_settings(state, runtime.context),
            Path(state["run_dir"]) if "run_dir" in state else None,
            _create_stream_callback(runtime),
        )

    def run_node(
        self, name: str, steps: Sequence[Node], state: State, context: RunContext
    ) -> StateUpdate:
        """Run the last of `steps`. The others are reviews, which run first if `approve` is set."""
        if name != "parse":
            return self._run_steps(name, steps, state, context)
        with _resolve_request(state, context) as (state, context):
            return self._run_steps(name, steps, state, context)

    def _run_steps(
        self, name: str, steps: Sequence[Node], state: State, context: RunContext
    ) -> StateUpdate:
        *reviews, node = steps
        settings = context.settings.dump_settings()
        update: StateUpdate = {} if settings == state.get("settings") else {"settings": settings}
        if not context.settings.approve:
            return update | node(state, context)
        for review in reviews:
            update |= review(state, context)
            state = cast(State, state | update)
        approval = PaymentApproval(name, state.get("approved", False))
        with intercept_payments(approval.require_approval):
            update |= node(state, context)
        return update | {"approved": approval.is_granted and name != "critique"}

    def wrap_node(self, name: str, *steps: Node) -> GraphNode:
        def run_wrapped(state: State, *, runtime: Runtime[Any]) -> StateUpdate:
            run_node_hooks()
            with translate_memory_errors():
                state = validate_state(state)
                return self.run_node(name, steps, state, self.create_context(state, runtime))

        return run_wrapped


class RunnerMiddleware(NodeMiddleware):
    """For the runner's private graph, whose LangGraph context is a RunContext."""

    def create_context(self, state: State, runtime: Runtime[Any]) -> RunContext:
        context = runtime.context
        previous_paid_calls = state["cost"].paid_calls if "cost" in state else 0
        return replace(
            context,
            on_progress=context.on_progress or _create_stream_callback(runtime),
            response_cache=ResponseCache(context.run_directory, previous_paid_calls),
        )


def _has_approval_answer() -> bool:
    """Return whether the current node resumes from an interrupt. LangGraph has no public query."""
    scratchpad = get_config()["configurable"]["__pregel_scratchpad"]
    return bool(scratchpad.resume) or scratchpad.get_null_resume(False) is not None


def _create_stream_callback(runtime: Runtime[Any]) -> ProgressCallback:
    return lambda message: runtime.stream_writer({"message": message})


@contextmanager
def _resolve_request(state: State, context: RunContext) -> Generator[tuple[State, RunContext]]:
    """Replace the image and the mask with readable paths, and fill in the image's own prompt."""
    image = state.get("image") or None
    source = image and resolve_image_source(image)
    if isinstance(source, Path):
        source = context.resolve_path(source)
    with nullcontext() if source is None else open_image_path(source) as path:
        prompt = state.get("prompt") or get_result_prompt(image, state.get("task"))
        request = parse_request({**state, "image": path, "prompt": prompt})
        request = request.map_paths(
            lambda each: each if each == path else context.resolve_path(each)
        )
        if path and not request.prompt and request.task in OWN_PROMPT_TASKS:
            request.prompt, settings = load_own_prompt(path, context.settings, context.resolve_path)
            context = replace(context, settings=settings)
        yield cast(State, state | dict(request)), context
