"""Runs several jobs at once, in threads that share the loaded models."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from threading import Event

from redraft.settings import Settings
from redraft.tools.meter import watch_cancellation
from redraft.tools.registry import create_backends

HOSTED_CONCURRENCY = 4
MAX_WORKERS = 1024


def get_default_concurrency(settings: Settings) -> int:
    """Return the number of concurrent jobs. One job's local models already use every CPU core."""
    return HOSTED_CONCURRENCY if create_backends(settings).list_paid_roles() else 1


def map_concurrently[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    worker_count: int,
    is_borrowed: Callable[[T], bool],
) -> Generator[R]:
    """Yield the result for each of `items` in order, with up to `worker_count` calls in progress.

    `items` is not advanced past an item that `is_borrowed` until its call has returned. Closing
    the generator, or an exception, cancels the runs in progress.
    """
    if worker_count == 1:
        yield from map(function, items)
        return
    cancellation, futures = Event(), deque[Future[R]]()

    def call_function(item: T) -> R:
        with watch_cancellation(cancellation):
            return function(item)

    with ThreadPoolExecutor(worker_count) as pool:
        try:
            for item in items:
                futures.append(pool.submit(copy_context().run, call_function, item))
                while len(futures) >= (1 if is_borrowed(item) else worker_count):
                    yield futures.popleft().result()
            while futures:
                yield futures.popleft().result()
        finally:
            cancellation.set()
