"""The tables and plot that compare strategies, from their trials on the same prompts."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from scipy.stats import binomtest

from redraft.bench.datasets.builtin_prompts import HARD_TASK, KINDS
from redraft.bench.datasets.claims import compute_rate
from redraft.bench.trial import Trial, TrialOutcome
from redraft.schema import FrozenModel
from redraft.tools.meter import Cost

NO_REPAIR = "none"
Trials = dict[str, list[Trial]]
Tables = dict[str, dict[str, dict[str, object]]]  # Keyed by title, row and column.


class Rate(FrozenModel):
    """A proportion with its 95% Wilson interval."""

    success_count: int
    trial_count: int
    low: float = 0
    high: float = 1

    @classmethod
    def from_flags(cls, flags: Iterable[bool]) -> Rate:
        values = list(flags)
        if not values:
            return cls(success_count=0, trial_count=0)
        low, high = binomtest(sum(values), len(values)).proportion_ci(method="wilson")
        return cls(success_count=sum(values), trial_count=len(values), low=low, high=high)

    def __str__(self) -> str:
        proportion = self.success_count / max(self.trial_count, 1)
        return f"{proportion:.1%} ({self.low:.0%} to {self.high:.0%})"


def _get_outcomes(trials: list[Trial], rounds: int) -> list[TrialOutcome]:
    return [trial.outcomes[: rounds + 1][-1] for trial in trials]


def _compute_accuracy(trials: list[Trial], rounds: int) -> float:
    return compute_rate(not outcome.failed for outcome in _get_outcomes(trials, rounds))


def _compute_mean_cost(trials: Trials, strategy: str, rounds: int) -> dict[str, float]:
    """Return the mean cost per run, charging each strategy the first-image cost of `none`.

    Later runs on the same image hit the detection cache, so their own figure is too low.
    """
    pairs = zip(trials[NO_REPAIR], _get_outcomes(trials[strategy], rounds), strict=True)
    total = sum((first.first_cost + outcome.repair_cost for first, outcome in pairs), Cost())
    return {field: amount / len(trials[strategy]) for field, amount in total}


def build_tables(trials: Trials, tasks: list[str], rounds: int) -> Tables:
    return {
        "Accuracy": {
            strategy: _summarize_accuracy(_get_outcomes(strategy_trials, rounds), tasks)
            for strategy, strategy_trials in trials.items()
        },
        "Repairs": {
            strategy: _summarize_repairs(strategy_trials, trials[NO_REPAIR], rounds)
            for strategy, strategy_trials in trials.items()
        },
        "Mean cost of a run": {
            strategy: _summarize_cost(_compute_mean_cost(trials, strategy, rounds))
            for strategy in trials
        },
        "Accuracy by rounds": {
            strategy: {
                str(limit): f"{_compute_accuracy(strategy_trials, limit):.1%}"
                for limit in range(
                    max(len(strategy_trials[0].outcomes) for strategy_trials in trials.values())
                )
            }
            for strategy, strategy_trials in trials.items()
        },
        "Paired with auto on the hard half": {
            strategy: compare_paired(
                _get_outcomes(trials["auto"], rounds), _get_outcomes(strategy_trials, rounds), tasks
            )
            for strategy, strategy_trials in trials.items()
            if "auto" in trials and strategy != "auto"
        },
        "Successful rounds, by violation": _summarize_actions(trials),
    }


def _summarize_accuracy(outcomes: list[TrialOutcome], tasks: list[str]) -> dict[str, object]:
    pairs = list(zip(outcomes, tasks, strict=True))
    return {
        kind: str(
            Rate.from_flags(not outcome.failed for outcome, task in pairs if kind in (task, "all"))
        )
        for kind in ("all", *KINDS, HARD_TASK)
    }


def _summarize_repairs(
    strategy_trials: list[Trial], baseline_trials: list[Trial], rounds: int
) -> dict[str, object]:
    pairs = list(
        zip(_get_outcomes(strategy_trials, 0), _get_outcomes(strategy_trials, rounds), strict=True)
    )
    return {
        "same first image": _format_count(
            trial.first_picture == baseline.first_picture
            for trial, baseline in zip(strategy_trials, baseline_trials, strict=True)
        ),
        "repaired": _format_count(not last.failed for first, last in pairs if first.failed),
        "regressed": _format_count(bool(last.failed) for first, last in pairs if not first.failed),
        "false met": _format_count(bool(last.failed) for _, last in pairs if last.status == "met"),
    }


def _format_count(flags: Iterable[bool]) -> str:
    rate = Rate.from_flags(flags)
    return f"{rate.success_count} of {rate.trial_count}"


def _summarize_cost(cost: dict[str, float]) -> dict[str, object]:
    fields = ("denoiser_passes", "detector_passes", "segmenter_passes", "judge_passes", "llm_calls")
    return {
        **{field.replace("_", " "): round(cost[field], 1) for field in (*fields, "seconds")},
        "in models": f"{cost['model_seconds'] / cost['seconds']:.1%}",
    }


def compare_paired(
    auto_outcomes: list[TrialOutcome], other_outcomes: list[TrialOutcome], tasks: list[str]
) -> dict[str, object]:
    """Run McNemar's exact two-sided test on the hard prompts. Only discordant pairs count."""
    auto_wins = [
        not auto_outcome.failed
        for auto_outcome, other_outcome, task in zip(
            auto_outcomes, other_outcomes, tasks, strict=True
        )
        if task == HARD_TASK and bool(auto_outcome.failed) != bool(other_outcome.failed)
    ]
    return {
        "only auto correct": sum(auto_wins),
        "only this correct": len(auto_wins) - sum(auto_wins),
        "p": f"{binomtest(sum(auto_wins), len(auto_wins)).pvalue if auto_wins else 1:.2g}",
    }


def _summarize_actions(trials: Trials) -> dict[str, dict[str, object]]:
    results: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for attempt in (
        attempt
        for strategy_trials in trials.values()
        for trial in strategy_trials
        for attempt in trial.attempts
    ):
        if attempt.before:
            violation = attempt.before[0] if len(attempt.before) == 1 else "several"
            results[attempt.remedy][violation].append(not attempt.after)
    return {
        action: {
            violation: _format_count(by_violation[violation]) for violation in (*KINDS, "several")
        }
        for action, by_violation in sorted(results.items())
    }


def plot_accuracy(trials: Trials, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(9, 4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, field in zip(panels, ("denoiser_passes", "seconds"), strict=True):
        for strategy in sorted(trials.keys() - {NO_REPAIR}):
            limits = range(len(trials[strategy][0].outcomes))
            costs = [_compute_mean_cost(trials, strategy, limit)[field] for limit in limits]
            accuracies = [_compute_accuracy(trials[strategy], limit) for limit in limits]
            axes.plot(costs, accuracies, marker="o", label=strategy)
        axes.set(xlabel=f"Mean {field.replace('_', ' ')} of a run", xlim=(0, None))
    panels[0].set(ylabel="Accuracy")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panels[1].legend()
    figure.suptitle("Accuracy against cost, at each round limit from 0")
    figure.savefig(path, dpi=110)
