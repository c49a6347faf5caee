"""Usage accounting, limits, cancellation and progress events for the current step."""

import time
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, Literal

from redraft.errors import BudgetError, StoppedError
from redraft.schema import FrozenModel
from redraft.tools.activity import track_activity

ProgressKind = Literal[
    "config", "download", "load", "generate", "detect", "verify", "plan", "edit", "rewrite", "info"
]
ProgressCallback = Callable[[str], None]


@dataclass(frozen=True)
class ProgressEvent:
    """One progress report. Code branches on `kind`; `message` is for display only."""

    kind: ProgressKind
    message: str


class Cost(FrozenModel):
    denoiser_passes: int = 0  # A step with classifier-free guidance counts as two.
    llm_calls: int = 0
    detector_passes: int = 0
    segmenter_passes: int = 0
    scorer_passes: int = 0  # Images and crops that the scorer encoded.
    ocr_passes: int = 0
    judge_passes: int = 0  # Forward passes of a local judge.
    image_calls: int = 0  # Requests to a hosted generator or editor.
    paid_calls: int = 0  # Hosted chat and image requests together.
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    model_seconds: float = 0.0  # The part of `seconds` spent in inference.

    def __add__(self, other: Cost) -> Cost:
        return Cost(**{name: amount + getattr(other, name) for name, amount in self})

    def __sub__(self, other: Cost) -> Cost:
        return Cost(**{name: amount - getattr(other, name) for name, amount in self})


@dataclass
class UsageTracker:
    """The usage of one step, and what remains of the run's limits when the step starts."""

    paid_calls_left: int | None = None
    seconds_left: float | None = None
    announce: ProgressCallback = lambda message: None  # Receives the text of each event.
    counts: Counter[str] = field(default_factory=Counter)
    model_seconds: float = 0.0
    start_time: float = field(default_factory=time.monotonic)

    @property
    def cost(self) -> Cost:
        seconds = time.monotonic() - self.start_time
        return Cost(**self.counts, seconds=seconds, model_seconds=self.model_seconds)


@dataclass(frozen=True)
class _Scope:
    """What the enclosing `with` blocks have installed. Each tuple has the innermost first."""

    tracker: UsageTracker | None = None
    cancellation_events: tuple[Event, ...] = ()
    node_hooks: tuple[Callable[[], None], ...] = ()
    payment_hooks: tuple[Callable[[], None], ...] = ()
    observers: tuple[Callable[[ProgressEvent], None], ...] = ()


_EMPTY_SCOPE = _Scope()
_scope = ContextVar("redraft_meter", default=_EMPTY_SCOPE)


@contextmanager
def _extend_scope(**changes: Any) -> Generator[None]:
    token = _scope.set(replace(_scope.get(), **changes))
    try:
        yield
    finally:
        _scope.reset(token)


@contextmanager
def track_usage(tracker: UsageTracker) -> Generator[UsageTracker]:
    """Record the block's usage in `tracker`, and enforce its limits."""
    with _extend_scope(tracker=tracker):
        yield tracker


def watch_cancellation(event: Event) -> AbstractContextManager[None]:
    """Raise StoppedError at each limit check in the block once `event` is set.

    A run then abandons any request in flight, and finishes with its best candidate.
    """
    return _extend_scope(cancellation_events=(event, *_scope.get().cancellation_events))


def intercept_nodes(hook: Callable[[], None]) -> AbstractContextManager[None]:
    """Call `hook` before each graph node in the block. If it raises, the run stays resumable."""
    return _extend_scope(node_hooks=(hook, *_scope.get().node_hooks))


def intercept_payments(hook: Callable[[], None]) -> AbstractContextManager[None]:
    """Call `hook` before each paid request in the block. It may block, or raise to refuse."""
    return _extend_scope(payment_hooks=(hook, *_scope.get().payment_hooks))


def observe_progress(observer: Callable[[ProgressEvent], None]) -> AbstractContextManager[None]:
    """Pass each progress event in the block to `observer`."""
    return _extend_scope(observers=(observer, *_scope.get().observers))


def _get_tracker() -> UsageTracker:
    """Return the current tracker. Outside a run, usage is unlimited and not recorded."""
    return _scope.get().tracker or UsageTracker()


def record_usage(**amounts: int) -> None:
    """Add `amounts` to the `Cost` fields with the same names."""
    _get_tracker().counts.update(amounts)


def get_step_cost() -> Cost:
    return _get_tracker().cost


def announce(message: str, kind: ProgressKind = "info") -> None:
    """Emit a progress event. The run's `progress` callback receives `message`."""
    _get_tracker().announce(message)
    for observer in _scope.get().observers:
        observer(ProgressEvent(kind, message))


def get_remaining_seconds() -> float | None:
    """Return the time until the run's deadline, or None if it has no deadline."""
    tracker = _get_tracker()
    return None if tracker.seconds_left is None else tracker.seconds_left - tracker.cost.seconds


def run_node_hooks() -> None:
    for hook in _scope.get().node_hooks:
        hook()


def check_limits() -> None:
    """Raise if the run is cancelled or past its deadline. Call it between slow operations."""
    if any(event.is_set() for event in _scope.get().cancellation_events):
        raise StoppedError("The run was cancelled.")
    if (remaining_seconds := get_remaining_seconds()) is not None and remaining_seconds <= 0:
        raise BudgetError(
            f"The deadline passed {abs(remaining_seconds):.1f} s ago. "
            "Increase `deadline` to allow more time."
        )


def pay() -> None:
    """Reserve one paid call before a hosted request. Raise BudgetError if none is left."""
    check_limits()
    tracker = _get_tracker()
    limit = tracker.paid_calls_left
    if limit is not None and tracker.counts["paid_calls"] >= limit:
        raise BudgetError("The cap on paid calls was reached. Increase `max_paid_calls`.")
    for hook in _scope.get().payment_hooks:
        hook()
    record_usage(paid_calls=1)


@contextmanager
def in_model(**amounts: int) -> Generator[None]:
    """Time the block as inference, and add `amounts` to the cost. Blocks must not be nested."""
    check_limits()
    start_time = time.monotonic()
    try:
        with track_activity():
            yield
    finally:
        _get_tracker().model_seconds += time.monotonic() - start_time
        record_usage(**amounts)
