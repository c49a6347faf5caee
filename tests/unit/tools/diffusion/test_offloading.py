from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import accelerate
import pytest
import torch

from redraft.tools import residency
from redraft.tools.devices import select_device
from redraft.tools.diffusion import offloading
from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.diffusion.instruction_editor import DiffusionInstructionEditor
from redraft.tools.roles import EditRequest
from tests.support import tiny_pipelines as tiny

CPU, CUDA, MPS = map(torch.device, ("cpu", "cuda", "mps"))
MODEL_OFFLOAD, SEQUENTIAL_OFFLOAD = "enable_model_cpu_offload", "enable_sequential_cpu_offload"


class FakeModel(torch.nn.Module):
    """Has the size of real weights, and only records its device."""

    def __init__(self, gigabytes):
        super().__init__()
        self.gigabytes, self.device = gigabytes, CPU
        self.weight = torch.nn.Parameter(torch.empty(int(gigabytes * 2**28), device="meta"))

    def to(self, device):
        self.device = torch.device(device)
        return self


@pytest.fixture
def machine(monkeypatch):
    """Simulated memory sizes in GiB, which placed models consume."""
    machine = SimpleNamespace(device_gigabytes=11.5, host_gigabytes=32)

    def get_free_gigabytes(device):
        models = residency.list_placed_models(device)
        used_gigabytes = sum(model.gigabytes for model in models if model.device == device)
        return machine.device_gigabytes - used_gigabytes

    monkeypatch.setattr(residency, "_devices_by_model", {})
    monkeypatch.setattr(offloading, "get_free_gigabytes", get_free_gigabytes)
    monkeypatch.setattr(offloading, "get_host_gigabytes", lambda: machine.host_gigabytes)
    return machine


@pytest.fixture
def pipeline():
    return Mock(components={"text_encoder": FakeModel(7.5), "transformer": FakeModel(7.4)})


def list_placement_calls(pipeline):
    return [call[0] for call in pipeline.method_calls if call[0] != "maybe_free_model_hooks"]


@pytest.mark.parametrize(
    ("device", "device_gigabytes", "host_gigabytes", "expected_calls"),
    [
        (CUDA, 31, 32, ["to"]),
        (CUDA, 23, 32, [MODEL_OFFLOAD]),
        (CUDA, 23, 16, ["to"]),
        (CUDA, 7.5, 32, [MODEL_OFFLOAD, SEQUENTIAL_OFFLOAD]),
        (MPS, 10.7, 16, ["to"]),
    ],
)
def test_reserve_memory_selects_the_offload_mode(
    machine, pipeline, device, device_gigabytes, host_gigabytes, expected_calls
):
    machine.device_gigabytes, machine.host_gigabytes = device_gigabytes, host_gigabytes
    with offloading.OffloadManager(pipeline, device).reserve_memory():
        assert list_placement_calls(pipeline) == expected_calls


@pytest.mark.parametrize(("device_gigabytes", "expected_count"), [(11.5, 2), (14.5, 1), (23, 0)])
def test_reserve_memory_evicts_the_largest_models_instead_of_sequential_offload(
    machine, pipeline, device_gigabytes, expected_count
):
    machine.device_gigabytes = device_gigabytes
    manager = offloading.OffloadManager(pipeline, CUDA)
    models = [residency.place_model(FakeModel(size), CUDA) for size in (4.1, 1.4, 0.6, 0.4)]
    with pytest.raises(KeyboardInterrupt), manager.reserve_memory():
        assert [model for model in models if model.device == CPU] == models[:expected_count]
        raise KeyboardInterrupt
    assert {model.device for model in models} == {CUDA}
    assert list_placement_calls(pipeline) == [MODEL_OFFLOAD]


def test_evict_models_waits_for_pinned_models(machine):
    model = residency.place_model(FakeModel(1), CUDA)

    def get_evicted_device():
        with residency.evict_models(CUDA, lambda: False):
            return model.device

    with ThreadPoolExecutor(1) as executor:
        with residency.pin_models():
            future = executor.submit(get_evicted_device)
            with pytest.raises(TimeoutError):
                future.result(0.05)
            assert model.device == CUDA
        assert future.result(30) == CPU


def test_reserve_memory_keeps_outputs_when_the_offload_mode_changes(machine, tmp_path, monkeypatch):
    """Runs the real offload hooks on this machine's device."""
    # diffusers appends an index, and accelerate's hooks fail on "cpu:0".
    cpu_offload = accelerate.cpu_offload
    monkeypatch.setattr(
        accelerate,
        "cpu_offload",
        lambda model, _, **options: cpu_offload(model, select_device(), **options),
    )
    generator = DiffusionGenerator(tiny.save_model(tiny.create_klein, tmp_path, steps=1))
    request = EditRequest(tiny.create_patch().image, "add a cat", 0)
    edit_image = partial(DiffusionInstructionEditor(generator).edit_image, request)
    expected_image, manager = edit_image(), generator.model._offload_manager
    manager._set_offload_mode("model")
    for machine.device_gigabytes, expected_mode in [
        (11, "model"),
        (0, "sequential"),
        (11, "model"),
    ]:
        assert edit_image() == expected_image
        assert manager._offload_mode == expected_mode
