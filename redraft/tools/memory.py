"""Memory budgets and the definition of an out-of-memory failure. Importing this loads no torch."""

import re
from collections.abc import Generator
from contextlib import contextmanager
from typing import NamedTuple

from redraft.errors import OutOfMemoryError

ACTIVATION_GIGABYTES = 2.5
HOST_RESERVE_GIGABYTES = 4.0  # For the operating system, this process and other programs.
# torch has a class for CUDA's allocator only. The CPU, MPS, cuBLAS and cuDNN raise RuntimeError.
ALLOCATION_FAILURE = re.compile(
    r"OutOfMemory|(out of|allocate|enough) memory|ALLOC(ATION)?_FAILED|bad_alloc"
    r"|Invalid buffer size",
    re.IGNORECASE,
)


class MachineMemory(NamedTuple):
    """Total sizes, in GiB."""

    device_gigabytes: float  # 0 without an accelerator.
    host_gigabytes: float
    is_unified: bool = False  # Whether the accelerator allocates from the host's memory.

    def can_hold_weights(self, total_gigabytes: float, largest_gigabytes: float) -> bool:
        """Return whether models fit on the accelerator without swapping or sequential offload.

        `largest_gigabytes` is the most that has to be on the device at one time.
        """
        host_gigabytes = self.host_gigabytes - HOST_RESERVE_GIGABYTES
        if self.is_unified:
            return total_gigabytes + ACTIVATION_GIGABYTES <= host_gigabytes
        device_gigabytes = self.device_gigabytes - ACTIVATION_GIGABYTES
        return total_gigabytes <= device_gigabytes or (
            largest_gigabytes <= device_gigabytes and total_gigabytes <= host_gigabytes
        )


@contextmanager
def translate_memory_errors() -> Generator[None]:
    """Raise OutOfMemoryError in place of any library's allocation failure."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        description = f"{type(error).__name__}: {error}"
        if not (isinstance(error, MemoryError) or ALLOCATION_FAILURE.search(description)):
            raise
        raise OutOfMemoryError(
            "Memory ran out. Close other programs, lower `size`, choose smaller models, "
            "or set `device` to cpu."
        ) from error
