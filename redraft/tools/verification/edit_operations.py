"""Verifies each operation that an edit instruction requires."""

from math import prod

from redraft.scene.command_resolution import UNNAMED_NOUN
from redraft.scene.descriptions import format_objects
from redraft.scene.findings import PRIOR_PROBABILITY, Finding
from redraft.scene.layout import DETECTION_THRESHOLD, MAX_FUSED_SCORE, Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.selection import MIN_CANDIDATE_SCORE, format_candidates
from redraft.tools.roles import Question
from redraft.tools.verification.judge_claims import MAX_JUDGED_CLAIMS, create_claim_finding
from redraft.tools.verification.pixel_changes import compare_pixels, has_same_edges
from redraft.tools.verification.protocol import Answers, Questions, VerificationContext, Verifier
from redraft.tools.verification.recoloring import classify_changed_colors

INSTRUCTION_KEY = "instruction"
SELECTION_KEY = "selection"
MIN_RESIDUAL_IOU = 0.3  # With the vacated box, above which a detection is the object left behind.
MIN_DESTINATION_IOU = 0.5


class EditOperationVerifier(Verifier):
    name = "edit_operations"

    def is_applicable(self, context: VerificationContext) -> bool:
        return context.goal is not None

    def create_questions(self, context: VerificationContext) -> Questions:
        assert context.goal
        questions = [
            (_get_key(operation), Question(claim, operation.scene_object.box))
            for operation in context.goal.operations
            if (claim := operation.scene_object.repaint)
        ]
        return dict(questions[:MAX_JUDGED_CLAIMS])

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        goal = context.goal
        assert goal
        if not goal.operations:
            evidence = (
                "The editor got the instruction as written and changed the image. No verifier can "
                "tell whether it complied."
            )
            return [
                create_instruction_finding(context.spec.prompt, PRIOR_PROBABILITY, evidence, [])
            ]
        findings = [
            _check_repaint(operation, answers)
            if operation.scene_object.repaint
            else _check_recolored_pixels(operation, context)
            if _is_recolored_in_place(operation, context)
            else check_operation(operation, goal.layout, context.layout)
            for operation in goal.operations
        ]
        return [
            _check_pixels(operation, finding, context)
            for operation, finding in zip(goal.operations, findings, strict=True)
        ] + [f for f in goal.initial_findings if f.requirement_key == SELECTION_KEY]


def create_initial_findings(
    instruction: str, operations: list[Operation], ambiguous_objects: list[SceneObject]
) -> list[Finding]:
    """Create the findings of the unedited image. `instruction` may select `ambiguous_objects`."""
    findings = [
        _create_finding(operation, 0, "Not done.", [operation.scene_object])
        for operation in operations
    ] or [create_instruction_finding(instruction, 1, "It is so already.", [])]
    if ambiguous_objects:
        labels = format_candidates(ambiguous_objects)
        findings.append(
            Finding.from_probability(
                "every selected object is edited",
                "edit",
                PRIOR_PROBABILITY,
                f"Left unchanged, though the instruction may select it: {labels}.",
                ambiguous_objects,
                key=SELECTION_KEY,
            )
        )
    return [finding.replace_fields(verifier=EditOperationVerifier.name) for finding in findings]


def create_instruction_finding(
    instruction: str, probability: float, evidence: str, objects: list[SceneObject]
) -> Finding:
    """Create the finding of an `instruction` that resolves to no operation."""
    return Finding.from_probability(
        instruction, "edit", probability, evidence, objects, key=INSTRUCTION_KEY
    ).replace_fields(verifier=EditOperationVerifier.name)


