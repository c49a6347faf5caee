"""The `apply_latent_ops` node: applies the edit plan to its source candidate."""

from dataclasses import replace

from PIL import Image, ImageChops

from redraft.errors import CannotEditError
from redraft.imaging.io import DecodedImage, save_decoded_image, save_image
from redraft.nodes.context import NodeContext, StateUpdate, node
from redraft.nodes.edit_goal import load_user_mask
from redraft.runs.result import Candidate
from redraft.scene.free_form import is_free_form
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation, apply_operations
from redraft.scene.position_constraints import PositionConstraints, derive_constraints
from redraft.state import EditPlan
from redraft.tools.editing.instructed.plan_runner import PlanRunner
from redraft.tools.editing.user_masks import split_user_mask
from redraft.tools.meter import announce
from redraft.tools.roles import RecomposingEditor
from redraft.tools.validation import validate_edited_image


@node
def apply_latent_ops(context: NodeContext) -> StateUpdate:
    state, plan, run_directory = context.state, context.state["plan"], context.run_directory
    if plan is None or state["halt"]:
        return {}
    source = state["candidates"][plan.source]
    assert source.layout
    update: StateUpdate = {"plan": None, "tried": [*state["tried"], plan]}
    announce("Editing: " + "; ".join(map(str, plan.operations)), "edit")
    try:
        source_image = context.load_candidate_image(source)
        image, changed_mask, operations, notes = _edit_image(
            context, plan, source_image, source.layout
        )
    except CannotEditError as error:
        announce(str(error))
        return update | {"notes": list(dict.fromkeys([*state["notes"], str(error)]))}

    update["notes"] = list(dict.fromkeys([*state["notes"], *notes]))
    if source.changed:
        with Image.open(run_directory / source.changed) as source_mask:
            changed_mask = ImageChops.logical_or(changed_mask, source_mask)
    index = len(state["candidates"])
    pending = Candidate(
        action="edit",
        round=context.rounds_used + 1,
        image=save_decoded_image(image, run_directory, f"round-{index}"),
        wording=source.wording,
        seed=context.next_seed,
        source=plan.source,
        operations=operations,
        changed=save_image(changed_mask, run_directory, f"changed-{index}"),
        changed_pixels=changed_mask.width * changed_mask.height - changed_mask.histogram()[0],
        layout=apply_operations(source.layout, [o for o in operations if not is_free_form(o)]),
    )
    if (goal := state["goal"]) and not _has_fixed_boxes(context, plan):
        # An instruction is verified against `goal`, so that must follow the editor's boxes.
        update["goal"] = apply_operations(goal, [o for o in operations if o.kind == "add"])
    return update | {"pending": pending}


def _edit_image(
    context: NodeContext, plan: EditPlan, image: DecodedImage, layout: Layout
) -> tuple[DecodedImage, Image.Image, list[Operation], list[str]]:
    """Return the image, a mode-"1" change mask, the applied operations, and notes on the others.

    An instruction editor chooses the boxes of new content, and the returned operations have those.
    """
    edit_context, size_wh, seed = context.edit_context, image.rgb.size, context.next_seed
    if (
        context.strategy.recomposes_latents
        and isinstance(edit_context.editor, RecomposingEditor)
        and not any(map(is_free_form, plan.operations))
    ):
        edited_rgb = edit_context.editor.recompose_image(
            image.opaque_rgb,
            plan.operations,
            apply_operations(layout, plan.operations),
            context.backends.segmenter,
            seed,
            edit_context.negative_prompt,
            detector=context.backends.detector,
        )
        edited_rgb = validate_edited_image(edited_rgb, image.opaque_rgb)
        return replace(image, rgb=edited_rgb), Image.new("1", size_wh, 1), plan.operations, []

    mask = load_user_mask(context)
    masks_by_id = split_user_mask(mask, layout) if mask else {}

    def get_constraints(planned: SceneObject, current_layout: Layout) -> PositionConstraints:
        if _has_fixed_boxes(context, plan):
            return PositionConstraints(fixed_box=planned.box)
        state = context.state
        return derive_constraints(planned, current_layout, state["spec"], state["commands"])

    runner = PlanRunner(image, layout, edit_context, seed, get_constraints, mask)
    operations, notes = runner.apply_feasible_operations(plan.operations, masks_by_id)
    return runner.image, runner.changed, operations, notes


def _has_fixed_boxes(context: NodeContext, plan: EditPlan) -> bool:
    return (
        plan.has_fixed_boxes
        or context.state["request"].layout is not None
        or any(o.kind == "add" and o.scene_object.is_user_selected for o in plan.operations)
    )
