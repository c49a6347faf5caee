"""Selects each step's objects under all constraints: description, exceptions and `target`."""

from contextlib import suppress
from dataclasses import dataclass, field

from redraft.errors import CannotEditError
from redraft.scene.commands import EditCommand, ObjectSelector
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.selection import (
    ATTRIBUTE_THRESHOLD,
    Selection,
    format_candidates,
    get_attribute_probability,
    has_similar_attributes,
)
from redraft.scene.selector_matching import is_mismatch, select_objects

SAME_OBJECT_IOU = 0.5  # Of two detections with different nouns, such as "animal" and "dog".
PART_OVERLAP = 0.8  # The fraction of a part's box that lies inside the whole.
SOURCE_MARGIN = 0.25  # How far an object may be from its `source`, as a fraction of its height.


@dataclass
class TargetSelector:
    """Call `select_step` for each of `commands` in order, then `require_user_selection_used`.

    `user_selection` holds the objects that the `target` argument selects. `min_confidence` is the
    `caution` setting.
    """

    commands: list[EditCommand]
    user_selection: list[SceneObject]
    min_confidence: float
    # Possible targets that are left unchanged, by id.
    ambiguous_objects: dict[int, SceneObject] = field(default_factory=dict)
    _previous_targets: list[SceneObject] = field(default_factory=list)
    _is_user_selection_used: bool = False

    def select_step(
        self, command: EditCommand, layout: Layout
    ) -> tuple[list[SceneObject], list[SceneObject]]:
        """Return the objects of `command.target` and of `command.other`."""
        targets: list[SceneObject] = []
        others: list[SceneObject] = []
        if command.target:
            targets = self._select_targets(command, command.target, layout)
            self._require_source(command.source, targets, layout)
        if other := command.other:
            if not command.target:
                others = self._select_objects(other, layout).objects
            elif other.is_pronoun:
                raise CannotEditError("Name the second object. `target` selects only the first.")
            else:
                others = select_objects(other, layout, self.min_confidence).objects
        if shared_objects := [scene_object for scene_object in targets if scene_object in others]:
            raise CannotEditError(
                f"Both objects of the step are {format_candidates(shared_objects)}."
            )
        if command.verb == "swap" and self._find_kept_ids(command, others, layout):
            raise _create_conflict_error(others)
        self._previous_targets = targets
        return targets, others

    def require_user_selection_used(self) -> None:
        if self.user_selection and not self._is_user_selection_used:
            raise self._create_mismatch_error()

    def _select_targets(
        self, command: EditCommand, target: ObjectSelector, layout: Layout
    ) -> list[SceneObject]:
        try:
            selection = self._select_objects(target, layout)
        except CannotEditError:
            # A source can disambiguate: "remove the cup from the table".
            if command.source and not target.anchors:
                located = target.replace_fields(relation="on", anchors=[command.source])
                with suppress(CannotEditError):
                    return self._select_targets(command, located, layout)
            # An exception can disambiguate a count: "the red ball, but not the left one".
            if not command.kept or target.pick not in ("only", "all") or target.size:
                raise
            instances = [
                scene_object for scene_object in layout.things if scene_object.noun == target.noun
            ]
            kept_ids = self._find_kept_ids(command, instances, layout)
            remaining = layout.replace_fields(
                things=[candidate for candidate in layout.things if candidate.id not in kept_ids]
            )
            selection = self._select_objects(target, remaining)
        kept_ids = self._find_kept_ids(
            command, [*selection.objects, *selection.low_confidence_objects], layout
        )
        self.ambiguous_objects |= {
            scene_object.id: scene_object
            for scene_object in selection.low_confidence_objects
            if scene_object.id not in kept_ids
        }
        if targets := [
            scene_object for scene_object in selection.objects if scene_object.id not in kept_ids
        ]:
            return targets
        raise _create_conflict_error(selection.objects)

    def _select_objects(self, selector: ObjectSelector, layout: Layout) -> Selection:
        if selector.is_pronoun and not (self.user_selection or self._previous_targets):
            raise CannotEditError("Name the object to edit, or select it with `target`.")
        if selector.is_pronoun:
            self._is_user_selection_used = True
            return Selection(self.user_selection or self._previous_targets)
        if selection := self._match_user_selection(selector, layout):
            self._is_user_selection_used = True
            return selection
        if self.user_selection and not self._has_several_targets():
            raise self._create_mismatch_error()
        return select_objects(selector, layout, self.min_confidence)

    def _match_user_selection(self, selector: ObjectSelector, layout: Layout) -> Selection | None:
        """Return None if `selector` describes no object of `user_selection`."""
        matches = [
            scene_object
            for scene_object in self.user_selection
            if selector.noun in (None, scene_object.noun) and selector.id in (None, scene_object.id)
        ]
        if self._has_several_targets():
            # An uncertain attribute must not bind the user's selection to another step's object.
            matches = [
                scene_object
                for scene_object in matches
                if not scene_object.attributes
                or has_similar_attributes(scene_object, selector.appearance)
            ]
        if not matches or (
            len(matches) == 1 and is_mismatch(selector, matches[0], layout, self.min_confidence)
        ):
            return None
        if len(matches) == 1 and (selector.count or 1) == 1:
            return Selection(matches)
        if selector.size:
            # The selected objects may all be small, relative to those outside the selection.
            with suppress(CannotEditError):
                size_matches = select_objects(selector, layout, self.min_confidence).objects
                if all(scene_object in size_matches for scene_object in matches):
                    return Selection(matches)
        anchors = [
            each for each in layout.things if selector.anchors and each.noun != selector.noun
        ]
        restricted = layout.replace_fields(
            things=[*matches, *anchors] if selector.noun else matches
        )
        return select_objects(selector, restricted, self.min_confidence)

    def _has_several_targets(self) -> bool:
        selectors = [command.target or command.other for command in self.commands]
        return any(selector != selectors[0] for selector in selectors)

    def _find_kept_ids(
        self, command: EditCommand, targets: list[SceneObject], layout: Layout
    ) -> set[int]:
        """Return the ids of the `targets` that `command.kept` protects, certainly or possibly."""
        certain: set[int] = set()
        possible: set[int] = set()
        for selector in command.kept:
            selection = self._select_kept_objects(selector, targets, layout)
            certain |= _match_ids(selection.objects, targets)
            possible |= _match_ids(selection.low_confidence_objects, targets)
        self.ambiguous_objects |= {
            candidate.id: candidate for candidate in targets if candidate.id in possible - certain
        }
        return certain | possible

    def _select_kept_objects(
        self, kept: ObjectSelector, targets: list[SceneObject], layout: Layout
    ) -> Selection:
        same_noun = [each for each in layout.likely if kept.is_generic or each.noun == kept.noun]
        min_probability = min(1 - self.min_confidence, ATTRIBUTE_THRESHOLD)
        instances = [
            candidate
            for candidate in same_noun
            if get_attribute_probability(candidate, kept.appearance) > min_probability
        ]
        # A low-confidence match elsewhere does not show that the kept object is not a target.
        is_found = any(
            get_attribute_probability(scene_object, kept.appearance) > ATTRIBUTE_THRESHOLD
            for scene_object in instances
        )
        if kept.id is None and not _match_ids(instances, targets):
            parts = [
                scene_object
                for scene_object in instances
                if any(
                    scene_object.noun != target.noun
                    and scene_object.box.compute_containment_ratio(target.box) > PART_OVERLAP
                    for target in targets
                )
            ]
            if parts and not kept.is_optional:
                raise CannotEditError(
                    f"Cannot keep {format_candidates(parts)}: it lies inside an object to edit."
                )
            if is_found or (kept.is_optional and not _match_ids(same_noun, targets)):
                return Selection([])
        try:
            return select_objects(kept, layout, self.min_confidence)
        except CannotEditError as error:
            reason = str(error).rpartition(". ")[0] or str(error).rstrip(".")
            raise CannotEditError(
                f"Cannot identify the object to keep. {reason}. Name it by its id."
            ) from None

    def _require_source(
        self, source: ObjectSelector | None, targets: list[SceneObject], layout: Layout
    ) -> None:
        """Reject a target that is away from every `source` object: "the cup from the table"."""
        sources = [
            scene_object
            for scene_object in layout.likely
            if source and scene_object.noun == source.noun
        ]
        if source and sources:
            with suppress(CannotEditError):
                sources = select_objects(source, layout, self.min_confidence).objects
        for target in targets if sources else []:
            padded_box = target.box.pad_by(SOURCE_MARGIN * target.box.height)
            if not any(
                padded_box.compute_intersection_area(source_object.box) for source_object in sources
            ):
                raise CannotEditError(
                    f"Mismatch: {format_candidates([target])} is not on or in "
                    f"{format_candidates(sources)}."
                )

    def _create_mismatch_error(self) -> CannotEditError:
        return CannotEditError(
            f"Mismatch: `target` selects {format_candidates(self.user_selection)}, which the "
            "instruction does not describe. Correct `target` or the description."
        )


def _match_ids(kept: list[SceneObject], targets: list[SceneObject]) -> set[int]:
    return {
        target.id
        for target in targets
        for scene_object in kept
        if scene_object.id == target.id
        or (
            scene_object.noun != target.noun
            and scene_object.box.compute_iou(target.box) > SAME_OBJECT_IOU
        )
    }


def _create_conflict_error(objects: list[SceneObject]) -> CannotEditError:
    return CannotEditError(
        f"The instruction both edits and keeps {format_candidates(objects)}, "
        "so nothing was changed."
    )
