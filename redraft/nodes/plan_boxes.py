"""Plans the edits, with the solver or with SLD's layout controller."""

from redraft.errors import CannotEditError
from redraft.nodes.context import (
    EARLY_STOP_ERRORS,
    NodeContext,
    StateUpdate,
    node,
    record_early_stop,
)
from redraft.nodes.edit_goal import get_edit_goal, get_target_box
from redraft.nodes.routing import (
    build_routing_input,
    find_violations,
    get_best_candidate,
    route_after_plan,
    select_edit_source,
)
from redraft.scene.commands import is_verbatim
from redraft.scene.free_form import is_free_form
from redraft.scene.layout import Layout
from redraft.scene.operations import Operation, diff_layouts
from redraft.state import EditPlan
from redraft.tools.meter import announce
from redraft.tools.planning import needs_controller, plan_edits, plan_lettering, plan_verbatim_edit
from redraft.tools.verification.operation_review import review_operations


@node
def plan_boxes(context: NodeContext) -> StateUpdate:
    state, plan, decline_reason = context.state, None, None
    update: StateUpdate = {}
    announce("Planning edits", "plan")
    try:
        plan = _create_plan(context)
        if plan and context.is_user_image and plan not in state["tried"]:
            plan, notes = _review_plan(context, plan)
            update["notes"] = list(dict.fromkeys([*state["notes"], *notes]))
    except CannotEditError as error:
        plan, decline_reason = None, str(error)
        update["notes"] = list(dict.fromkeys([*state["notes"], decline_reason]))
    except EARLY_STOP_ERRORS as error:
        plan, update = None, record_early_stop(state, error)
    if plan is None:
        update["exhausted"] = [*state["exhausted"], select_edit_source(context)]
    route = route_after_plan(
        build_routing_input(context.apply_update(update)), plan is not None, decline_reason
    )
    return update | {"plan": plan, "routes": [*state["routes"], route]}


def _create_plan(context: NodeContext) -> EditPlan | None:
    state, is_instruction = context.state, context.state["request"].task == "edit"
    # An instruction always applies to the user's image, never to a failed attempt.
    source_index = 0 if is_instruction else select_edit_source(context)
    candidate = state["candidates"][source_index]
    if (layout := candidate.layout) is None or (
        is_instruction and get_best_candidate(context).status == "met"
    ):
        return None
    if is_verbatim(state["commands"]):
        operations = plan_verbatim_edit(
            state["request"].prompt, layout, get_target_box(context, layout)
        )
    elif is_instruction:
        operations = goal.operations if (goal := get_edit_goal(context)) else []
    else:
        operations = _plan_repairs(context, source_index, layout)
    plan = EditPlan(source=source_index, operations=operations)
    # Only a generative editor's result depends on the seed, so only it may retry a plan once.
    attempt_count = state["tried"].count(plan)
    edit_context = context.edit_context
    if not operations or attempt_count > (
        context.is_user_image
        and (
            edit_context.supports_object_inpainting
            or any(map(edit_context.is_instructed, operations))
        )
    ):
        return None
    if context.strategy.validates_operations or any(map(is_free_form, operations)):
        edit_context.validate_operations(operations, layout)
    return plan


def _review_plan(context: NodeContext, plan: EditPlan) -> tuple[EditPlan | None, list[str]]:
    """Return the part of `plan` that the judge confirms, unless it was tried, and the doubts."""
    state = context.state
    source = state["candidates"][plan.source]
    assert source.layout
    operations, notes = review_operations(
        context.backends,
        context.load_candidate_image(source).opaque_rgb,
        source.layout,
        plan.operations,
        reviews_counts=state["request"].task != "edit",
    )
    plan = plan.replace_fields(operations=operations)
    return None if plan in state["tried"] else plan, notes


def _plan_repairs(context: NodeContext, source_index: int, layout: Layout) -> list[Operation]:
    """Plan the box edits, or else the lettering, whose position a box edit may change."""
    repair_keys = find_violations(context, source_index)
    text_findings = [
        finding
        for finding in context.state["candidates"][source_index].findings
        if finding.kind == "text" and finding.requirement_key in repair_keys
    ]
    text_keys = {finding.requirement_key for finding in text_findings}
    box_keys = [key for key in repair_keys if key not in text_keys]
    lettering = plan_lettering(text_findings, context.effective_spec, layout)
    has_instruction_editor = context.edit_context.instruction_editor is not None
    try:
        operations = _plan_box_edits(context, source_index, layout, box_keys)
    except CannotEditError:
        if not (lettering and has_instruction_editor):
            raise
        operations = []
    # For a user's image, validation then names the editor that could correct the text.
    return operations or (lettering if has_instruction_editor or context.is_user_image else [])


def _plan_box_edits(
    context: NodeContext, source_index: int, layout: Layout, repair_keys: list[str]
) -> list[Operation]:
    candidate, spec = context.state["candidates"][source_index], context.effective_spec
    if context.strategy.prefers_controller and context.backends.chat:
        return _plan_with_controller(context, layout)
    if not repair_keys and context.backends.chat and needs_controller(candidate.findings, spec):
        return [
            operation
            for operation in _plan_with_controller(context, layout)
            if operation.kind == "move"
        ]
    if not repair_keys and not context.strategy.always_edits:
        return []
    failed_operations = [
        operation
        for plan in context.state["tried"]
        if plan.source == source_index
        for operation in plan.operations
    ]
    return plan_edits(
        context.load_candidate_image(candidate).opaque_rgb,
        spec,
        layout,
        repair_keys,
        context.edit_context,
        failed_operations,
    )


def _plan_with_controller(context: NodeContext, layout: Layout) -> list[Operation]:
    from redraft.tools.chat.layout_planner import plan_layout

    assert context.backends.chat
    operations = diff_layouts(
        layout, plan_layout(context.backends.chat, context.state["spec"], layout)
    )
    qualified_nouns = {
        requirement.noun
        for requirement in context.effective_spec.objects
        if requirement.is_qualified
    }
    return [
        operation
        for operation in operations
        if not qualified_nouns & {each.noun for each in (operation.before, operation.after) if each}
    ]
