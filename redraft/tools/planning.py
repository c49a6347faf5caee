"""Selects the findings that box edits can repair, and plans the operations."""

from collections.abc import Sequence
from contextlib import suppress

from PIL.Image import Image

from redraft.errors import CannotEditError
from redraft.scene.box import Box
from redraft.scene.checks import is_qualified
from redraft.scene.findings import Finding
from redraft.scene.free_form import LETTERING_NOUN, VERBATIM_NOUN, create_free_form_operation
from redraft.scene.instruction_writing import write_lettering_instruction
from redraft.scene.layout import Layout
from redraft.scene.operations import Operation, diff_layouts
from redraft.scene.placement import find_vacated_edges
from redraft.scene.requirement_keys import get_box_requirements, get_open_claims
from redraft.scene.solver import solve_layout
from redraft.scene.spec import Spec
from redraft.scene.text_requirements import get_text_requirements
from redraft.tools.editing.context import EditContext
from redraft.tools.editing.matting import TRUNCATION_MESSAGE
from redraft.tools.editing.support_surface import SupportSurfaceChecker
from redraft.tools.meter import check_limits

LOCAL_KINDS = ("count", "absence", "attribute", "position", "size", "edit", "text")
MAX_OPERATIONS = 30


def find_repairable_keys(findings: list[Finding], spec: Spec, caution: float) -> list[str]:
    """Return the keys of the unqualified requirements that edits should repair.

    Their probability of being violated is at least `caution`, or an artifact keeps them from `met`.
    """
    requirements = get_box_requirements(spec)
    qualified_keys = {key for key, entry in requirements.items() if is_qualified(entry, spec)}
    return [
        finding.requirement_key
        for finding in findings
        if finding.kind in LOCAL_KINDS and finding.status != "met"
        if finding.has_artifacts or (finding.status == "unmet" and finding.chance <= 1 - caution)
        if finding.requirement_key not in qualified_keys
    ]


def needs_controller(findings: list[Finding], spec: Spec) -> bool:
    """Return whether an unmet open claim, such as "behind", relates two objects of `spec`."""
    nouns = {requirement.noun for requirement in spec.objects}
    unmet_keys = {finding.requirement_key for finding in findings if finding.status == "unmet"}
    return any(
        key in unmet_keys and sum(noun in claim for noun in nouns) >= 2
        for key, claim in get_open_claims(spec).items()
    )


def plan_lettering(findings: list[Finding], spec: Spec, layout: Layout) -> list[Operation]:
    """Plan one operation for each `text` finding, at the wrong text or else on the whole image."""
    requirements = get_text_requirements(spec)
    return [
        create_free_form_operation(
            LETTERING_NOUN,
            write_lettering_instruction(
                requirements[finding.requirement_key], bool(finding.things)
            ),
            Box.from_union([line.box for line in finding.things] or [layout.image_bounds]),
            layout.next_id + index,
        )
        for index, finding in enumerate(findings)
    ]


def plan_verbatim_edit(instruction: str, layout: Layout, user_box: Box | None) -> list[Operation]:
    """Plan to send `instruction` as written, for the user's selection or else the whole image."""
    boxes = [each.box for each in layout.things if each.is_user_selected] or [layout.image_bounds]
    box = user_box or Box.from_union(boxes)
    return [create_free_form_operation(VERBATIM_NOUN, instruction, box, layout.next_id)]


def plan_edits(
    image: Image,
    spec: Spec,
    layout: Layout,
    repair_keys: list[str],
    edit_context: EditContext,
    failed_operations: Sequence[Operation],
) -> list[Operation]:
    """Plan the repair of all `repair_keys`, or else of a greedily chosen subset."""
    needs_support = edit_context.is_user_image and not edit_context.supports_object_inpainting
    support_checker = SupportSurfaceChecker(image, layout) if needs_support else None

    def solve_target_layout(keys: list[str]) -> Layout:
        if support_checker:
            # On failure, the unconstrained plan is rejected below with a more specific message.
            with suppress(CannotEditError):
                is_allowed = support_checker.is_supported
                return solve_layout(
                    spec, layout, False, keys, failed_operations, is_allowed, check_limits
                )
        strict = not edit_context.is_user_image
        return solve_layout(
            spec, layout, strict, keys, failed_operations, check_limits=check_limits
        )

    def plan_operations(keys: list[str]) -> list[Operation]:
        operations = diff_layouts(layout, solve_target_layout(keys))
        if len(operations) > MAX_OPERATIONS:
            raise CannotEditError(
                f"The plan needs {len(operations)} operations, over the limit of {MAX_OPERATIONS}."
            )
        for operation in operations:
            before, destination = operation.before, operation.scene_object.box
            if (
                before
                and operation.is_move
                and find_vacated_edges(before.box, destination, layout.image_bounds)
            ):
                raise CannotEditError(f"Cannot {operation}: {TRUNCATION_MESSAGE}")
        edit_context.validate_operations(operations, layout)
        if support_checker:
            support_checker.validate_operations(
                [operation for operation in operations if not edit_context.is_instructed(operation)]
            )
        return operations

    try:
        return plan_operations(repair_keys)
    except CannotEditError:
        feasible_keys: list[str] = []
        operations: list[Operation] = []
        for key in repair_keys if len(repair_keys) > 1 else []:
            with suppress(CannotEditError):
                operations = plan_operations([*feasible_keys, key])
                feasible_keys.append(key)
        if not operations:
            raise
        return operations
