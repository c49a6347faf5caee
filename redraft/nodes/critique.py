"""Verifies the pending image, stores it as a candidate, and routes the run."""

from dataclasses import replace

from redraft.errors import BudgetError, CannotEditError, ModelError, StoppedError
from redraft.imaging.annotation import draw_boxes
from redraft.imaging.encoding import encode_jpeg
from redraft.imaging.io import save_content_addressed
from redraft.nodes.context import (
    EARLY_STOP_ERRORS,
    NodeContext,
    StateUpdate,
    node,
    record_early_stop,
)
from redraft.nodes.edit_goal import get_edit_goal, resolve_goal
from redraft.nodes.routing import (
    build_routing_input,
    route_after_critique,
)
from redraft.runs.result import Candidate
from redraft.tools.meter import Cost, announce, check_limits, get_step_cost
from redraft.tools.verification.edit_operations import create_instruction_finding
from redraft.tools.verification.pipeline import run_verifiers
from redraft.tools.verification.protocol import SourceImage, VerificationContext
from redraft.tools.verification.score import compute_score, measure_appearance


@node
def critique(context: NodeContext) -> StateUpdate:
    state = context.state
    update: StateUpdate = {}
    if pending := state["pending"]:
        try:
            candidate, update = _verify_candidate(context, pending)
        except EARLY_STOP_ERRORS as error:
            if context.is_user_image and not state["candidates"] and isinstance(error, ModelError):
                raise
            candidate, update = pending.replace_fields(layout=None), record_early_stop(state, error)
        previous_cost = sum((previous.cost for previous in state["candidates"]), Cost())
        reason = next((r.reason for r in state["routes"][::-1] if r.next != "apply_latent_ops"), "")
        candidate = candidate.replace_fields(
            cost=state["cost"] + get_step_cost() - previous_cost, reason=reason
        )
        update |= {"candidates": [*state["candidates"], candidate], "pending": None}
        met_count = sum(finding.status == "met" for finding in candidate.findings)
        announce(
            f"Round {len(state['candidates'])}: {met_count} of {len(candidate.findings)} met",
            "verify",
        )
    route = route_after_critique(build_routing_input(context.apply_update(update)))
    if route.next != "finish":
        try:
            check_limits()  # Custom backends may never call it.
        except (BudgetError, StoppedError) as error:
            update |= record_early_stop(context.apply_update(update).state, error)
            route = route_after_critique(build_routing_input(context.apply_update(update)))
    return update | {"routes": [*state["routes"], route]}


def _verify_candidate(context: NodeContext, pending: Candidate) -> tuple[Candidate, StateUpdate]:
    state = context.state
    if state["halt"] or pending.layout is None:
        return pending.replace_fields(layout=None), {}
    update: StateUpdate = {}
    verification_context = VerificationContext(
        image=context.load_candidate_image(pending).opaque_rgb,
        layout=pending.layout,
        spec=context.effective_spec,
        backends=context.backends,
        judge=None,
        is_user_image=context.is_user_image,
        is_instruction=state["request"].task == "edit",
        goal=get_edit_goal(context),
        source=_load_source_image(context, pending),
        operations=pending.operations,
    )
    appearance = None
    try:
        # No calibration of the scorer covers a generator's small objects on a flat background.
        scorer = None if context.backends.has_uniform_background else context.backends.scorer
        if scorer and not verification_context.is_instruction:
            appearance = measure_appearance(
                scorer, verification_context.image, state["spec"].prompt
            )
        layout, findings = run_verifiers(
            replace(verification_context, judge=context.backends.judge, scorer=scorer)
        )
    except EARLY_STOP_ERRORS as error:
        # Only the first image has no verified predecessor, so the detector's findings are kept.
        if state["candidates"] or (context.is_user_image and isinstance(error, ModelError)):
            raise
        update = record_early_stop(state, error)
        layout, findings = run_verifiers(verification_context)

    if verification_context.is_instruction and not state["candidates"]:
        try:
            layout, update["goal"], findings = resolve_goal(context, layout)
        except CannotEditError as error:
            instruction = state["request"].prompt
            findings = [create_instruction_finding(instruction, 0, str(error), layout.likely)]
            update |= {"exhausted": [0], "notes": [*state["notes"], str(error)]}
    if damage := [f.evidence for f in findings if f.kind == "side_effect" and f.status == "unmet"]:
        update["notes"] = list(dict.fromkeys([*state["notes"], *damage]))
    overlay_jpeg = encode_jpeg(draw_boxes(verification_context.image, layout))
    stem = f"boxes-{len(state['candidates'])}"
    overlay = save_content_addressed(overlay_jpeg, context.run_directory, stem, ".jpg")
    verified = pending.replace_fields(
        layout=layout, findings=findings, overlay=overlay, score=compute_score(findings, appearance)
    )
    return verified, update


def _load_source_image(context: NodeContext, edited: Candidate) -> SourceImage | None:
    if edited.source is None:
        return None
    source = context.state["candidates"][edited.source]
    assert source.layout
    return SourceImage(
        context.load_candidate_image(source).opaque_rgb, source.layout, source.findings
    )
