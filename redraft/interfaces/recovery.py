"""Converts system errors, after which a run can resume, to RecoverableError."""

import errno
import sqlite3
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from redraft.errors import InputError, OutOfMemoryError, RecoverableError, format_resume_hint
from redraft.tools.memory import translate_memory_errors

ACCESS_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS)


@contextmanager
def convert_recoverable_errors(run_directory: Path) -> Generator[None]:
    """Attach the resume command for `run_directory` to such errors, and to KeyboardInterrupt."""
    try:
        with translate_memory_errors():
            yield
    except KeyboardInterrupt as interruption:
        interruption.add_note(format_resume_hint(run_directory))
        raise
    except (OSError, EOFError, OutOfMemoryError, sqlite3.Error) as error:
        if cause := _describe_recoverable_error(error):
            raise RecoverableError(cause, run_directory) from error
        if isinstance(error, OSError) and error.errno in ACCESS_ERRNOS:
            raise InputError(
                f"Cannot access {error.filename or run_directory}: {error.strerror}. "
                "Correct its permissions, or choose another `out`."
            ) from error
        raise


def _describe_recoverable_error(error: Exception) -> str | None:
    if isinstance(error, EOFError):
        return "The run waits for approval, and there is no terminal to prompt at."
    sqlite_error_name = getattr(error, "sqlite_errorname", "")
    if sqlite_error_name == "SQLITE_BUSY":
        return "Another process is working on this run. Wait for it, or stop it."
    if sqlite_error_name == "SQLITE_FULL" or getattr(error, "errno", 0) in (
        errno.ENOSPC,
        errno.EDQUOT,
    ):
        return "The disk is full. Free some space."
    if isinstance(error, sqlite3.Error):
        return f"Cannot use the run's checkpoints: {error}. Check the disk."
    if isinstance(error, OutOfMemoryError):
        return str(error)
    return None
