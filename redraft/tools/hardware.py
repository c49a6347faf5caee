"""The memory of the device and the host, and the reason that an installed GPU is unused."""

import platform
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from redraft.tools.devices import get_total_gigabytes, has_cuda_kernels
from redraft.tools.loading import once
from redraft.tools.memory import MachineMemory
from redraft.tools.meter import announce

CGROUP_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


def get_host_gigabytes() -> float:
    """Return the physical RAM, or a container's limit if that is lower, in GiB."""
    byte_count = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # The file is absent, or holds "max".
        byte_count = min(byte_count, int(CGROUP_MEMORY_LIMIT.read_text()))
    return byte_count / 2**30


def measure_memory(device: torch.device) -> MachineMemory:
    return MachineMemory(get_total_gigabytes(device), get_host_gigabytes(), device.type == "mps")


def describe_device(device: torch.device) -> str:
    """Return one line with `device`, its memory and, for the CPU, why no GPU is used."""
    memory = measure_memory(device)
    host_text = f"{memory.host_gigabytes:.0f} GiB of RAM"
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
        return f"{device} ({name}, {memory.device_gigabytes:.0f} GiB), with {host_text}."
    if device.type == "cpu":
        return f"cpu, with {host_text}. {_explain_unused_gpu()}"
    return f"{device}, which shares {host_text}."


@once
def announce_device(device: torch.device) -> torch.device:
    """Report `device` before the first model is loaded on it, and return it."""
    announce(f"Device: {describe_device(device)}", "config")
    return device


def _explain_unused_gpu() -> str:
    if accelerator := torch.accelerator.current_accelerator(check_available=True):
        if accelerator.type != "cuda" or has_cuda_kernels(accelerator):
            return f"The {accelerator.type} GPU is unused because `device` is cpu."
        capability = ".".join(map(str, torch.cuda.get_device_capability(accelerator)))
        return (
            f"The {torch.cuda.get_device_name(accelerator)} is unused: torch {torch.__version__} "
            f"has no kernels for compute capability {capability}. Install a build for an older "
            "CUDA version from pytorch.org."
        )
    if gpu := _query_nvidia_gpu():
        name, _, driver_version = gpu.rpartition(", ")
        if torch.version.cuda is None:
            return (
                f"The {name} is unused: torch {torch.__version__} was built without CUDA. "
                "Install a CUDA build from pytorch.org."
            )
        return (
            f"The {name} is unused: CUDA {torch.version.cuda}, which torch was built for, finds no "
            f"device with driver {driver_version}. Update the driver or install a torch build for "
            "it, and check CUDA_VISIBLE_DEVICES."
        )
    if platform.system() == "Darwin":
        return "MPS is unavailable: it needs Apple silicon, an arm64 Python and a current macOS."
    return "No GPU was found."


def _query_nvidia_gpu() -> str:
    """Return "NAME, DRIVER_VERSION" for the first GPU that the driver lists, or else ""."""
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        return subprocess.check_output(command, text=True, timeout=10).partition("\n")[0]
    except OSError, subprocess.SubprocessError:
        return ""
