import re
from types import SimpleNamespace

import pytest
import torch

from redraft.errors import InputError
from redraft.tools import devices, hardware

CPU, CUDA, MPS = map(torch.device, ("cpu", "cuda", "mps"))


@pytest.fixture
def set_accelerator(monkeypatch):
    """A function that mocks the machine's accelerator. None means a CPU only."""

    def patch_accelerator(accelerator, count=1, capability=(8, 6)):
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: accelerator)
        monkeypatch.setattr(torch.accelerator, "device_count", lambda: count if accelerator else 0)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_120", "compute_120"])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Example GPU")
        devices.select_device.cache_clear()

    yield patch_accelerator
    devices.select_device.cache_clear()


@pytest.mark.parametrize(
    ("accelerator", "requested", "expected"),
    [
        (None, None, "cpu"),
        (MPS, None, "mps"),
        (CUDA, None, "cuda"),
        (CUDA, "cpu", "cpu"),
        (CUDA, "cuda:1", "cuda:1"),
    ],
)
def test_select_device_defaults_to_the_accelerator(
    set_accelerator, accelerator, requested, expected
):
    set_accelerator(accelerator, count=2)
    assert str(devices.select_device(requested)) == expected


@pytest.mark.parametrize(
    ("accelerator", "requested"), [(None, "cuda"), (CUDA, "mps"), (CUDA, "cuda:1")]
)
def test_select_device_raises_when_the_device_is_missing(set_accelerator, accelerator, requested):
    set_accelerator(accelerator)
    with pytest.raises(InputError, match=f"no {requested} device"):
        devices.select_device(requested)


@pytest.mark.parametrize(
    ("device", "has_bfloat16", "dtype"),
    [
        (CUDA, True, torch.bfloat16),
        (CUDA, False, torch.float16),
        (MPS, False, torch.bfloat16),
        (CPU, True, torch.bfloat16),
        (CPU, False, torch.float32),
    ],
)
def test_select_dtype_matches_hardware_support(monkeypatch, device, has_bfloat16, dtype):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
    assert devices.select_dtype(device) == dtype


@pytest.mark.parametrize(("memory_fraction", "expected_cuda_gigabytes"), [(1, 5), (0.5, 1)])
def test_get_free_gigabytes_excludes_allocated_memory(
    monkeypatch, memory_fraction, expected_cuda_gigabytes
):
    properties = SimpleNamespace(total_memory=16 * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: properties)
    monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda _: memory_fraction)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (4 * 2**30, 16 * 2**30))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 8 * 2**30)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 7 * 2**30)
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 11 * 2**30)
    monkeypatch.setattr(torch.mps, "current_allocated_memory", lambda: 4 * 2**30)
    free_gigabytes = [devices.get_free_gigabytes(device) for device in (CUDA, MPS, CPU)]
    assert free_gigabytes == [expected_cuda_gigabytes, 7, 0]


def test_select_device_returns_the_cpu_when_the_gpu_has_no_kernels(set_accelerator):
    set_accelerator(CUDA, capability=(6, 1))
    assert devices.select_device() == CPU
    assert "no kernels for compute capability 6.1" in hardware.describe_device(CPU)
    with pytest.raises(InputError, match="no kernels for the cuda device"):
        devices.select_device("cuda")


@pytest.mark.parametrize(
    ("accelerator", "listed_gpu", "cuda_version", "system", "expected_reason"),
    [
        (CUDA, "", "13.2", "Linux", "because `device` is cpu"),
        (None, "RTX 3060, 550.1", "13.2", "Linux", "RTX 3060 is unused: CUDA 13.2.*driver 550.1"),
        (None, "RTX 3060, 590.1", None, "Windows", "built without CUDA"),
        (None, "", None, "Darwin", "MPS is unavailable"),
        (None, "", "13.2", "Linux", "No GPU was found"),
    ],
)
def test_describe_device_explains_an_unused_gpu(
    set_accelerator, monkeypatch, accelerator, listed_gpu, cuda_version, system, expected_reason
):
    set_accelerator(accelerator)
    monkeypatch.setattr(hardware.subprocess, "check_output", lambda *_, **__: f"{listed_gpu}\n")
    monkeypatch.setattr(torch.version, "cuda", cuda_version)
    monkeypatch.setattr(hardware.platform, "system", lambda: system)
    assert re.search(expected_reason, hardware.describe_device(CPU))


def test_describe_device_names_the_device_of_this_machine():
    device = devices.select_device()
    assert re.match(rf"{device}\b.*\d GiB of RAM", hardware.describe_device(device))


def test_get_host_gigabytes_respects_a_container_limit(monkeypatch, tmp_path):
    monkeypatch.setattr(hardware, "CGROUP_MEMORY_LIMIT", limit_file := tmp_path / "memory.max")
    limit_file.write_text(f"{2**29}\n")
    assert hardware.get_host_gigabytes() == 0.5
    limit_file.write_text("max\n")
    assert hardware.get_host_gigabytes() > 0.5
