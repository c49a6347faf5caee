"""Unloads the models of a server that has loaded or run no model for some time."""

from collections.abc import Generator
from contextlib import contextmanager
from threading import Event, Thread

from redraft.tools.activity import get_idle_seconds
from redraft.tools.loading import has_loaded_models, unload_models

MAX_POLL_SECONDS = 10


@contextmanager
def unload_when_idle(timeout_seconds: float) -> Generator[None]:
    """Call `unload_models` after each idle period of `timeout_seconds`. 0 disables it."""
    is_stopped = Event()

    def watch_activity() -> None:
        while not is_stopped.wait(min(timeout_seconds, MAX_POLL_SECONDS)):
            if has_loaded_models() and get_idle_seconds() >= timeout_seconds:
                unload_models()

    if timeout_seconds:
        Thread(target=watch_activity, daemon=True).start()
    try:
        yield
    finally:
        is_stopped.set()
