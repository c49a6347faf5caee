"""Silences diffusers and transformers while a pipeline loads or runs, and restores them after."""

import warnings
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from threading import Lock

import diffusers
import transformers

_lock = Lock()
_restore_stack = ExitStack()
_active_count = 0


@contextmanager
def silence_libraries() -> Generator[None]:
    """Suppress the libraries' warnings, logs below ERROR and diffusers' progress bars.

    These settings are process-wide, and threads leave in any order. The first thread to enter
    therefore saves them, and the last to leave restores them.
    """
    global _active_count
    with _lock:
        if _active_count == 0:
            _apply_silent_settings()
        _active_count += 1
    try:
        yield
    finally:
        with _lock:
            _active_count -= 1
            if _active_count == 0:
                _restore_stack.close()


def _apply_silent_settings() -> None:
    _restore_stack.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", module=r"(diffusers|huggingface_hub|peft)\.")
    for library_logging in (diffusers.logging, transformers.logging):
        _restore_stack.callback(library_logging.set_verbosity, library_logging.get_verbosity())
        library_logging.set_verbosity_error()
    if diffusers.logging.is_progress_bar_enabled():
        _restore_stack.callback(diffusers.logging.enable_progress_bar)
        diffusers.logging.disable_progress_bar()
