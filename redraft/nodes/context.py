"""The argument of every node after `parse`, and the decorator that provides it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from redraft.errors import AccessError, BudgetError, ModelError, StoppedError
from redraft.imaging.io import DecodedImage, load_image
from redraft.nodes.run_context import RunContext
from redraft.runs.result import Candidate, EarlyStop, StopReason
from redraft.scene.checks import close_counts
from redraft.scene.prompt_rewriting import list_negative_terms
from redraft.scene.requirement_keys import migrate_findings
from redraft.scene.spec import Spec
from redraft.settings import MAX_ROUNDS, SEED_MODULUS, Settings
from redraft.state import State
from redraft.strategies import STRATEGIES, StrategyConfig
from redraft.tools.editing.context import EditContext
from redraft.tools.meter import track_usage
from redraft.tools.registry import BackendSet, create_backends

StateUpdate = dict[str, Any]
Node = Callable[[State, RunContext], StateUpdate]

# After these errors, a run finishes with its best candidate.
EARLY_STOP_ERRORS = (ModelError, BudgetError, StoppedError)
# Large, so that runs with consecutive `seed` settings share no round seed.
SEED_STRIDE = 1_000_003


@dataclass
class NodeContext:
    """The state and the run context, with the values that are derived from them."""

    state: State
    run_context: RunContext

    @cached_property
    def settings(self) -> Settings:
        """The run's settings. Each "try again" of a chat turn increments `seed`."""
        settings, turn = self.run_context.settings, self.state.get("turn")
        if not (turn and turn.attempt):
            return settings
        return settings.model_copy(update={"seed": (settings.seed + turn.attempt) % SEED_MODULUS})

    @property
    def strategy(self) -> StrategyConfig:
        return STRATEGIES[self.settings.strategy]

    @cached_property
    def backends(self) -> BackendSet:
        return create_backends(
            self.settings, self.run_context.response_cache, is_user_image=self.is_user_image
        )

    @property
    def run_directory(self) -> Path:
        return Path(self.state["run_dir"])

    @property
    def is_user_image(self) -> bool:
        return self.state["request"].image is not None

    @cached_property
    def effective_spec(self) -> Spec:
        """The spec, with exact counts for a generated image, where no user content is at risk."""
        return self.state["spec"] if self.is_user_image else close_counts(self.state["spec"])

    @property
    def rounds_used(self) -> int:
        """Regenerations plus attempted edit plans, including those that the editor declined."""
        actions = [candidate.action for candidate in self.state["candidates"]]
        return actions.count("rewrite") + actions.count("resample") + len(self.state["tried"])

    @property
    def next_seed(self) -> int:
        return self._derive_seed(self.rounds_used + 1)

    @property
    def first_image_count(self) -> int:
        return sum(candidate.action == "first" for candidate in self.state["candidates"])

    @property
    def next_first_seed(self) -> int:
        """The `seed` setting, and then for each further first image a seed that no round uses."""
        count = self.first_image_count
        return self._derive_seed(MAX_ROUNDS + count) if count else self.settings.seed

    def _derive_seed(self, index: int) -> int:
        # 32 bits even for a 64-bit `seed`: editors add offsets, and paid requests include it.
        return (self.settings.seed + SEED_STRIDE * index) % 2**32

    @property
    def edit_context(self) -> EditContext:
        spec = self.state["spec"]
        nouns = [requirement.noun for requirement in spec.objects]
        background_claims = [
            claim
            for claim in spec.open
            if claim not in spec.unread and not any(noun in claim for noun in nouns)
        ]
        negative_terms = filter(None, [self.settings.negative_prompt, *list_negative_terms(spec)])
        return EditContext(
            self.backends,
            self.is_user_image,
            ", ".join(background_claims + spec.unchecked),
            ", ".join(negative_terms),
        )

    def apply_update(self, update: StateUpdate) -> NodeContext:
        """Return a copy whose state includes `update`."""
        return NodeContext(cast(State, self.state | update), self.run_context)

    def load_candidate_image(self, candidate: Candidate) -> DecodedImage:
        return load_image(self.run_directory / candidate.image)


def node(function: Callable[[NodeContext], StateUpdate]) -> Node:
    """Track the usage of `function`, and record EARLY_STOP_ERRORS once an image exists."""

    def run_tracked(state: State, run_context: RunContext) -> StateUpdate:
        cost = state["cost"]
        context = NodeContext(_prepare_state(state, run_context), run_context)
        tracker = run_context.create_usage_tracker(cost.paid_calls, cost.seconds)
        with track_usage(tracker):
            try:
                update = function(context)
            except EARLY_STOP_ERRORS as error:
                if not state["candidates"] and (state["request"].image or not state["pending"]):
                    raise
                update = record_early_stop(state, error)
        return update | {"cost": cost + tracker.cost}

    return run_tracked


def _prepare_state(state: State, run_context: RunContext) -> State:
    """Point the paths at the run directory, which may have moved, and migrate format-1 findings."""
    run_directory = run_context.run_directory
    assert run_directory
    return state | {
        "run_dir": str(run_directory),
        "request": state["request"].map_paths(lambda path: run_directory / path.name),
        "candidates": [
            candidate.replace_fields(findings=migrate_findings(candidate.findings, state["spec"]))
            for candidate in state["candidates"]
        ],
    }


def record_early_stop(state: State, error: Exception) -> StateUpdate:
    """Return the update that routes the run to `finish` because of `error`."""
    stop_reasons: dict[type, StopReason] = {BudgetError: "budget", StoppedError: "stopped"}
    early_stop = EarlyStop(
        reason=stop_reasons.get(type(error), "error"),
        message=str(error),
        lasting=isinstance(error, AccessError),
    )
    return {"halt": early_stop, "notes": [*state["notes"], early_stop.message]}
