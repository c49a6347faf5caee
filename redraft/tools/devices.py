"""Device, dtype and memory queries."""

import re
from functools import cache

import torch

from redraft.errors import InputError


@cache
def select_device(name: str | None = None) -> torch.device:
    cpu = torch.device("cpu")
    accelerator = torch.accelerator.current_accelerator(check_available=True) or cpu
    is_usable = accelerator.type != "cuda" or has_cuda_kernels(accelerator)
    default_device = accelerator if is_usable else cpu
    device = torch.device(name) if name else default_device
    has_valid_index = (device.index or 0) < torch.accelerator.device_count()
    is_available = device.type == accelerator.type and has_valid_index
    if device.type != "cpu" and not is_available:
        raise InputError(
            f"There is no {name} device here. Leave `device` out to use {default_device}, or run "
            "`redraft doctor --dry-run` for the cause."
        )
    if device.type == "cuda" and not has_cuda_kernels(device):
        raise InputError(
            f"torch {torch.__version__} has no kernels for the {name} device. Install a build for "
            "an older CUDA version from pytorch.org, or set `device` to cpu."
        )
    return device


def has_cuda_kernels(device: torch.device) -> bool:
    """Return whether `device` is as new as the oldest architecture that torch was compiled for."""
    architectures = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    if not architectures:  # A ROCm build names them differently.
        return True
    major, minor = torch.cuda.get_device_capability(device)
    return 10 * major + minor >= min(map(int, architectures))


def select_dtype(device: torch.device) -> torch.dtype:
    """Select half precision only where the hardware supports it: emulation is slower."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bfloat16 else torch.float16
    if device.type == "mps" or torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


def create_autocast(device: torch.device) -> torch.autocast:
    """Create an autocast context for a model that keeps float32 weights for precise boxes."""
    dtype = select_dtype(device)
    enabled = dtype != torch.float32
    return torch.autocast(device.type, dtype if enabled else None, enabled=enabled)


def get_total_gigabytes(device: torch.device) -> float:
    """Return the accelerator memory available to models, in GiB. 0 for the CPU."""
    if device.type == "cuda":
        fraction = torch.cuda.get_per_process_memory_fraction(device.index)
        return fraction * torch.cuda.get_device_properties(device).total_memory / 2**30
    if device.type == "mps":
        return torch.mps.recommended_max_memory() / 2**30
    return 0.0


def get_free_gigabytes(device: torch.device) -> float:
    """Return the part of `get_total_gigabytes` that is not allocated, in GiB."""
    if device.type == "cuda":
        usable_bytes = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
        usable_gigabytes = min(usable_bytes / 2**30, get_total_gigabytes(device))
        return usable_gigabytes - torch.cuda.memory_allocated(device) / 2**30
    if device.type == "mps":
        return get_total_gigabytes(device) - torch.mps.current_allocated_memory() / 2**30
    return 0.0
