"""Blocking calls and waits that a timeout, a deadline or a cancellation can interrupt."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from threading import Thread

from redraft.tools.meter import check_limits

POLL_INTERVAL = 0.05  # In seconds.


def sleep_within_limits(seconds: float) -> None:
    """Sleep, and raise if the run is cancelled or passes its deadline."""
    check_limits()
    _wait_for_future(Future(), seconds)


def call_with_timeout[T](function: Callable[[], T], timeout: float) -> T:
    """Run `function` in a thread, and raise `TimeoutError` after `timeout` seconds.

    A socket timeout would interrupt neither a slowly streamed response nor a cancelled run.
    """
    future: Future[T] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    # A daemon thread, because Python joins an executor's threads at exit.
    Thread(target=copy_context().run, args=(resolve_future,), daemon=True).start()
    _wait_for_future(future, timeout)
    return future.result(timeout=0)


def _wait_for_future[T](future: Future[T], timeout: float) -> None:
    """Wait up to `timeout` seconds, and raise if the run is cancelled or passes its deadline."""
    end_time = time.monotonic() + timeout
    while not wait([future], POLL_INTERVAL).done and time.monotonic() < end_time:
        check_limits()
