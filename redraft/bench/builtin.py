"""`bench builtin`: runs the loop on a small generator's vocabulary, with no independent grader."""

from collections import Counter
from collections.abc import Callable
from statistics import median
from typing import Any

import redraft
from redraft.bench.contact_sheet import write_contact_sheet
from redraft.bench.datasets.builtin_prompts import HARD_TASK, build_builtin_prompts
from redraft.bench.datasets.claims import compute_rate
from redraft.errors import InputError
from redraft.scene.inflection import add_article
from redraft.scene.layout import DETECTION_THRESHOLD
from redraft.settings import load_settings
from redraft.tools.registry import create_backends
from redraft.tools.roles import Drawing, get_capabilities


def bench_builtin(
    prompt_count: int, sample_count: int, progress: Callable[[str], None], **settings: Any
) -> dict[str, float]:
    """Return the metrics, and write sheet.png in `out`. `seed` also selects the prompts."""
    config = load_settings(**settings)
    backends, metrics = create_backends(config), dict[str, float]()
    if not (nouns := get_capabilities(backends.generator).nouns):
        raise InputError(
            f"generator={backends.get_name('generator')!r:.80} declares no `nouns`. "
            "This benchmark needs a generator that lists its nouns, such as builtin."
        )

    detector = backends.detector
    for noun in nouns if sample_count else []:
        progress(f"Generating {sample_count} samples of {add_article(noun)}")
        requests = [
            Drawing(add_article(noun), config.seed + index) for index in range(sample_count)
        ]
        images = map(backends.generator.generate, requests)
        metrics[f"{noun} detected"] = compute_rate(
            any(
                detection.noun == noun and detection.score >= DETECTION_THRESHOLD
                for detection in detector.detect(image, [noun])
            )
            for image in images
        )

    results = []
    single_kind_prompts = [
        entry.prompt
        for entry in build_builtin_prompts(2 * prompt_count, config.seed)
        if entry.task != HARD_TASK
    ]
    for index, prompt in enumerate(single_kind_prompts):
        settings["seed"] = config.seed + index
        results.append(redraft.generate(prompt, **settings))
        progress(f"{index + 1}/{prompt_count} {prompt}: {results[-1].status}")
    if not results:
        return metrics
    write_contact_sheet(results, config.out / "sheet.png")
    costs, repaired = (
        [result.cost for result in results],
        [result for result in results if result.rounds],
    )
    return metrics | {
        "met at the first image": compute_rate(result.first.status == "met" for result in results),
        "met at the end": compute_rate(result.status == "met" for result in results),
        **Counter(
            f"{candidate.action} rounds" for result in results for candidate in result.rounds
        ),
        **Counter(f"stopped by {result.stop_reason}" for result in results),
        "denoiser passes in repairs": sum(
            candidate.cost.denoiser_passes for result in results for candidate in result.rounds
        ),
        "median seconds": median(cost.seconds for cost in costs),
        "median seconds with a repair": median([result.cost.seconds for result in repaired] or [0]),
        "fraction of time in models": sum(cost.model_seconds for cost in costs)
        / sum(cost.seconds for cost in costs),
    }
