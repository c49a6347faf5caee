"""Candidate selection, and the choice of the next node as a pure function of `RoutingInput`."""

from dataclasses import dataclass

from redraft.nodes.context import NodeContext
from redraft.runs.result import Candidate, EarlyStop, Route, StopReason
from redraft.scene.findings import UNMET_THRESHOLD
from redraft.scene.spec import Spec
from redraft.strategies import StrategyConfig
from redraft.tools.meter import get_step_cost
from redraft.tools.planning import find_repairable_keys, needs_controller
from redraft.tools.verification.score import MIN_RANK_KEY, compute_rank_key, has_unmet_side_effect

# Below the threshold probability, a finding of one of these kinds is a global violation.
GLOBAL_KINDS = ("open", "frame", "text")
GLOBAL_VIOLATION_THRESHOLD = 0.15


@dataclass(frozen=True, kw_only=True)
class RoutingInput:
    strategy: StrategyConfig
    is_check_task: bool
    is_user_image: bool
    rounds_left: int
    early_stop: EarlyStop | None
    is_met: bool
    has_global_violation: bool  # The wrong scene, a blank image, or most subjects missing.
    is_editable: bool  # A confident local violation, for which an untried plan may exist.
    needs_regeneration: bool  # Unmet, or uncertain in a way that a new image could resolve.
    has_rewrite_improved: bool  # Refers to the last rewrite. True if there was none.
    needs_first_image: bool = False  # `candidate_count` allows another, and none is met.

    @property
    def can_rewrite(self) -> bool:
        return not self.is_user_image and self.needs_regeneration and self.has_rewrite_improved


def route_after_critique(inputs: RoutingInput) -> Route:
    strategy = inputs.strategy
    # An early stop takes precedence, because the findings may be incomplete.
    if inputs.early_stop:
        return _route_to_finish(inputs.early_stop.reason, inputs.early_stop.message)
    if inputs.is_check_task:
        return _route_to_finish("checked", "The task is `check`, so nothing is repaired.")
    if inputs.is_met and strategy.stops_when_met:
        return _route_to_finish("layout_unchanged", "Every requirement is met.")
    if inputs.needs_first_image:
        reason = "No first image is met, and `candidate_count` allows another."
        return Route(next="rewrite_prompt", reason=reason)
    if inputs.rounds_left <= 0:
        return _route_to_finish("max_rounds", "The round limit is reached. Increase `rounds`.")
    if strategy.always_edits:
        return Route(next="plan_boxes", reason=f"strategy={strategy.name} edits in every round.")
    if strategy.always_regenerates and not inputs.is_user_image:
        reason = f"strategy={strategy.name} regenerates in every round."
        return Route(next="rewrite_prompt", reason=reason)
    if inputs.has_global_violation and inputs.can_rewrite:
        return Route(next="rewrite_prompt", reason="The image is wrong as a whole.")
    if inputs.is_editable:
        return Route(next="plan_boxes", reason="There is a confident local violation.")
    return _route_without_edits(inputs, "No violation is confident and local enough to edit.")


def route_after_plan(
    inputs: RoutingInput, has_edits: bool, decline_reason: str | None = None
) -> Route:
    """Choose the node after `plan_boxes`. `decline_reason` says why planning failed, if it did."""
    if inputs.early_stop:
        return _route_to_finish(inputs.early_stop.reason, inputs.early_stop.message)
    if has_edits:
        return Route(next="apply_latent_ops", reason="The plan changes the layout.")
    if not inputs.strategy.always_edits:
        return _route_without_edits(inputs, decline_reason or "No untried edit remains.")
    if decline_reason:
        return _route_to_finish("cannot_repair", decline_reason)
    return _route_to_finish("layout_unchanged", "The controller returned the layout unchanged.")


def _route_to_finish(stop_reason: StopReason, reason: str) -> Route:
    return Route(next="finish", reason=reason, stop_reason=stop_reason)


def _route_without_edits(inputs: RoutingInput, reason: str) -> Route:
    if inputs.can_rewrite:
        return Route(next="rewrite_prompt", reason=f"{reason} A new image may score higher.")
    return _route_to_finish("cannot_repair", reason)


def build_routing_input(context: NodeContext) -> RoutingInput:
    state, best = context.state, get_best_candidate(context)
    return RoutingInput(
        strategy=context.strategy,
        is_check_task=state["request"].task == "check",
        is_user_image=context.is_user_image,
        rounds_left=context.settings.rounds - context.rounds_used,
        early_stop=state["halt"],
        is_met=best.status == "met",
        has_global_violation=_has_global_violation(best, state["spec"]),
        is_editable=_is_editable(context, select_edit_source(context)),
        needs_regeneration=any(
            finding.status == "unmet"
            or (
                finding.status == "uncertain"
                and finding.kind not in GLOBAL_KINDS
                and finding.things
            )
            for finding in best.findings
        ),
        has_rewrite_improved=_has_rewrite_improved(state["candidates"]),
        needs_first_image=needs_first_image(context),
    )


