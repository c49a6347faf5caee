"""Moves the verifiers' weights to host memory while a diffusion model needs the accelerator.

Importing this loads no torch.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from threading import Condition
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    import torch

_devices_by_model: WeakKeyDictionary[Any, torch.device] = WeakKeyDictionary()
# A readers-writer lock. Its owner is the evicting thread, and `_pin_count` counts the readers.
_condition = Condition()
_pin_count = 0


def place_model(model: Any, device: torch.device) -> Any:
    """Return `model` on `device` in evaluation mode, registered for `evict_models`."""
    with _condition:
        _devices_by_model[model] = device
        return model.to(device).eval()


def get_weight_gigabytes(model: Any) -> float:
    return sum(weight.nbytes for weight in model.parameters()) / 2**30


def list_placed_models(device: torch.device) -> list[Any]:
    """Return the models that `place_model` put on `device`, largest first."""
    with _condition:
        models = [model for model, placed in _devices_by_model.items() if placed == device]
    return sorted(models, key=get_weight_gigabytes, reverse=True)


@contextmanager
def pin_models() -> Generator[None]:
    """Keep every placed model on its device during the block. Blocks may nest and overlap."""
    global _pin_count
    with _condition:
        _pin_count += 1
    try:
        yield
    finally:
        with _condition:
            _pin_count -= 1
            _condition.notify_all()


@contextmanager
def evict_models(device: torch.device, has_enough_memory: Callable[[], bool]) -> Generator[None]:
    """Move placed models from `device` to the host until `has_enough_memory`, and restore them.

    It waits for all `pin_models` blocks to end, and delays new ones until its own block ends.
    """
    evicted_models = []
    with _condition:
        _condition.wait_for(lambda: _pin_count == 0)
        try:
            for model in list_placed_models(device):
                if has_enough_memory():
                    break
                evicted_models.append(model)
                model.to("cpu")
            yield
        finally:
            for model in evicted_models:
                model.to(device)
