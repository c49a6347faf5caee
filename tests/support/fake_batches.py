"""Fake backends for batches. They are picklable, and their output depends only on their input."""

import json
import os
import random
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from redraft.tools.memory import translate_memory_errors
from redraft.tools.meter import pay
from redraft.tools.roles import Capabilities
from tests.support.fake_backends import create_fake_settings
from tests.support.synthetic_images import draw_scene


@dataclass
class PaidGenerator:
    """Generates two or three apples at seeded positions, and logs each call to `log_path`."""

    log_path: Path
    capabilities = Capabilities(photographic=False, paid=True)

    def generate(self, drawing):
        pay()
        with self.log_path.open("a") as file:
            print(drawing.seed, drawing.prompt, file=file)
        rng = random.Random(drawing.seed)
        columns = range(rng.choice([2, 3]))
        return draw_scene(
            *[("apple", "red", 40 + 84 * index, rng.randint(40, 200)) for index in columns]
        )


@dataclass
class FaultInjectingGenerator(PaidGenerator):
    """While `flag_path` exists, `seed` triggers `fault`: an exception, a function or a signal."""

    flag_path: Path
    seed: int
    fault: Exception | Callable[[], None] | signal.Signals

    def generate(self, drawing):
        image = super().generate(drawing)
        if drawing.seed == self.seed and self.flag_path.exists():
            if isinstance(self.fault, Exception):
                raise self.fault
            if callable(self.fault):
                self.fault()
            else:
                os.kill(os.getpid(), self.fault)
        return image


def raise_out_of_memory():
    """Fail as the diffusion backend does, which translates PyTorch's allocation error."""
    import torch  # Imported lazily, so that worker processes start quickly.

    with translate_memory_errors():
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def create_batch_settings(output_directory, **overrides):
    generator = PaidGenerator(output_directory.with_suffix(".log"))
    return create_fake_settings(output_directory, generator=generator) | overrides


def create_faulty_settings(output_directory, seed, fault, **overrides):
    flag_path = output_directory.with_suffix(".armed")
    generator = FaultInjectingGenerator(
        output_directory.with_suffix(".log"), flag_path, seed, fault
    )
    flag_path.touch()
    return create_batch_settings(output_directory, generator=generator, **overrides)


def disable_fault(output_directory):
    output_directory.with_suffix(".armed").unlink()


def read_call_log(output_directory):
    log_path = output_directory.with_suffix(".log")
    return log_path.read_text().splitlines() if log_path.exists() else []


def write_seeded_rows(directory, row_count):
    path = directory / "rows.csv"
    path.write_text(
        "prompt,seed\n" + "".join(f"two red apples,{seed}\n" for seed in range(1, row_count + 1))
    )
    return path


def read_result_rows(output_directory):
    return [
        json.loads(row) for row in (output_directory / "results.jsonl").read_bytes().splitlines()
    ]


def read_result_images(output_directory):
    """Return the values that are equal in two batches with the same results."""
    return [
        (
            row["line"],
            row["status"],
            row["edits"],
            (output_directory / row["image"]).read_bytes(),
        )
        for row in read_result_rows(output_directory)
    ]


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
