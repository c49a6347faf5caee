"""`bench lmd`, `geneval` and `pairs`: prompt sets, run with any generator and strategy."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

import redraft
from redraft.bench.cache import load_or_compute
from redraft.bench.contact_sheet import draw_comparison
from redraft.bench.datasets.claims import compute_rate
from redraft.bench.datasets.prompt_files import read_cases
from redraft.bench.datasets.published_prompts import (
    CHECKSUMS,
    build_geneval_metadata,
    build_lmd_prompts,
)
from redraft.bench.graders.lmd import LmdScorer, Scorer
from redraft.errors import AccessError, InputError, ModelError
from redraft.files import open_atomically, write_atomically
from redraft.imaging.io import load_image
from redraft.runs.result import Result
from redraft.runs.storage import open_run
from redraft.scene.spec import Spec
from redraft.schema import FrozenModel
from redraft.settings import Settings, load_settings
from redraft.tools.meter import Cost
from redraft.tools.registry import create_backends
from redraft.tools.roles import get_capabilities

ProgressCallback = Callable[[str], None]
VERSIONS = ("first", "final")


class FinishedRun(FrozenModel):
    run: str


class ImageScores(FrozenModel):
    first: bool
    final: bool


def bench_lmd(
    grader_name: Scorer, stride: int, progress: ProgressCallback, **settings: Any
) -> dict[str, float]:
    config, entries = load_settings(**settings), build_lmd_prompts()
    _validate_benchmark("lmd", [entry.prompt for entry in entries], config)
    grader = LmdScorer(grader_name, config.device)
    rows, results = [], []
    for index, _, result in _run_prompts(
        [entry.prompt for entry in entries], 1, stride, config, progress
    ):
        compute_scores = partial(_score_images, grader, result, entries[index].answer)
        key = ["lmd score", grader_name, result.run_dir.name]
        rows.append(
            (entries[index].task, load_or_compute(ImageScores, config, key, compute_scores))
        )
        results.append(result)
    return _summarize_results(results) | {
        f"{version} {task}": compute_rate(
            getattr(row, version) for row_task, row in rows if task in (row_task, "all")
        )
        for version in VERSIONS
        for task in [*dict.fromkeys(task for task, _ in rows), "all"]
    }


def _score_images(grader: LmdScorer, result: Result, answer: Spec) -> ImageScores:
    first, final = (
        grader.is_satisfied(load_image(path).opaque_rgb, answer)
        for path in _get_first_and_final_paths(result)
    )
    return ImageScores(first=first, final=final)


def bench_geneval(
    sample_count: int, stride: int, progress: ProgressCallback, **settings: Any
) -> dict[str, float]:
    """Write first/ and final/ in `out`, each in the layout of the official scorer."""
    config, metadata, results = load_settings(**settings), build_geneval_metadata(), []
    prompts = [row["prompt"] for row in metadata]
    _validate_benchmark("geneval", prompts, config)
    _reserve_output_directory(config, ["geneval"])
    for index, sample, result in _run_prompts(prompts, sample_count, stride, config, progress):
        for version, path in zip(VERSIONS, _get_first_and_final_paths(result), strict=True):
            directory = config.out / version / f"{index:05}"
            (directory / "samples").mkdir(parents=True, exist_ok=True)
            write_atomically(directory / "metadata.jsonl", json.dumps(metadata[index]))
            write_atomically(directory / "samples" / f"{sample:04}.png", path.read_bytes())
        results.append(result)
    return _summarize_results(results)


def bench_pairs(
    path: Path, stride: int, progress: ProgressCallback, **settings: Any
) -> dict[str, float]:
    """Write pairs/ in `out`: for each prompt, the first image beside the final one."""
    config, results = load_settings(**settings), []
    prompts = [case.prompt for case in read_cases(path)[1]]
    _reserve_output_directory(config, ["pairs", prompts])
    (config.out / "pairs").mkdir(exist_ok=True)
    for index, _, result in _run_prompts(prompts, 1, stride, config, progress):
        with open_atomically(config.out / "pairs" / f"{index:05}.png") as stream:
            draw_comparison(result).save(stream, "PNG")
        results.append(result)
    return _summarize_results(results)


def _run_prompts(
    prompts: Sequence[str],
    sample_count: int,
    stride: int,
    settings: Settings,
    progress: ProgressCallback,
) -> Iterator[tuple[int, int, Result]]:
    """Yield (prompt index, sample index, result). Seeds are unique, because LMD repeats prompts."""
    for index, prompt in list(enumerate(prompts))[::stride]:
        for sample in range(sample_count):
            seed = (settings.seed + index + sample * len(prompts)) % 2**32
            seeded_settings = settings.model_copy(update={"seed": seed})
            finished = load_or_compute(
                FinishedRun,
                seeded_settings,
                [prompt],
                partial(_run_prompt, prompt, seeded_settings),
            )
            yield index, sample, open_run(settings.out / finished.run)
        progress(f"{index + 1}/{len(prompts)} {prompt}")


def _run_prompt(prompt: str, settings: Settings) -> FinishedRun:
    result = redraft.generate(prompt, **dict(settings))
    if result.halt and result.halt.reason != "budget":
        # If cached, an outage would be scored as a failure of the strategy.
        error_type = AccessError if result.halt.lasting else ModelError
        raise error_type(f"{result.halt.message} Run the same command again to resume.")
    return FinishedRun(run=result.run_dir.name)


def _get_first_and_final_paths(result: Result) -> tuple[Path, Path]:
    return result.run_dir / result.first.image, result.image


def _validate_benchmark(name: str, prompts: list[str], settings: Settings) -> None:
    if nouns := get_capabilities(create_backends(settings).generator).nouns:
        raise InputError(
            f"The generator supports only nouns={list(nouns)!r:.100}, too few for {name}. "
            "Set `generator` to a general model, or run `redraft bench loop`."
        )
    if sha256("".join(f"{prompt}\n" for prompt in prompts).encode()).hexdigest() != CHECKSUMS[name]:
        raise InputError(
            f"With NumPy {np.__version__}, the rebuilt {name} prompts fail their checksum. "
            "Install NumPy 2.4."
        )


def _reserve_output_directory(settings: Settings, benchmark: list[Any]) -> None:
    """Reject another benchmark's `out`: exported images are named by index, and would collide."""
    path, text = settings.out / "benchmark.json", json.dumps([benchmark, settings.dump_settings()])
    if any(settings.out.glob("*/00000*")) and path.exists() and path.read_text() != text:
        raise InputError(f"out={settings.out} holds another benchmark's images. Set a new `out`.")
    settings.out.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)


def _summarize_results(results: list[Result]) -> dict[str, float]:
    total = sum((result.cost for result in results), Cost())
    fields = ("denoiser_passes", "llm_calls", "image_calls", "seconds")
    return {
        "runs": len(results),
        "met, by the loop's own verdict": compute_rate(
            result.status == "met" for result in results
        ),
        **{
            f"mean {name.replace('_', ' ')}": getattr(total, name) / len(results) for name in fields
        },
    }
