"""Selects the operations of a plan that the judge confirms, so a doubt blocks only its own."""

from typing import NamedTuple

from PIL.Image import Image

from redraft.errors import CannotEditError
from redraft.scene.command_resolution import UNNAMED_NOUN
from redraft.scene.inflection import add_article
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.tools.registry import BackendSet
from redraft.tools.roles import Detection, Judge, get_capabilities
from redraft.tools.verification.detection_review import (
    CONFIRMATION_THRESHOLD,
    confirm_additions,
    confirm_detections,
    confirm_excess,
)


class OperationReview(NamedTuple):
    operations: list[Operation]
    notes: list[str]  # Why the other operations were dropped.


def review_operations(
    backends: BackendSet,
    image: Image,
    layout: Layout,
    operations: list[Operation],
    reviews_counts: bool,
) -> OperationReview:
    """Drop the operations that the judge doubts, or raise CannotEditError if none remain.

    `reviews_counts` is false if an instruction, rather than a detected count, requires them.
    """
    judge = backends.judge
    doubts = _find_doubted_removals(judge, image, operations)
    notes = [note for _, note in doubts]
    # An operation may also need the space that a dropped removal would have freed.
    confirmed = [
        operation
        for operation in operations
        if not any(
            operation.before == kept
            or (
                (operation.is_move or operation.kind == "add")
                and operation.scene_object.box.compute_intersection_area(kept.box)
            )
            for kept, _ in doubts
        )
    ]
    try:
        if reviews_counts:
            confirm_additions(judge, image, layout, confirmed)
    except CannotEditError as error:
        notes.append(str(error))
        confirmed = [operation for operation in confirmed if operation.kind != "add"]
    if not confirmed:
        raise CannotEditError(notes[0])
    if reviews_counts and not get_capabilities(backends.detector).calibrated:
        confirm_excess(judge, image, layout, confirmed)
    return OperationReview(confirmed, notes)


def _find_doubted_removals(
    judge: Judge | None, image: Image, operations: list[Operation]
) -> list[tuple[SceneObject, str]]:
    """Return each object that `operations` erase and `judge` does not confirm, with the reason."""
    objects = [
        erased
        for operation in operations
        if (erased := operation.before) and operation.kind in ("delete", "replace")
        if erased.noun != UNNAMED_NOUN and not erased.is_user_selected
    ]
    if not objects:
        return []
    if judge is None:
        raise CannotEditError(
            f"Deleting {objects[0].label} from your image needs a judge's confirmation, but "
            "judge=none. Set `judge`."
        )
    detections = [Detection(erased.noun, erased.box, erased.score) for erased in objects]
    answers = confirm_detections(judge, image, detections)
    return [
        (
            erased,
            f"The judge does not confirm that {erased.label} is {add_article(erased.noun)} "
            f"(probability={answer.probability:.2f}), so it was not erased. To erase it "
            "regardless, use `edit` with `target`.",
        )
        for erased, answer in zip(objects, answers, strict=True)
        if answer.is_abstention or answer.probability < CONFIRMATION_THRESHOLD
    ]
