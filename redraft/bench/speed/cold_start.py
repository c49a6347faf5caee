"""Times commands in new processes, and `check` against a bare transformers script."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from redraft.bench.datasets.sample_images import create_sample_image
from redraft.bench.timing import Table
from redraft.errors import InputError
from redraft.settings import Settings
from redraft.tools.registry import create_backends

REPEAT_COUNT = 3
CHECK_PROMPT = "a dog"
BARE_SCRIPT = Path(__file__).with_name("bare_detector.py")


def build_command(settings: Settings, *arguments: str | Path) -> list[str | Path]:
    """Return a command line with the output directory, preset and device of `settings`."""
    options = settings.model_dump(include={"out", "preset", "device"}, exclude_none=True)
    flags = [f"--{name}={value}" for name, value in options.items()]
    return [sys.executable, "-m", "redraft", *arguments, *flags]


def run_command(command: list[str | Path], max_exit_code: int = 1) -> str:
    """Return the output of `command`. redraft exits with 1 for an unmet prompt."""
    process = subprocess.run(command, capture_output=True, text=True)
    if not 0 <= process.returncode <= max_exit_code:
        raise InputError(f"`{' '.join(map(str, command))}` failed: {process.stderr.strip()}")
    return process.stdout


def time_cold_start(settings: Settings) -> Table:
    """Return median times. `check` and the script alternate in running first."""
    image = create_sample_image(settings.out, "small")
    detector_name = create_backends(settings).get_name("detector")
    commands: dict[str, list[str | Path]] = {
        "--help": [sys.executable, "-m", "redraft", "--help"],
        "parse": build_command(settings, "parse", CHECK_PROMPT),
        "generate": build_command(settings, "generate", "two apples"),
        "check": build_command(settings, "check", image, CHECK_PROMPT),
        "bare script": [sys.executable, "-P", BARE_SCRIPT, detector_name, image, CHECK_PROMPT],
    }
    timings: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    names = list(commands)
    for _ in range(REPEAT_COUNT):
        for name in names:
            start_time, start_cpu_time = time.monotonic(), _get_child_cpu_time()
            run_command(commands[name], max_exit_code=int(name != "bare script"))
            cpu_seconds = _get_child_cpu_time() - start_cpu_time
            timings[name].append((time.monotonic() - start_time, cpu_seconds))
        names.reverse()
    medians = {name: [*map(median, zip(*rows, strict=True))] for name, rows in timings.items()}
    medians["check / bare script"] = [
        check / max(bare, 1e-9)  # Windows reports no CPU time for child processes.
        for check, bare in zip(medians["check"], medians["bare script"], strict=True)
    ]
    return {
        name: {"elapsed": round(seconds, 2), "CPU": round(cpu_seconds, 2)}
        for name, (seconds, cpu_seconds) in medians.items()
    }


def _get_child_cpu_time() -> float:
    times = os.times()
    return times.children_user + times.children_system
