"""Resolves the goal of an `edit` task to a target layout."""

from functools import partial
from pathlib import Path

from PIL.Image import Image

from redraft.errors import CannotEditError
from redraft.imaging.canvas import Canvas
from redraft.imaging.color_classification import classify_object_colors
from redraft.imaging.io import DecodedImage
from redraft.imaging.mask_file import read_mask
from redraft.imaging.masks import compute_bounding_box
from redraft.nodes.context import NodeContext
from redraft.scene.box import Box
from redraft.scene.command_resolution import resolve_commands
from redraft.scene.commands import EditCommand, is_verbatim
from redraft.scene.findings import Finding
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import diff_layouts
from redraft.scene.placement import PlacementFilter, create_object
from redraft.scene.ranking import select_by_rank
from redraft.scene.requested_layout import apply_requested_layout
from redraft.scene.selection import format_candidates
from redraft.scene.target_selection import TargetSelector
from redraft.tools.editing.segmentation import is_point_on_object, segment_objects
from redraft.tools.editing.support_surface import SupportSurfaceChecker
from redraft.tools.editing.targets import find_targeted_objects, require_whole_objects
from redraft.tools.verification.edit_operations import (
    create_initial_findings,
    create_instruction_finding,
)
from redraft.tools.verification.protocol import EditGoal

MAX_TIGHTENED_BOXES = 4
MIN_TIGHTENED_IOU = 0.7


def resolve_goal(context: NodeContext, layout: Layout) -> tuple[Layout, Layout, list[Finding]]:
    """Return `layout` with the objects of `target` added, the target layout, and the findings."""
    request, commands = context.state["request"], context.state["commands"]
    layout = detected_layout = _tighten_tied_boxes(
        context, _classify_generic_colors(context, layout)
    )
    if goal := _add_in_target_box(context, layout):
        operations = diff_layouts(layout, goal)
        return layout, goal, create_initial_findings(request.prompt, operations, [])
    user_selected = []
    if request.target:
        references = [step.target or step.other for step in commands]
        nouns = [reference.noun for reference in references if reference]
        user_selected = find_targeted_objects(
            load_user_mask(context) or request.target,
            layout,
            nouns or [None],
            partial(_is_at_target_point, context),
        )
        for scene_object in user_selected:
            layout = layout.upsert_object(scene_object)
    if is_verbatim(commands):
        return layout, layout, [create_instruction_finding(request.prompt, 0, "Not done.", [])]
    selector = TargetSelector(commands, user_selected, context.settings.caution)
    # A controller's layout has no flips or lightness, and need not keep an exact position.
    is_exact = any(c.axis or c.lightness_shift or c.offset or c.point for c in commands)
    uses_controller = context.strategy.prefers_controller and not (request.target or is_exact)
    if request.layout is not None:
        layout, goal = apply_requested_layout(layout, request.layout)
    elif uses_controller and context.backends.chat:
        goal = _plan_with_controller(context, selector, layout)
    else:
        goal = resolve_commands(
            selector,
            _drop_obstacles_of_additions(context, layout),
            _create_copy_filter(context, layout),
        )
    operations, ambiguous_objects = (
        diff_layouts(layout, goal),
        list(selector.ambiguous_objects.values()),
    )
    require_whole_objects(operations, detected_layout)
    return layout, goal, create_initial_findings(request.prompt, operations, ambiguous_objects)


def load_user_mask(context: NodeContext) -> Image | None:
    """Return the decoded mask of the request's `target`, or None if that is not a mask."""
    if not ((target := context.state["request"].target) and target.mask):
        return None
    return read_mask(Path(target.mask), _load_input_image(context))


def _load_input_image(context: NodeContext) -> DecodedImage:
    state = context.state
    source = state["candidates"][0] if state["candidates"] else state["pending"]
    assert source
    return context.load_candidate_image(source)


def _create_copy_filter(context: NodeContext, layout: Layout) -> PlacementFilter | None:
    """Return the filter for an added object's positions, or None unless it is pasted as a copy."""
    if not any(command.verb == "add" for command in context.state["commands"]):
        return None
    if context.edit_context.prefers_instructions or context.edit_context.supports_object_inpainting:
        return None
    checker = SupportSurfaceChecker(_load_input_image(context).opaque_rgb, layout)
    return checker.is_supported if checker.has_perspective else None


def get_target_box(context: NodeContext, layout: Layout) -> Box | None:
    """Return the box of the user's `target`, if that is a box or a mask."""
    if mask := load_user_mask(context):
        return Box.of(*mask.getbbox() or ())
    target = context.state["request"].target
    if target and target.box and target.box.compute_intersection_area(layout.image_bounds):
        return target.box.clip_to(layout.image_bounds)
    return None


