"""Detects the objects in the pending image."""

from functools import partial

from redraft.nodes.context import NodeContext, StateUpdate, node
from redraft.runs.result import Candidate
from redraft.scene.command_resolution import needs_all_objects
from redraft.scene.score_fusion import fuse_previous_scores
from redraft.scene.spec import ObjectRequirement
from redraft.tools.meter import announce
from redraft.tools.roles import get_capabilities
from redraft.tools.verification.artifacts import mark_artifacts
from redraft.tools.verification.detection_review import review_referenced_objects
from redraft.tools.verification.object_detection import detect_layout

MIN_LARGE_AREA_RATIO = 0.01  # Of the image. One detector pass resolves such an object.


@node
def detect(context: NodeContext) -> StateUpdate:
    state = context.state
    if (pending := state["pending"]) is None or state["halt"]:
        return {}
    announce("Detecting objects", "detect")
    spec = state["spec"]
    if state["goal"]:
        # `target` may select an object that the instruction does not name.
        goal_requirements = [
            ObjectRequirement(noun=each.noun, attributes=each.present_attributes, at_least=0)
            for each in state["goal"].things
        ]
        spec = spec.replace_fields(objects=[*spec.objects, *goal_requirements])
    has_unnamed_reference = needs_all_objects(state["commands"])
    include_all_nouns = not state["candidates"] and (
        has_unnamed_reference or state["request"].layout is not None
    )
    # An edited candidate's `layout` is still the planned one, whose ids carry over.
    image = context.load_candidate_image(pending).opaque_rgb
    # If the prompt only forbids nouns, a generator produces the other nouns that it supports.
    is_unconstrained = not context.is_user_image and not any(
        requirement.at_least for requirement in spec.objects
    )
    distractor_nouns = (
        is_unconstrained and get_capabilities(context.backends.generator).nouns
    ) or []
    # An object that `target` selects needs no disambiguation.
    commands = [] if state["request"].target else state["commands"]
    review_detections = partial(review_referenced_objects, context.backends.judge, image, commands)
    layout = detect_layout(
        context.backends.detector,
        image,
        spec,
        pending.layout,
        include_all_nouns,
        distractor_nouns,
        review_detections,
        _list_absent_nouns(context, pending),
    )
    is_edited_user_image = context.is_user_image and bool(pending.operations)
    if is_edited_user_image and pending.layout and context.strategy.fuses_scores:
        layout = fuse_previous_scores(layout, pending.layout, pending.operations)
    if context.backends.has_uniform_background:
        layout = mark_artifacts(image, layout, is_closed_set=not (spec.open or spec.unchecked))
    return {"pending": pending.replace_fields(layout=layout, findings=[])}


def _list_absent_nouns(context: NodeContext, pending: Candidate) -> set[str]:
    """Return the nouns that an instruction is about to add, or whose large objects it removed.

    `fix` and `check` have none, since their requirements cover objects of any size.
    """
    commands = context.state["commands"]
    selected_nouns = {selector.noun for command in commands for selector in command.selectors}
    if not pending.operations:
        return {each.noun for each in commands if each.noun and each.noun not in selected_nouns}
    if not (commands and (layout := pending.layout)):
        return set()
    removed_objects = [
        operation.before
        for operation in pending.operations
        if operation.before and operation.kind in ("delete", "replace")
    ]
    min_area = MIN_LARGE_AREA_RATIO * layout.image_bounds.area
    small_objects = [each for each in removed_objects if each.box.area < min_area]
    searched_nouns = {each.noun for each in [*small_objects, *layout.likely]}
    return {each.noun for each in removed_objects} - searched_nouns
