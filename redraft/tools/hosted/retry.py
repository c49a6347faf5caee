"""Sends a hosted request with payment accounting, a timeout and bounded retries."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from math import inf
from typing import Literal

import openai
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    wait_exponential,
    wait_random,
)

from redraft.errors import RedraftError
from redraft.tools.hosted.errors import Service, get_status_code, is_out_of_quota
from redraft.tools.meter import announce, get_remaining_seconds, in_model, pay
from redraft.tools.timeouts import call_with_timeout, sleep_within_limits

type UsageCounter = Literal["llm_calls", "image_calls"]

MAX_ATTEMPTS = 3
# In seconds.
INITIAL_BACKOFF = 0.5
MAX_BACKOFF = 60.0
# After a gateway timeout, the upstream service may have completed and billed the request.
TIMEOUT_STATUS_CODES = {408, 504, 524}


class _RequestError(Exception):
    """Marks `cause` as raised by the request, and not by payment approval or a limit check."""

    def __init__(self, cause: Exception) -> None:
        super().__init__()
        self.cause = cause


def call_with_retry[T](
    service: Service,
    send_request: Callable[[], T],
    counter: UsageCounter,
    timeout: float,
    max_attempts: int = MAX_ATTEMPTS,
) -> T:
    """Return the result of `send_request`, or raise a `ModelError` with secrets redacted.

    Each attempt is a paid call, increments `counter` and may take `timeout` seconds.
    """

    def announce_retry(state: RetryCallState) -> None:
        announce(f"{service} is busy or unreachable. Retrying in {state.upcoming_sleep:.1f} s")

    def should_stop(state: RetryCallState) -> bool:
        remaining_seconds = get_remaining_seconds()
        max_backoff = min(MAX_BACKOFF, inf if remaining_seconds is None else remaining_seconds)
        return state.attempt_number >= max_attempts or state.upcoming_sleep > max_backoff

    def run_attempt() -> T:
        pay()  # Its exceptions, such as an approval interrupt, must propagate unchanged.
        try:
            with in_model(**{counter: 1}):
                return call_with_timeout(send_request, timeout)
        except RedraftError:
            raise
        except Exception as error:  # A third-party chat model can raise any exception.
            raise _RequestError(error) from None

    retrying = Retrying(
        retry=retry_if_exception(
            lambda error: isinstance(error, _RequestError) and _is_retryable(error.cause, counter)
        ),
        wait=_compute_backoff,
        stop=should_stop,
        before_sleep=announce_retry,
        sleep=sleep_within_limits,
        reraise=True,
    )
    try:
        return retrying(run_attempt)
    except _RequestError as error:
        model_error = service.convert_error(error.cause, timeout)
    # Raised outside the handler: the original error may hold the key, so it must not be chained.
    raise model_error


def _is_retryable(error: Exception, counter: UsageCounter) -> bool:
    if isinstance(error, openai.APITimeoutError) or is_out_of_quota(error):
        return False
    should_retry = _get_headers(error).get("x-should-retry")
    if should_retry == "false":
        return False
    status_code = get_status_code(error) or 0
    if isinstance(error, openai.APIConnectionError) or status_code in TIMEOUT_STATUS_CODES:
        # The request may have been billed, and an image is too expensive to pay for twice.
        return counter == "llm_calls"
    return should_retry == "true" or status_code in (409, 429) or status_code >= 500


def _get_headers(error: Exception) -> Mapping[str, str]:
    return error.response.headers if isinstance(error, openai.APIStatusError) else {}


def _compute_backoff(state: RetryCallState) -> float:
    """Return the seconds in the retry headers, or else an exponential backoff with jitter."""
    match state.outcome and state.outcome.exception():
        case _RequestError(cause=cause):
            headers = _get_headers(cause)
            with suppress(ValueError):
                return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
            retry_after = headers.get("retry-after", "")
            with suppress(ValueError):
                return max(0.0, float(retry_after))
            with suppress(ValueError):
                return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    backoff = wait_exponential(INITIAL_BACKOFF) + wait_random(0, INITIAL_BACKOFF / 2)
    return backoff(state)
