"""`bench loop`: compares the strategies on the builtin model, from the same first images."""

import json
from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

import redraft
from redraft.bench import loop_statistics
from redraft.bench.builtin_vocabulary import NOUNS
from redraft.bench.cache import load_or_compute
from redraft.bench.contact_sheet import write_contact_sheet
from redraft.bench.datasets.builtin_prompts import build_builtin_prompts
from redraft.bench.datasets.published_prompts import BenchPrompt
from redraft.bench.graders.sprite_detector import SpriteDetector
from redraft.bench.graders.sprites import find_failed_kinds
from redraft.bench.loop_statistics import NO_REPAIR, Tables
from redraft.bench.timing import preload_models
from redraft.bench.trial import Trial, grade_run
from redraft.errors import InputError
from redraft.files import write_atomically
from redraft.runs.storage import open_run
from redraft.scene.prompt_rewriting import list_negative_terms
from redraft.settings import MAX_ROUNDS, Settings, load_settings
from redraft.strategies import STRATEGIES
from redraft.tools.registry import create_backends
from redraft.tools.roles import get_capabilities

MIN_PLOTTED_ROUNDS = 4
MAX_SHEET_RUNS = 60


def bench_loop(
    prompt_count: int, strategies: Sequence[str], progress: Callable[[str], None], **settings: Any
) -> Tables:
    """Return the tables for `rounds`. Write loop.json, loop.png and contact sheets in `out`."""
    config = load_settings(**settings)
    if unknown := set(strategies) - set(STRATEGIES):
        raise InputError(
            f"Unknown strategy in `compare`: {', '.join(unknown)}. Use: {', '.join(STRATEGIES)}."
        )
    backends = create_backends(config)
    if set(get_capabilities(backends.generator).nouns or []) != set(NOUNS):
        raise InputError(
            f"The grader supports only the builtin model's images, but generator="
            f"{backends.get_name('generator')!r:.80}. Use --preset light."
        )
    preload_models(config)

    prompts, sprite_detector = (
        build_builtin_prompts(prompt_count, config.seed),
        SpriteDetector.from_pretrained(),
    )
    max_rounds = max(config.rounds, MIN_PLOTTED_ROUNDS)
    compared_strategies = [
        NO_REPAIR,
        *(strategy for strategy in STRATEGIES if strategy in strategies),
    ]
    trials: dict[str, list[Trial]] = {strategy: [] for strategy in compared_strategies}
    for index, entry in enumerate(prompts):
        seeded_config = config.model_copy(update={"seed": (config.seed + index) % 2**32})
        for strategy in compared_strategies:
            round_limits = list(range(1 if strategy == NO_REPAIR else max_rounds + 1))
            if strategy == "resample" and "auto" in trials:
                round_limits = compute_matching_rounds(trials["auto"][-1])
            trial = _run_trial(entry, strategy, round_limits[-1], seeded_config, sprite_detector)
            trials[strategy].append(
                trial.replace_fields(outcomes=[trial.outcomes[limit] for limit in round_limits])
            )
        progress(f"{index + 1}/{prompt_count} {entry.prompt}")

    tables = loop_statistics.build_tables(trials, [entry.task for entry in prompts], config.rounds)
    write_atomically(config.out / "loop.json", json.dumps(tables, indent=1))
    loop_statistics.plot_accuracy(trials, config.out / "loop.png")
    for strategy in compared_strategies[1:]:
        if runs := [
            open_run(config.out / trial.run) for trial in trials[strategy] if trial.attempts
        ][:MAX_SHEET_RUNS]:
            write_contact_sheet(runs, config.out / f"sheet-{strategy}.png")
    return tables


def compute_matching_rounds(auto_trial: Trial) -> list[int]:
    """Return, per round limit, the rounds at which `resample` has at least the passes of `auto`."""
    passes_per_image = auto_trial.first_cost.denoiser_passes or 1
    return [
        min(max(rounds, ceil(outcome.repair_cost.denoiser_passes / passes_per_image)), MAX_ROUNDS)
        for rounds, outcome in enumerate(auto_trial.outcomes)
    ]


def _run_trial(
    entry: BenchPrompt,
    strategy: str,
    rounds: int,
    settings: Settings,
    sprite_detector: SpriteDetector,
) -> Trial:
    overrides: dict[str, Any] = {
        "rounds": rounds,
        "strategy": "auto" if strategy == NO_REPAIR else strategy,
    }
    if not STRATEGIES[overrides["strategy"]].negates_absences:
        # `auto` generates its first image with this negative prompt, and all must share that image.
        negative_terms = list_negative_terms(redraft.parse(entry.prompt, **dict(settings)))
        overrides["negative_prompt"] = ", ".join(
            filter(None, [settings.negative_prompt, *negative_terms])
        )
    settings = settings.model_copy(update=overrides)

    def run_and_grade() -> Trial:
        result = redraft.generate(entry.prompt, **dict(settings))
        return grade_run(
            result, lambda image: find_failed_kinds(sprite_detector.detect(image), entry.answer)
        )

    return load_or_compute(Trial, settings, ["loop", entry.prompt], run_and_grade)
