"""Counts and rate-limits a batch's paid calls, in a file that all workers share."""

import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from redraft.errors import RedraftError
from redraft.files import write_atomically
from redraft.interfaces.batch.owned_files import FileConflictError

LEDGER_FILE = "paid.json"
MIN_FREE_BYTES = 32 * 2**20


class JobSuspendedError(RedraftError):
    """Suspends a job at its last checkpoint. BudgetError would finish it with its best image."""


@dataclass(frozen=True)
class Ledger:
    output_directory: Path
    budget: int | None = None
    rate: float | None = None  # Calls per minute.

    @property
    def paid_call_count(self) -> int:
        return self._read_counters()["paid_calls"]

    def validate_file(self) -> None:
        """Raise FileConflictError if LEDGER_FILE exists and is not a ledger."""
        try:
            is_ledger = set(self._read_counters()) == {"paid_calls", "last_call"}
        except OSError, ValueError, TypeError:
            is_ledger = False
        if not is_ledger:
            raise FileConflictError(self.output_directory / LEDGER_FILE)

    def reserve_call(self) -> float:
        """Reserve a call and return 0, or return the seconds to wait before retrying."""
        if (free_bytes := shutil.disk_usage(self.output_directory).free) < MIN_FREE_BYTES:
            raise JobSuspendedError(
                f"The disk is too full to store a paid response: {self.output_directory} has "
                f"{free_bytes >> 20} MiB free, below {MIN_FREE_BYTES >> 20} MiB. Free some space."
            )
        with FileLock(self.output_directory / f".{LEDGER_FILE}.lock"):
            counters, now = self._read_counters(), time.time()
            if self.budget is not None and counters["paid_calls"] >= self.budget:
                raise JobSuspendedError(
                    f"Paid call limit reached: budget={self.budget}. Increase --budget."
                )
            # Workers' clocks may differ, so a `last_call` far in the future causes no delay.
            if self.rate and (elapsed := abs(now - counters["last_call"])) < 60 / self.rate:
                return 60 / self.rate - elapsed
            counters = {"paid_calls": counters["paid_calls"] + 1, "last_call": now}
            write_atomically(self.output_directory / LEDGER_FILE, json.dumps(counters))
        return 0

    def _read_counters(self) -> dict:
        path = self.output_directory / LEDGER_FILE
        return json.loads(path.read_bytes()) if path.exists() else {"paid_calls": 0, "last_call": 0}
