"""Interrupts for user approval. LangGraph reruns an interrupted node, so they precede its work."""

from collections.abc import Callable
from dataclasses import dataclass

from langgraph.types import interrupt
from PIL.Image import Image
from pydantic import ValidationError

from redraft.errors import InputError, StoppedError, format_validation_error
from redraft.imaging.annotation import draw_boxes
from redraft.imaging.io import save_image
from redraft.nodes.context import NodeContext, StateUpdate, node
from redraft.nodes.proposal import Decision, Proposal
from redraft.runs.request import validate_prompt
from redraft.scene.box import Box
from redraft.scene.free_form import is_free_form
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import apply_operations, diff_layouts
from redraft.state import EditPlan
from redraft.tools.roles import get_capabilities

ANSWER_HINT = '"accept" or "stop"'
PAID_CALL_PURPOSES = {
    "read_message": "classify or answer the message",
    "parse": "parse the prompt",
    "critique": "judge the image",
    "rewrite_prompt": "rewrite the prompt",
    "plan_boxes": "plan the edits",
}


def request_approval[T](proposal: Proposal, apply_decision: Callable[[Decision], T]) -> T:
    """Interrupt with `proposal` until the answer is valid, so that a typo does not end the run."""
    while True:
        answer = interrupt(proposal.model_dump(mode="json"))
        try:
            decision = Decision.model_validate(answer)
            if decision.action == "stop":
                raise StoppedError("The run was stopped at a pause for approval.")
            if decision.prompt is not None and proposal.kind != "draw":
                raise InputError(f"A proposal of kind={proposal.kind} takes no `prompt`.")
            if decision.boxes and proposal.kind != "edit":
                raise InputError(f"A proposal of kind={proposal.kind} takes no `boxes`.")
            return apply_decision(decision)
        except ValidationError as error:
            problem = str(format_validation_error(error, "answer"))
        except InputError as error:
            problem = str(error)
        proposal = proposal.replace_fields(problem=problem)


@node
def review_generation(context: NodeContext) -> StateUpdate:
    """Request approval of a generation. The first one needs it only if it is paid."""
    plan = context.state["redraw"]
    if plan is None or context.state["halt"]:
        return {}
    is_paid = get_capabilities(context.backends.generator).paid
    if plan.action == "first" and not is_paid:
        return {}
    proposal = Proposal(
        kind="draw",
        summary="Generate a new image" + (", with a paid call." if is_paid else "."),
        answers=f'{ANSWER_HINT}, or {{"prompt": "NEW PROMPT"}}',
        prompt=plan.wording.prompt,
    )

    def apply_decision(decision: Decision) -> StateUpdate:
        if decision.prompt is None:
            return {}
        prompt = plan.wording.replace_fields(prompt=validate_prompt(decision.prompt))
        return {"redraw": plan.replace_fields(wording=prompt)}

    return {"approved": True} | request_approval(proposal, apply_decision)


@node
def review_edits(context: NodeContext) -> StateUpdate:
    """Request approval of the edit plan, and replan if the answer changes boxes."""
    state, plan, run_directory = context.state, context.state["plan"], context.run_directory
    if plan is None or state["halt"]:
        return {}
    layout = state["candidates"][plan.source].layout
    assert layout
    planned_layout = apply_operations(layout, plan.operations)
    edited_objects = [operation.scene_object for operation in plan.operations]
    objects = {scene_object.id: scene_object for scene_object in [*layout.likely, *edited_objects]}
    kept_ids = {scene_object.id for scene_object in planned_layout.things}
    preview_name = save_image(draw_plan_preview(context, plan), run_directory, "plan")
    proposal = Proposal(
        kind="edit",
        summary="Edit: " + "; ".join(map(str, plan.operations)) + ".",
        answers=f'{ANSWER_HINT}, or {{"boxes": {{"ID": [left, top, right, bottom] or null}}}}',
        boxes={
            object_id: scene_object.box.xyxy if object_id in kept_ids else None
            for object_id, scene_object in objects.items()
        },
        labels={object_id: scene_object.label for object_id, scene_object in objects.items()},
        image=str(run_directory / state["candidates"][plan.source].image),
        current_boxes={each.id: each.box.xyxy for each in layout.things if each.id in objects},
        edited_ids=[scene_object.id for scene_object in edited_objects],
        preview=str(run_directory / preview_name),
    )

    def apply_decision(decision: Decision) -> StateUpdate:
        if not decision.boxes:
            return {}
        if any(map(is_free_form, plan.operations)):
            raise InputError(
                f"This edit is an instruction, with no `boxes` to change. Answer {ANSWER_HINT}."
            )
        target_layout = _apply_boxes(planned_layout, objects, decision.boxes)
        if not (operations := diff_layouts(layout, target_layout)):
            raise InputError('These `boxes` leave nothing to edit. To end the run, answer "stop".')
        # An instruction is verified against `goal`, so that must follow the user's boxes.
        return {
            "plan": plan.replace_fields(operations=operations, has_fixed_boxes=True),
            "goal": state["goal"] and target_layout,
        }

    return {"approved": True} | request_approval(proposal, apply_decision)


def _apply_boxes(
    layout: Layout, objects: dict[int, SceneObject], boxes: dict[int, Box | None]
) -> Layout:
    """Place each of `objects` at its entry in `boxes`, by id. None deletes the object."""
    bounds = layout.image_bounds
    for object_id, box in boxes.items():
        if object_id not in objects:
            raise InputError(f"There is no #{object_id}. The ids are {sorted(objects)}.")
        if box is None:
            layout = layout.remove_object(objects[object_id])
        elif box.compute_intersection_area(bounds):
            layout = layout.upsert_object(
                objects[object_id].replace_fields(box=box.clip_to(bounds))
            )
        else:
            raise InputError(f"The box {box} is outside the image bounds, {bounds}.")
    return layout


def draw_plan_preview(context: NodeContext, plan: EditPlan) -> Image:
    """Draw the planned boxes on the unedited source image."""
    source = context.state["candidates"][plan.source]
    assert source.layout
    image = context.load_candidate_image(source).opaque_rgb
    return draw_boxes(image, apply_operations(source.layout, plan.operations))


@dataclass
class PaymentApproval:
    """One approval covers all paid calls until the round's candidate has been verified."""

    node_name: str
    is_granted: bool

    def require_approval(self) -> None:
        if not self.is_granted:
            summary = f"Make a paid call to {PAID_CALL_PURPOSES.get(self.node_name, 'continue')}."
            proposal = Proposal(kind="pay", summary=summary, answers=ANSWER_HINT)
            self.is_granted = request_approval(proposal, bool)