def check_operation(operation: Operation, goal: Layout, layout: Layout) -> Finding:
    """Check that `layout`, detected in an edited image, shows the result of `operation`."""
    before, after = operation.before, operation.after
    if operation.scene_object.noun == UNNAMED_NOUN:
        reason = "Done, but no model knows the object to check."
        return _create_finding(operation, PRIOR_PROBABILITY, reason, [])
    residuals = _find_residual_objects(operation, goal, layout)
    probability = prod(1 - residual.score for residual in residuals)
    evidence = [f"Still found {format_objects(residuals)} in the old place."] if residuals else []
    if after is None:
        return _create_finding(
            operation, probability, "".join(evidence) or "It is gone.", residuals
        )

    matches = [each for each in layout.things if (each.id, each.noun) == (after.id, after.noun)]
    for match in matches:
        # Recoloring and moving preserve the class, although they may lower the detector's score.
        min_score = DETECTION_THRESHOLD if operation.is_box_changed else MIN_CANDIDATE_SCORE
        is_same_class = operation.is_recoloring or operation.kind == "move"
        keeps_score = is_same_class and match.score >= min_score
        probability *= max(match.score, MAX_FUSED_SCORE if keeps_score else 0)
        probability *= prod(match.attributes.get(name, 0) for name in operation.added_attributes)
        if before and operation.is_box_changed:
            min_iou = max(match.box.compute_iou(before.box), MIN_DESTINATION_IOU)
            probability *= match.box.compute_iou(after.box) > min_iou
        evidence.append(f"Found {format_objects([match])} at {match.box}.")
    if not matches:
        probability, evidence = 0, [*evidence, f"Found no {after.noun} at {after.box}."]
    return _create_finding(operation, probability, " ".join(evidence), matches + residuals)


def _check_pixels(operation: Operation, finding: Finding, context: VerificationContext) -> Finding:
    """Return `finding`, made unmet if the pixels lack the flip or lightness of `operation`."""
    before, after = operation.before, operation.after
    if not (before and after and (after.flip or after.lightness_shift)):
        return finding
    assert context.source
    is_met, evidence = compare_pixels(context.source.image, context.image, before, after)
    return _create_finding(
        operation, finding.chance * is_met, f"{finding.evidence} {evidence}", finding.things
    )


def _is_recolored_in_place(operation: Operation, context: VerificationContext) -> bool:
    """Test whether only colors changed, so that the object need not be detected again."""
    scene_object = operation.scene_object
    if not (operation.is_recoloring and context.source) or operation.is_move:
        return False
    return scene_object.has_user_mask or (
        bool(operation.added_attributes)
        and has_same_edges(context.source.image, context.image, scene_object.box)
    )


def _check_recolored_pixels(operation: Operation, context: VerificationContext) -> Finding:
    """Check the changed pixels, since the whole object may still have another main color."""
    assert context.source
    scene_object, colors = operation.scene_object, operation.added_attributes
    probabilities = classify_changed_colors(
        context.source.image, context.image, scene_object.box, colors
    )
    probability = prod(probabilities.get(name, 0) for name in colors)
    dominant = max(probabilities, key=probabilities.__getitem__, default="unchanged")
    return _create_finding(
        operation, probability, f"The changed pixels are {dominant}.", [scene_object]
    )


def _find_residual_objects(operation: Operation, goal: Layout, layout: Layout) -> list[SceneObject]:
    """Return the objects in the box that `operation` vacates which `goal` does not account for."""
    before, after = operation.before, operation.after
    if before is None or (after and after.noun == before.noun and not operation.is_box_changed):
        return []
    # A low-score object of `goal` does not account for a confident detection.
    confident_ids = {scene_object.id for scene_object in layout.likely}
    expected = {
        (scene_object.id, scene_object.noun)
        for scene_object in goal.things
        if scene_object.is_confident or scene_object.id not in confident_ids
    }
    return [
        scene_object
        for scene_object in layout.things
        if scene_object.noun == before.noun and (scene_object.id, before.noun) not in expected
        if scene_object.box.compute_iou(before.box) > MIN_RESIDUAL_IOU
    ]


def _check_repaint(operation: Operation, answers: Answers) -> Finding:
    key = _get_key(operation)
    return create_claim_finding(key, str(operation), answers.get(key)).replace_fields(kind="edit")


def _get_key(operation: Operation) -> str:
    return f"operations.{operation.scene_object.id}"  # A plan has one operation for each id.


def _create_finding(
    operation: Operation, probability: float, evidence: str, objects: list[SceneObject]
) -> Finding:
    return Finding.from_probability(
        str(operation), "edit", probability, evidence, objects, key=_get_key(operation)
    )