def _add_in_target_box(context: NodeContext, layout: Layout) -> Layout | None:
    """Return the goal of a single addition whose only position is the region of `target`."""
    match context.state["commands"]:
        case [EditCommand(verb="add", count=1, other=None, place=None, point=None) as command]:
            box = get_target_box(context, layout)
            if command.noun and box and context.edit_context.prefers_instructions:
                new_object = create_object(command.noun, command.attributes, layout)
                return layout.upsert_object(
                    new_object.replace_fields(
                        box=box, repaint=command.phrase, is_user_selected=True
                    )
                )
    return None


def _drop_obstacles_of_additions(context: NodeContext, layout: Layout) -> Layout:
    """An instruction editor finds room itself, so an addition needs no free position."""
    is_addition = all(command.verb == "add" for command in context.state["commands"])
    if is_addition and context.edit_context.prefers_instructions:
        return layout.replace_fields(obstacles=[], people=[])
    return layout


def _is_at_target_point(context: NodeContext, candidate: SceneObject) -> bool:
    target, pending = context.state["request"].target, context.state["pending"]
    assert target and target.point and pending
    image = context.load_candidate_image(pending)
    return is_point_on_object(image, target.point, context.backends.segmenter, candidate)


def _classify_generic_colors(context: NodeContext, layout: Layout) -> Layout:
    """Classify the colors of selectors such as "the green one" for objects of every noun."""
    selectors = [each for command in context.state["commands"] for each in command.selectors]
    colors = [name for each in selectors if each.is_generic for name in each.appearance]
    if not (colors and (pending := context.state["pending"])):
        return layout
    image = context.load_candidate_image(pending).opaque_rgb
    objects = [
        each.replace_fields(
            attributes=classify_object_colors(image, each.box, colors) | each.attributes
        )
        for each in layout.things
    ]
    return layout.replace_fields(things=objects)


def _tighten_tied_boxes(context: NodeContext, layout: Layout) -> Layout:
    """Fit the boxes of objects that tie for largest or smallest to their masks.

    The area of a detected box is often off by more than a difference that a viewer sees.
    """
    for selector in (each for command in context.state["commands"] for each in command.selectors):
        if selector.pick not in ("largest", "smallest"):
            continue
        objects = [each for each in layout.likely if each.noun == selector.noun]
        if len(objects) < 2 or select_by_rank(selector.pick, objects, 1):
            continue
        objects.sort(key=lambda each: each.box.area, reverse=selector.pick == "largest")
        tied = objects[:MAX_TIGHTENED_BOXES]
        canvas = Canvas(_load_input_image(context), Box.from_union(each.box for each in tied))
        masks = segment_objects(canvas, tied, context.backends.segmenter)
        for each in tied:
            if mask_box := compute_bounding_box(masks[each.id]):
                box = canvas.to_image_coordinates(mask_box)
                if box.compute_iou(each.box) > MIN_TIGHTENED_IOU:
                    layout = layout.upsert_object(each.replace_fields(box=box))
    return layout


def _plan_with_controller(context: NodeContext, selector: TargetSelector, layout: Layout) -> Layout:
    """Let the controller choose the new boxes, and reject changes to unselected objects."""
    from redraft.tools.chat.layout_planner import plan_layout

    assert context.backends.chat
    selected_ids: set[int] = set()
    for command in selector.commands:
        targets, others = selector.select_step(command, layout)
        selected_ids |= {
            scene_object.id for scene_object in targets + (others if command.verb == "swap" else [])
        }
    goal = plan_layout(
        context.backends.chat, context.state["spec"], layout, context.state["request"].prompt
    )
    changed = [operation.before for operation in diff_layouts(layout, goal) if operation.before]
    if unselected := [
        scene_object for scene_object in changed if scene_object.id not in selected_ids
    ]:
        raise CannotEditError(
            f"The controller's layout changes {format_candidates(unselected)}, which the "
            "instruction does not select, so nothing was changed."
        )
    return goal


def get_edit_goal(context: NodeContext) -> EditGoal | None:
    """Return the goal of an `edit` task, or None if there is none or it is not resolved yet."""
    goal, candidates = context.state["goal"], context.state["candidates"]
    if not (goal and candidates and candidates[0].layout):
        return None
    return EditGoal(goal, diff_layouts(candidates[0].layout, goal), candidates[0].findings)