def needs_first_image(context: NodeContext) -> bool:
    """Return whether to generate another first image before any repair.

    A paid generator stops at `max_paid_calls` without ending the run, so free edits still apply.
    """
    state, settings = context.state, context.settings
    if (
        context.is_user_image
        or context.first_image_count >= settings.candidate_count
        or context.rounds_used
        or any(candidate.status == "met" for candidate in state["candidates"])
    ):
        return False
    paid_call_count = state["cost"].paid_calls + get_step_cost().paid_calls
    return (
        paid_call_count < settings.max_paid_calls
        or not context.backends.get_capabilities("generator").paid
    )


def _has_global_violation(candidate: Candidate, spec: Spec) -> bool:
    required_nouns = {requirement.noun for requirement in spec.objects if requirement.at_least}
    detected_nouns = {
        scene_object.noun
        for scene_object in (candidate.layout.things if candidate.layout else [])
        if scene_object.is_confident or scene_object.flawed
    }
    return 2 * len(required_nouns - detected_nouns) > len(required_nouns) or any(
        finding.kind in GLOBAL_KINDS and finding.chance < GLOBAL_VIOLATION_THRESHOLD
        for finding in candidate.findings
    )


def _has_rewrite_improved(candidates: list[Candidate]) -> bool:
    """Return whether the last rewrite's image, or a later one, outranks all earlier candidates."""
    indices = [index for index, candidate in enumerate(candidates) if candidate.action == "rewrite"]
    rank_keys = list(map(_rank_candidate, candidates))
    return not indices or max(rank_keys[indices[-1] :]) > max(rank_keys[: indices[-1]])


def _is_verified(candidate: Candidate) -> bool:
    """Return False if the run stopped early, before the findings of `candidate` were complete."""
    return bool(candidate.layout or candidate.findings)


def _rank_candidate(candidate: Candidate) -> tuple[int, int]:
    return compute_rank_key(candidate.findings) if _is_verified(candidate) else MIN_RANK_KEY


def select_candidate(candidates: list[Candidate], strategy: StrategyConfig) -> int:
    """Return the index of the last verified candidate or the earliest best, as `strategy` says.

    An edit with an unmet side effect never replaces a user's image, which has no `wording`.
    """
    if strategy.keeps_last_candidate:
        eligible_indices = [
            index
            for index, candidate in enumerate(candidates)
            if _is_verified(candidate)
            and (candidate.wording or not has_unmet_side_effect(candidate.findings))
        ]
        # No first image supersedes another, so the best of them is selected below.
        if candidates[last_index := max(eligible_indices, default=0)].action != "first":
            return last_index
        candidates = candidates[: last_index + 1]
    return max(range(len(candidates)), key=lambda index: _compute_sort_key(candidates, index))


def _count_verified_deletions(candidates: list[Candidate], index: int) -> int:
    """Count the deletions from a user's image, or return 0 if a deleted object is still there."""
    candidate = candidates[index]
    if candidate.wording or candidate.source is None or candidate.layout is None:
        return 0
    deleted = [each.scene_object for each in candidate.operations if each.kind == "delete"]
    remaining = candidate.layout.likely
    if any(old.box.compute_iou(new.box) > 0.5 for old in deleted for new in remaining):
        return 0
    return len(deleted) + _count_verified_deletions(candidates, candidate.source)


def _compute_sort_key(candidates: list[Candidate], index: int) -> tuple[float, ...]:
    """Order by findings, then by score. Score alone never justifies changing a user's pixels."""
    candidate = candidates[index]
    # A partial repair of a count leaves its finding unmet, but is closer to the prompt.
    deletion_count = _count_verified_deletions(candidates, index) * (candidate.status == "unmet")
    changed_user_pixels = 0 if candidate.wording else candidate.changed_pixels
    return (
        *_rank_candidate(candidate),
        deletion_count,
        -changed_user_pixels,
        candidate.score,
        -candidate.changed_pixels,
    )


def get_best_candidate(context: NodeContext) -> Candidate:
    candidates = context.state["candidates"]
    return candidates[select_candidate(candidates, context.strategy)]


def select_edit_source(context: NodeContext) -> int:
    """Return the index of the candidate to edit, which is usually the best one.

    The latest generated candidate is preferred if it has only artifacts left, or if the best is
    not editable: an edit repairs a confident violation more often than regeneration avoids it.
    """
    candidates = context.state["candidates"]
    best_index, latest_index = select_candidate(candidates, context.strategy), len(candidates) - 1
    is_first_image = candidates[latest_index].action == "first"
    if context.is_user_image or is_first_image or not _is_editable(context, latest_index):
        return best_index
    has_only_artifacts = candidates[latest_index].status == "uncertain"
    if has_only_artifacts or not _is_editable(context, best_index):
        return latest_index
    return best_index


def _is_editable(context: NodeContext, index: int) -> bool:
    findings = context.state["candidates"][index].findings
    if has_unmet_side_effect(findings) or index in context.state["exhausted"]:
        return False
    return bool(find_violations(context, index)) or (
        needs_controller(findings, context.state["spec"]) and context.backends.chat is not None
    )


def find_violations(context: NodeContext, index: int) -> list[str]:
    """Return the requirement keys that candidate `index` violates confidently enough to edit."""
    threshold = context.settings.caution if context.is_user_image else 1 - UNMET_THRESHOLD
    findings = context.state["candidates"][index].findings
    return find_repairable_keys(findings, context.effective_spec, threshold)
