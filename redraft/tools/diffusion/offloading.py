"""Selects no offload, model CPU offload or sequential CPU offload from the free memory."""

from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import torch

from redraft.tools.devices import get_free_gigabytes
from redraft.tools.hardware import get_host_gigabytes
from redraft.tools.memory import ACTIVATION_GIGABYTES, HOST_RESERVE_GIGABYTES
from redraft.tools.meter import announce
from redraft.tools.residency import evict_models, get_weight_gigabytes, list_placed_models

type OffloadMode = Literal["none", "model", "sequential"]

# A large pipeline avoids offload only if it leaves this much for the other roles' models.
OTHER_MODELS_GIGABYTES = 11.0


class OffloadManager:
    def __init__(self, pipeline: Any, device: torch.device) -> None:
        self._pipeline, self._device = pipeline, device
        self._component_gigabytes = [
            get_weight_gigabytes(component)
            for component in pipeline.components.values()
            if isinstance(component, torch.nn.Module)
        ]
        self._offload_mode: OffloadMode = "none"
        if device.type != "cuda" and not self._fits_host():
            announce("Low memory: the generator's weights exceed the free RAM, so it may swap")
        # The CPU and MPS share the host's memory, so offload would free none.
        if device.type != "cuda" or self._should_stay_on_device():
            pipeline.to(device)
        else:
            self._set_offload_mode("model")

    def _should_stay_on_device(self) -> bool:
        pipeline_gigabytes = sum(self._component_gigabytes)
        available_gigabytes = self._get_available_gigabytes()
        if not self._fits_host():
            return pipeline_gigabytes <= available_gigabytes
        placed_gigabytes = sum(map(get_weight_gigabytes, list_placed_models(self._device)))
        reserved_gigabytes = max(OTHER_MODELS_GIGABYTES - placed_gigabytes, 0)
        return pipeline_gigabytes <= max(
            available_gigabytes - reserved_gigabytes, available_gigabytes / 2
        )

    @contextmanager
    def reserve_memory(self) -> Generator[None]:
        """Free enough device memory for one inference: other models may have loaded since the last.

        They are evicted first. Sequential offload is used only while that is not enough.
        """
        with ExitStack() as stack:
            if self._offload_mode != "none":
                if not self._fits_largest_component():
                    stack.enter_context(evict_models(self._device, self._fits_largest_component))
                self._set_offload_mode("model" if self._fits_largest_component() else "sequential")
            try:
                yield
            finally:
                # The components must leave the device before the evicted models return.
                self._pipeline.maybe_free_model_hooks()

    def _set_offload_mode(self, offload_mode: OffloadMode) -> None:
        if offload_mode == self._offload_mode:
            return
        if offload_mode == "model":
            announce(f"Using model CPU offload: one component at a time is on {self._device}")
            self._pipeline.enable_model_cpu_offload(device=self._device)
        else:
            announce(f"Low memory on {self._device}: using sequential CPU offload, which is slow")
            self._pipeline.enable_sequential_cpu_offload(device=self._device)
        self._offload_mode = offload_mode

    def _fits_host(self) -> bool:
        pipeline_gigabytes = sum(self._component_gigabytes)
        return pipeline_gigabytes <= max(get_host_gigabytes() - HOST_RESERVE_GIGABYTES, 1)

    def _fits_largest_component(self) -> bool:
        return max(self._component_gigabytes) <= self._get_available_gigabytes()

    def _get_available_gigabytes(self) -> float:
        return get_free_gigabytes(self._device) - ACTIVATION_GIGABYTES
