"""The process-wide model cache, with progress events and error messages for model loading."""

import ctypes
import gc
import platform
import sys
from collections.abc import Callable, Generator, Hashable
from contextlib import contextmanager, nullcontext
from functools import wraps
from threading import RLock
from typing import Any

from redraft.errors import AccessError
from redraft.tools.activity import track_activity
from redraft.tools.hub_files import get_download_gigabytes, is_cached_locally, limit_hub_timeouts
from redraft.tools.memory import translate_memory_errors
from redraft.tools.meter import announce

# One lock for all loaders: transformers and diffusers change process-wide state while they load.
_loading_lock = RLock()
_model_cache: dict[tuple[Callable[..., object], Hashable], Any] = {}


def once[**P, T](loader: Callable[P, T]) -> Callable[P, T]:
    """Cache `loader` by its positional arguments, until `unload_models()`.

    Concurrent callers load only one copy. Keyword arguments are not part of the key, so they
    may affect only messages.
    """

    @wraps(loader)
    def load_once(*args: P.args, **kwargs: P.kwargs) -> T:
        key = (load_once, args)
        if (model := _model_cache.get(key)) is None:
            with track_activity(), _loading_lock:
                if key not in _model_cache:
                    _model_cache[key] = loader(*args, **kwargs)
                model = _model_cache[key]
        return model

    return load_once


def is_loaded(loader: Callable[..., object], *args: Hashable) -> bool:
    """Return whether the `once` function `loader` has a cached result for `args`."""
    return (loader, args) in _model_cache


def has_loaded_models() -> bool:
    return bool(_model_cache)


def unload_models() -> None:
    """Empty the model cache and release accelerator memory. Models load again on their next use."""
    with _loading_lock:
        _model_cache.clear()
    gc.collect()
    if platform.libc_ver()[0] == "glibc":  # It keeps freed blocks of the heap until trimmed.
        ctypes.CDLL(None).malloc_trim(0)
    if (torch := sys.modules.get("torch")) and torch.accelerator.is_available():
        torch.get_device_module().empty_cache()


@contextmanager
def report_model_loading(role: str, name: str) -> Generator[None]:
    """Report progress for the block that loads `name`, and translate its failures."""
    if is_cached_locally(name):
        announce(f"Loading the {role}, {name}", "load")
    else:
        limit_hub_timeouts()
        gigabytes = get_download_gigabytes(name)
        announce(
            f"Downloading the {role}, {name}" + (f" ({gigabytes:.1f} GB)" if gigabytes else ""),
            "download",
        )
    try:
        with translate_memory_errors():
            yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise AccessError(
            f"Cannot load the {role} {name}: {cause}\nCheck the name and your connection, run "
            f"`hf auth login` if the model is gated, or set `{role}` to a local directory."
        ) from error


@contextmanager
def report_pretrained_loading(role: str, name: str) -> Generator[None]:
    """`report_model_loading` for `from_pretrained` calls, whose logs and bars it hides."""
    from huggingface_hub.utils import disable_progress_bars

    limit_hub_timeouts()
    silence_transformers()
    hides_progress = is_cached_locally(name)
    with (
        report_model_loading(role, name),
        disable_progress_bars() if hides_progress else nullcontext(),
    ):
        yield


def silence_transformers() -> None:
    import transformers

    transformers.logging.set_verbosity_error()
    # `transformers.logging.disable_progress_bar` would also hide the hub's download progress.
    transformers.logging.set_tqdm_hook(
        lambda create_bar, args, kwargs: create_bar(*args, **kwargs | {"disable": True})
    )
