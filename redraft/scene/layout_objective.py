"""What the solver minimizes: first the number of violations, then the cost of the edits."""

from dataclasses import dataclass

from redraft.scene import checks
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation, diff_layouts
from redraft.scene.placement import (
    compute_move_cost,
    is_truncated,
)
from redraft.scene.requirement_keys import BoxRequirement
from redraft.scene.spec import ObjectRequirement, Relation, Spec

OPERATION_COSTS = {"change": 1.0, "move": 1.5, "add": 3.0, "delete": 3.0}
FAILED_OPERATION_PENALTY = 2.0


@dataclass
class LayoutObjective:
    """Scores candidate layouts, whose scores are binarized, against `requirements`."""

    spec: Spec
    initial_layout: Layout
    strict: bool
    failed_operations: list[Operation]
    requirements: list[BoxRequirement]
    check_limits: checks.LimitCheck

    def count_shortfall(self, requirement: BoxRequirement, layout: Layout) -> int:
        """Return the number of missing objects (positive) or surplus ones (negative)."""
        if isinstance(requirement, Relation):
            subjects = self.find_subjects(requirement, layout)
            satisfied_count = sum(probability == 1 for _, probability in subjects)
            return max(checks.count_required_subjects(requirement, self.spec) - satisfied_count, 0)
        count = len(self.find_matches(requirement, layout))
        has_surplus = requirement.at_most is not None and count > requirement.at_most
        return (
            (requirement.at_most or 0) - count
            if has_surplus
            else max(requirement.at_least - count, 0)
        )

    def find_subjects(self, relation: Relation, layout: Layout) -> list[tuple[SceneObject, float]]:
        return checks.score_relation_subjects(
            relation, self.spec, layout, self.strict, self.check_limits
        )

    def find_matches(self, requirement: ObjectRequirement, layout: Layout) -> list[SceneObject]:
        return [
            scene_object
            for scene_object, p in checks.score_matches(requirement, layout, self.strict)
            if p == 1
        ]

    def count_violations(self, layout: Layout) -> int:
        self.check_limits()
        return sum(
            abs(self.count_shortfall(requirement, layout)) for requirement in self.requirements
        )

    def compute_cost(self, layout: Layout) -> float:
        cost, image_bounds = 0.0, layout.image_bounds
        for operation in diff_layouts(self.initial_layout, layout):
            cost += (
                OPERATION_COSTS[operation.kind]
                + operation.scene_object.box.area / image_bounds.area
            )
            cost += FAILED_OPERATION_PENALTY * any(
                _is_similar(operation, other) for other in self.failed_operations
            )
            # Prefer to change an untruncated object and delete a truncated one.
            cost += 0.5 * (
                operation.kind == "change"
                and is_truncated(operation.scene_object.box, image_bounds)
            )
            if operation.is_move and operation.before:
                cost += float(
                    compute_move_cost(
                        operation.before, operation.scene_object.box.xyxy, image_bounds
                    )
                )
                cost += 2 * is_truncated(operation.before.box, image_bounds)
        return cost


def _is_similar(first: Operation, second: Operation) -> bool:
    return (
        first.kind == second.kind
        and first.scene_object.noun == second.scene_object.noun
        and first.scene_object.box.compute_iou(second.scene_object.box) > 0.5
    )
