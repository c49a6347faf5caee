"""One graded run of the loop, and its result at each lower round limit."""

from collections.abc import Callable
from hashlib import sha256

from PIL.Image import Image

from redraft.imaging.io import load_image
from redraft.nodes.routing import select_candidate
from redraft.runs.result import Result
from redraft.scene.findings import Status
from redraft.schema import FrozenModel
from redraft.strategies import STRATEGIES
from redraft.tools.meter import Cost


class TrialOutcome(FrozenModel):
    failed: list[str]  # The requirement kinds that the grader failed.
    status: Status  # The loop's own verdict.
    repair_cost: Cost  # Excludes the first image.


class Attempt(FrozenModel):
    remedy: str
    before: list[str]  # The requirement kinds that failed in the round's source image.
    after: list[str]


class Trial(FrozenModel):
    run: str
    first_picture: str  # SHA-256 of the first image's pixels.
    first_cost: Cost
    outcomes: list[TrialOutcome]  # Indexed by round limit, from 0.
    attempts: list[Attempt]


def grade_run(result: Result, grade_image: Callable[[Image], list[str]]) -> Trial:
    """Grade `result` at each round limit: a run with a lower limit is a prefix of this one."""
    candidates, strategy = result.candidates, STRATEGIES[result.settings["strategy"]]
    images = [load_image(result.run_dir / candidate.image).opaque_rgb for candidate in candidates]
    failed = list(map(grade_image, images))
    outcomes = []
    for rounds in range(result.settings["rounds"] + 1):
        candidates_so_far = [candidate for candidate in candidates if candidate.round <= rounds]
        is_complete_run = rounds and len(candidates_so_far) == len(candidates)
        cost = (
            result.cost
            if is_complete_run
            else sum((candidate.cost for candidate in candidates_so_far), Cost())
        )
        best_index = select_candidate(candidates_so_far, strategy)
        outcomes.append(
            TrialOutcome(
                failed=failed[best_index],
                status=candidates_so_far[best_index].status,
                repair_cost=cost - result.first.cost,
            )
        )
    return Trial(
        run=result.run_dir.name,
        first_picture=sha256(images[0].tobytes()).hexdigest(),
        first_cost=result.first.cost,
        outcomes=outcomes,
        attempts=[
            Attempt(
                remedy=f"{strategy.name} {candidate.action}",
                before=failed[best_index if candidate.source is None else candidate.source],
                after=failed[index],
            )
            for index, candidate in enumerate(result.rounds, start=1)
            for best_index in [select_candidate(candidates[:index], strategy)]
        ],
    )
