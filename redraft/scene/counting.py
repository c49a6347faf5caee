"""Count distributions over detections that each exist with an independent probability."""

from collections.abc import Iterable, Sequence

from redraft.scene.layout import MAX_FUSED_SCORE, Layout

MISS_PROBABILITY = 0.03  # That an object has no detection. Fitted on COCO.
# Without a floor, a certain judge and a certain detector that disagree would rule out every count.
MIN_RELATIVE_LIKELIHOOD = 1e-9


def compute_count_distribution(
    probabilities: Iterable[float], max_length: int | None = None
) -> list[float]:
    """Return the Poisson binomial distribution from count 0, truncated to `max_length` entries."""
    distribution = [1.0]
    for p in filter(None, probabilities):
        distribution = [
            a * (1 - p) + b * p for a, b in zip([*distribution, 0], [0, *distribution], strict=True)
        ]
        distribution = distribution[:max_length]
    return distribution


def compute_range_probability(
    distribution: Sequence[float], at_least: int, at_most: int | None = None
) -> float:
    return min(sum(distribution[at_least : None if at_most is None else at_most + 1]), 1.0)


def compute_count_probability(
    probabilities: Iterable[float], at_least: int, at_most: int | None = None
) -> float:
    if at_most is None:
        return max(1.0 - sum(compute_count_distribution(probabilities, at_least)[:at_least]), 0.0)
    return compute_range_probability(
        compute_count_distribution(probabilities, at_most + 1), at_least, at_most
    )


def fuse_count_likelihoods(
    layout: Layout,
    noun: str,
    likelihoods: Sequence[float],
    miss_probability: float = MISS_PROBABILITY,
) -> Layout:
    """Update the scores and the count distribution of `noun` by Bayes' rule.

    `likelihoods` has one entry for each count from 0. The last covers all higher counts.
    """
    max_likelihood = max(likelihoods)
    likelihoods = [max(value / max_likelihood, MIN_RELATIVE_LIKELIHOOD) for value in likelihoods]

    def compute_posterior(probabilities: list[float], offset: int = 0) -> list[float]:
        distribution = enumerate(
            compute_count_distribution([*probabilities, miss_probability]), start=offset
        )
        return [p * likelihoods[min(count, len(likelihoods) - 1)] for count, p in distribution]

    objects = [scene_object for scene_object in layout.things if scene_object.noun == noun]
    distribution = compute_posterior([scene_object.score for scene_object in objects])
    for scene_object in objects:
        if_present = compute_posterior(
            [other.score for other in objects if other is not scene_object], offset=1
        )
        score = min(scene_object.score * sum(if_present) / sum(distribution), MAX_FUSED_SCORE)
        layout = layout.upsert_object(scene_object.replace_fields(score=round(score, 3)))
    return layout.replace_fields(
        counts=layout.counts | {noun: [round(p / sum(distribution), 4) for p in distribution]}
    )
