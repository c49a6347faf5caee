"""Finds the layout that satisfies a `Spec` at the lowest edit cost, by best-first search.

Each step repairs part of one requirement. Cheaper steps are expanded first: a recoloring before a
move, and a move before an addition or a deletion.
"""

import heapq
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

from redraft.errors import CannotEditError
from redraft.scene import checks
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLORS, is_color
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.layout_objective import LayoutObjective
from redraft.scene.operations import Operation, apply_operations, diff_layouts
from redraft.scene.placement import (
    PlacementFilter,
    create_object,
    find_free_positions,
    list_templates,
    resize_object,
    swap_positions,
)
from redraft.scene.requirement_keys import get_box_requirements
from redraft.scene.spatial_relations import score_region, score_relation
from redraft.scene.spec import ObjectRequirement, Relation, RelationKind, Spec

EXTRA_EXPANSIONS = 40  # Beyond one for each missing or surplus object.


def solve_layout(
    spec: Spec,
    layout: Layout,
    strict: bool = True,
    repair_keys: Collection[str] | None = None,
    failed_operations: Sequence[Operation] = (),
    is_allowed: PlacementFilter = lambda before, after: True,
    check_limits: checks.LimitCheck = lambda: None,
) -> Layout:
    """Return the target layout, or raise `CannotEditError` if there is none.

    Only the requirements in `repair_keys` are repaired, or all if it is None. If any is, artifacts
    are deleted too. A qualified requirement is never repaired, and never newly violated.
    `failed_operations` are avoided if there is an alternative. `is_allowed` can exclude a free
    position. `check_limits` is called throughout the search.
    """
    artifacts = [
        scene_object
        for scene_object in layout.things
        if scene_object.flawed and (repair_keys is None or repair_keys)
    ]
    ambiguous_boxes = [
        each.box
        for each in layout.things
        if each.score > 0.25 and not each.is_confident and each not in artifacts
    ]
    initial_layout = checks.binarize_scores(layout).replace_fields(
        obstacles=layout.obstacles + ambiguous_boxes
    )
    search = _Search(
        spec, initial_layout, strict, list(failed_operations), [], check_limits, is_allowed
    )
    search.requirements = [
        requirement
        for key, requirement in get_box_requirements(spec).items()
        if (
            (repair_keys is None or key in repair_keys)
            and not checks.is_qualified(requirement, spec)
        )
        or not search.count_shortfall(requirement, initial_layout)
    ]
    # The search excludes low-confidence objects, whose ids an added object must not reuse.
    id_offset = layout.next_id - initial_layout.next_id
    operations = [
        operation.replace_fields(
            after=operation.scene_object.replace_fields(id=operation.scene_object.id + id_offset)
        )
        if operation.kind == "add"
        else operation
        for operation in diff_layouts(initial_layout, search.find_layout())
    ]
    return apply_operations(
        layout, operations + [Operation(kind="delete", before=each) for each in artifacts]
    )


def assign_attributes(scene_object: SceneObject, attributes: list[str]) -> SceneObject:
    """Add `attributes` with probability 1. A new color replaces the existing ones."""
    is_recolored = any(map(is_color, attributes))
    kept = {k: v for k, v in scene_object.attributes.items() if not (is_recolored and is_color(k))}
    return scene_object.replace_fields(attributes=kept | dict.fromkeys(attributes, 1.0))


def holds_under_jitter(box: Box, score_box: Callable[[Box], float]) -> bool:
    """Return whether `score_box` stays 1 when `box` is shifted by a typical detection error."""
    offsets = product(
        [-0.06 * box.width, 0.06 * box.width], [-0.06 * box.height, 0.06 * box.height]
    )
    return score_box(box) == 1 and all(
        score_box(box.translate_by(*offset)) == 1 for offset in offsets
    )


