"""Expected failures. Each message names the cause and the remedy."""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pydantic import ValidationError

MAX_MESSAGE_LENGTH = 1000
MAX_WORD_LENGTH = 300  # Above the length of any ordinary path.
_LONG_WORD = re.compile(rf"(?<!\S)\S{{{MAX_WORD_LENGTH + 1},}}")


def shorten_text(text: str, max_length: int) -> str:
    """Replace the middle of `text` with "..." if it is longer than `max_length`."""
    half_length = (max_length - 3) // 2
    return text if len(text) <= max_length else f"{text[:half_length]}...{text[-half_length:]}"


def shorten_message(message: str) -> str:
    """Reduce any long input that `message` quotes to an excerpt. The advice at its end stays."""
    message = _LONG_WORD.sub(lambda match: shorten_text(match[0], 100), message)
    return shorten_text(message, MAX_MESSAGE_LENGTH)


class RedraftError(Exception):
    """The base class of every failure that is not a bug."""

    def __str__(self) -> str:
        """Shorten the message, and escape lone surrogates, which UTF-8 cannot encode."""
        return shorten_message(super().__str__()).encode(errors="backslashreplace").decode()


class InputError(RedraftError):
    """An invalid prompt, image, file or setting."""


class ContradictionError(InputError):
    """A prompt that no image can satisfy."""


class CannotEditError(RedraftError):
    """An edit that is ambiguous, has no free space, or is unsupported. The image is unchanged."""


class ModelError(RedraftError):
    """A model failed to load, or a call to it failed."""


class AccessError(ModelError):
    """An invalid key, an exhausted quota or an unavailable model. Later calls would fail too."""


class BudgetError(RedraftError):
    """The next call would exceed `max_paid_calls` or `deadline`."""


class StoppedError(RedraftError):
    """The caller cancelled the run."""


class RecoverableError(RedraftError):
    """A full disk, exhausted memory or a locked run. `resume(run_directory)` continues it.

    `cause` is the message without the resume command.
    """

    def __init__(self, cause: str, run_directory: Path | None = None) -> None:
        super().__init__(f"{cause} {format_resume_hint(run_directory)}" if run_directory else cause)
        self.cause, self.run_directory = cause, run_directory


class OutOfMemoryError(RecoverableError):
    """An allocation failed on the CPU or on an accelerator."""


def format_resume_hint(run_directory: Path) -> str:
    command = f"redraft resume {shlex.quote(str(run_directory))}"
    return f"Completed steps are saved. Continue with: {command}"


class ValidationIssue(NamedTuple):
    location: tuple[int | str, ...]  # The path to the field. Empty for a whole-model validator.
    value: Any
    reason: str
    is_unknown_field: bool

    def __str__(self) -> str:
        path = ".".join(map(str, self.location))
        return f"{path}: {self.reason}" if path else self.reason


def extract_validation_issue(error: ValidationError) -> ValidationIssue:
    """Return the first issue in a pydantic `error`."""
    details = error.errors()[0]
    reason = details["msg"].removeprefix("Value error, ")
    return ValidationIssue(
        details["loc"], details["input"], reason, details["type"] == "extra_forbidden"
    )


def format_validation_error(error: ValidationError, subject: str) -> InputError:
    """Convert a pydantic `error` to an InputError about `subject`, such as "request"."""
    return InputError(f"Bad {subject}: {extract_validation_issue(error)}.")
