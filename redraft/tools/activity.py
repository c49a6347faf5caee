"""The time since any thread of the process last loaded or ran a model."""

import time
from collections.abc import Generator
from contextlib import contextmanager
from threading import Lock

_lock = Lock()
_active_count = 0
_end_time = time.monotonic()


@contextmanager
def track_activity() -> Generator[None]:
    global _active_count, _end_time
    with _lock:
        _active_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_count -= 1
            _end_time = time.monotonic()


def get_idle_seconds() -> float:
    with _lock:
        return 0 if _active_count else time.monotonic() - _end_time