@dataclass
class _Search(LayoutObjective):
    is_allowed: PlacementFilter

    def find_layout(self) -> Layout:
        queue = [(self.count_violations(self.initial_layout), 0.0, 0, self.initial_layout)]
        visited: set[str] = set()
        for _ in range(queue[0][0] + EXTRA_EXPANSIONS):
            if not queue:
                break
            violation_count, _, _, layout = heapq.heappop(queue)
            if not violation_count:
                return layout
            for successor in self.expand_layout(layout):
                if (key := successor.model_dump_json()) not in visited:
                    visited.add(key)
                    priority = self.count_violations(successor), self.compute_cost(successor)
                    heapq.heappush(queue, (*priority, len(visited), successor))
        raise CannotEditError(
            "There is no workable layout: the requested changes do not fit in the "
            f"{self.initial_layout.width} x {self.initial_layout.height} image."
        )

    def expand_layout(self, layout: Layout) -> Iterator[Layout]:
        """Yield repairs of the first violated requirement, shortfalls before surpluses."""
        violations = [
            (requirement, self.count_shortfall(requirement, layout))
            for requirement in self.requirements
        ]
        violations = [
            pair for pair in violations if pair[1] and not checks.is_qualified(pair[0], self.spec)
        ]
        if not violations:
            return iter(())
        requirement, shortfall = min(
            violations, key=lambda pair: (isinstance(pair[0], Relation), pair[1] < 0)
        )
        if isinstance(requirement, Relation):
            return self.repair_relation(requirement, layout)
        return (
            self.repair_shortfall(requirement, layout)
            if shortfall > 0
            else self.repair_surplus(requirement, layout)
        )

    def repair_shortfall(self, requirement: ObjectRequirement, layout: Layout) -> Iterator[Layout]:
        def score_box(box: Box) -> float:
            return (
                score_region(box, requirement.place, layout.image_bounds, True)
                if requirement.place
                else 1
            )

        matches = self.find_matches(requirement, layout)
        for scene_object in layout.things:
            if scene_object.noun == requirement.noun and scene_object not in matches:
                scene_object = assign_attributes(scene_object, requirement.attributes)
                if score_box(scene_object.box):
                    yield layout.upsert_object(scene_object)
                else:
                    yield from self.generate_moves(scene_object, layout, score_box)
        if requirement.place:
            for scene_object, other in product(layout.things, repeat=2):
                if (
                    scene_object.noun == requirement.noun
                    and not score_box(scene_object.box)
                    and score_box(other.box)
                ):
                    yield from self.generate_swaps(scene_object, other, layout)
        new_object = create_object(requirement.noun, requirement.attributes, layout)
        additions = (
            list(self.generate_moves(template, layout, score_box))
            for template in list_templates(new_object, layout)
        )
        yield from next(filter(None, additions), None) or self.clear_space(layout)

    def repair_surplus(self, requirement: ObjectRequirement, layout: Layout) -> Iterator[Layout]:
        for scene_object in self.find_matches(requirement, layout):
            yield (reduced_layout := layout.remove_object(scene_object))
            if self.count_violations(reduced_layout) < self.count_violations(layout):
                continue
            # Another requirement needs the object, so it only has to stop matching this one.
            if any(map(is_color, requirement.attributes)):
                required = {name for entry in self.spec.objects for name in entry.attributes}
                if color := next((name for name in BASIC_COLORS if name not in required), None):
                    yield layout.upsert_object(assign_attributes(scene_object, [color]))
            if region := requirement.place:
                yield from self.generate_moves(
                    scene_object,
                    layout,
                    lambda box: 1 - score_region(box, region, layout.image_bounds),
                )

    def repair_relation(self, relation: Relation, layout: Layout) -> Iterator[Layout]:
        scored_subjects = self.find_subjects(relation, layout)
        subjects = self.find_matches(self.spec.objects[relation.subject], layout)
        violating_subjects = [
            scene_object
            for scene_object, probability in scored_subjects
            if probability < 1 and scene_object in subjects
        ]
        groups = [self.find_matches(self.spec.objects[index], layout) for index in relation.others]
        for subject, *others in islice(product(violating_subjects, *groups), 8):
            if len({scene_object.id for scene_object in [subject, *others]}) > len(others):
                yield from self.satisfy_relation(subject, relation.kind, others, layout)

    def satisfy_relation(
        self, subject: SceneObject, kind: RelationKind, others: list[SceneObject], layout: Layout
    ) -> Iterator[Layout]:
        other, boxes = others[0], [scene_object.box for scene_object in others]
        if score_relation(subject.box, kind, boxes, self.strict) == 1:
            return
        if kind in ("larger than", "smaller than"):
            large, small = (subject, other) if kind == "larger than" else (other, subject)
            factor = (1.6 * small.box.area / large.box.area) ** 0.5
            for scene_object in (
                resize_object(large, factor, layout.image_bounds),
                resize_object(small, 1 / factor, layout.image_bounds),
            ):
                if scene_object:
                    yield from self.generate_moves(scene_object, layout, lambda box: 1)
            return
        support = other if kind == "on" else None
        successors = [
            *self.generate_moves(
                subject, layout, lambda box: score_relation(box, kind, boxes, True), support
            ),
            *self.generate_moves(
                other,
                layout,
                lambda box: score_relation(subject.box, kind, [box, *boxes[1:]], True),
            ),
        ]
        yield from successors
        for other in others:
            yield from self.generate_swaps(subject, other, layout)
        if not successors:
            # Each object blocks the other, so one is first moved to an edge.
            for region in ("left", "right", "top", "bottom"):
                yield from self.move_to_edge(others[0], region, layout)

    def move_to_edge(
        self, scene_object: SceneObject, region: str, layout: Layout
    ) -> Iterator[Layout]:
        edge = {"left": 0, "top": 1, "right": 2, "bottom": 3}[region]
        gap = layout.image_bounds.xyxy[edge] - scene_object.box.xyxy[edge]
        shifted = scene_object.replace_fields(
            box=scene_object.box.translate_by(*((0, gap) if edge % 2 else (gap, 0)))
        )
        for box in islice(find_free_positions(shifted, layout), 1):
            yield layout.upsert_object(scene_object.replace_fields(box=box))

    def clear_space(self, layout: Layout) -> Iterator[Layout]:
        for scene_object, region in product(layout.things[:6], ("left", "right", "top", "bottom")):
            yield from self.move_to_edge(scene_object, region, layout)

    def generate_swaps(
        self, first: SceneObject, second: SceneObject, layout: Layout
    ) -> Iterator[Layout]:
        first, second = swap_positions(first, second, layout.image_bounds)
        layout = layout.upsert_object(first).upsert_object(second)
        for scene_object in (first, second):
            if (box := next(find_free_positions(scene_object, layout), None)) is None:
                return
            layout = layout.upsert_object(scene_object.replace_fields(box=box))
        yield layout

    def generate_moves(
        self,
        scene_object: SceneObject,
        layout: Layout,
        score_box: Callable[[Box], float],
        support: SceneObject | None = None,
    ) -> Iterator[Layout]:
        """Yield the cheapest position with `score_box` 1, then any that leave fewer violations."""
        before = next(
            (old for old in self.initial_layout.things if old.id == scene_object.id), None
        )

        def is_usable(box: Box) -> bool:
            self.check_limits()
            return holds_under_jitter(box, score_box) and self.is_allowed(
                before, scene_object.replace_fields(box=box)
            )

        usable_boxes = filter(is_usable, find_free_positions(scene_object, layout, support))
        failed_boxes = [
            operation.scene_object.box
            for operation in self.failed_operations
            if operation.after and operation.scene_object.noun == scene_object.noun
        ]
        has_spatial_constraints = any(
            isinstance(requirement, Relation) or requirement.place
            for requirement in self.requirements
        )
        best_rank = None
        for box in islice(usable_boxes, 200 if has_spatial_constraints or failed_boxes else 1):
            successor = layout.upsert_object(scene_object.replace_fields(box=box))
            rank = (
                self.count_violations(successor),
                any(box.compute_iou(other) > 0.5 for other in failed_boxes),
            )
            if best_rank is None or rank < best_rank:
                best_rank = rank
                yield successor
            if rank == (0, False):
                return
