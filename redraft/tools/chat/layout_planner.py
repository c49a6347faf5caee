"""SLD's LLM controller: plans the target layout from the detected layout.

The text of each `ValueError` is sent in the repair request, so it is part of a response cache key.
"""

from collections import Counter
from itertools import count

from redraft.errors import CannotEditError
from redraft.scene.box import Box
from redraft.scene.checks import describe_violations
from redraft.scene.inflection import singularize
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import is_same_box
from redraft.scene.spec import Spec
from redraft.schema import FrozenModel
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.structured_output import (
    InvalidResponseError,
    normalize_term,
    normalize_text,
)

# Fractions of the image width or height.
ROUNDING_TOLERANCE = 0.006  # Models often copy a box to two decimals.
# An edge up to this far outside the image is clipped. Beyond it, the box is rejected.
MAX_OVERSHOOT = 0.02
MIN_BOX_SIDE = 0.01


class NormalizedBox(FrozenModel):
    """A box in xyxy order, as fractions of the image width and height from the top left."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def from_pixel_box(cls, box: Box, layout: Layout) -> NormalizedBox:
        sides = (layout.width, layout.height) * 2
        edges = zip(cls.model_fields, box.xyxy, sides, strict=True)
        return cls(**{name: round(edge / side, 3) for name, edge, side in edges})

    def is_close_to(self, box: Box, layout: Layout) -> bool:
        return all(
            abs(getattr(self, name) - edge) <= ROUNDING_TOLERANCE
            for name, edge in self.from_pixel_box(box, layout)
        )

    def to_pixel_box(self, layout: Layout) -> Box:
        if not all(-MAX_OVERSHOOT <= edge <= 1 + MAX_OVERSHOOT for _, edge in self):
            raise ValueError(f"the box {self} is not in fractions from 0 to 1")
        left, top, right, bottom = (min(max(edge, 0), 1) for _, edge in self)
        if min(right - left, bottom - top) < MIN_BOX_SIDE:
            raise ValueError(f"the box {self} needs left < right and top < bottom, by a margin")
        width, height = layout.width, layout.height
        return Box.of(left * width, top * height, right * width, bottom * height)


class LayoutItem(FrozenModel):
    id: int
    noun: str
    attributes: list[str] = []
    box: NormalizedBox
    repaint: str | None = None


class LayoutResponse(FrozenModel):
    reasoning: str
    objects: list[LayoutItem]


def plan_layout(
    chat: ChatClient, spec: Spec, layout: Layout, instruction: str | None = None
) -> Layout:
    """Return a layout that satisfies `spec` and, if given, applies `instruction`.

    Objects that the model leaves unchanged, and low-confidence objects, are returned exactly as
    they are. Raises `CannotEditError` if the layout is invalid or violates `spec` after one repair
    request.
    """
    data = {
        "picture": {"width": layout.width, "height": layout.height},
        "objects": [
            _create_item(scene_object, layout).model_dump() for scene_object in layout.likely
        ],
        "keep_clear": [
            NormalizedBox.from_pixel_box(box, layout).model_dump() for box in layout.obstacles
        ],
        "next_id": layout.next_id,
        "checklist": spec.model_dump(include={"objects", "relations", "open"}),
    }
    if instruction is None:
        prompt_name, task_data = (
            "layout_correction",
            {"prompt": spec.prompt, "faults": describe_violations(spec, layout)},
        )
    else:
        prompt_name, task_data = "layout_editing", {"instruction": instruction}

    def convert_response(response: LayoutResponse) -> Layout:
        target = _build_target_layout(layout, response.objects)
        if instruction is None:
            _require_unmentioned_objects(spec, layout, target)
        if violations := describe_violations(spec, target):
            raise ValueError(f"the layout still fails the checklist: {'; '.join(violations)}")
        return target

    try:
        return chat.request_structured(
            ["layout", prompt_name], task_data | data, LayoutResponse, convert_response
        )
    except InvalidResponseError as error:
        raise CannotEditError(f"Layout planning failed. {error}") from None


def _create_item(scene_object: SceneObject, layout: Layout) -> LayoutItem:
    box = NormalizedBox.from_pixel_box(scene_object.box, layout)
    return LayoutItem(
        id=scene_object.id,
        noun=scene_object.noun,
        attributes=scene_object.present_attributes,
        box=box,
    )


def _build_target_layout(layout: Layout, items: list[LayoutItem]) -> Layout:
    for object_id, use_count in Counter(item.id for item in items).items():
        if use_count > 1:
            raise ValueError(f"the id {object_id} is used {use_count} times")
    items = [
        item.replace_fields(
            noun=singularize(normalize_term(item.noun)),
            attributes=[*map(normalize_term, item.attributes)],
        )
        for item in items
    ]
    # A new object must not reuse the id of a low-confidence object, which the model is not shown.
    new_ids = count(layout.next_id)
    planned_objects = {}
    for item, existing_object in zip(items, _match_existing_objects(layout, items), strict=True):
        scene_object = (
            _update_object(item, existing_object, layout)
            if existing_object
            else _create_object(item, next(new_ids), layout)
        )
        planned_objects[scene_object.id] = scene_object
    retained = {
        scene_object.id: scene_object
        for scene_object in layout.things
        if scene_object.id in planned_objects or scene_object not in layout.likely
    }
    return layout.replace_fields(things=list((retained | planned_objects).values()))


def _match_existing_objects(layout: Layout, items: list[LayoutItem]) -> list[SceneObject | None]:
    """Return the existing object for each item, or None for a new object.

    A model that deletes one cat tends to renumber the rest, which would be read as moves. For a
    noun that has lost an id, items are therefore matched by box before they are matched by id.
    """
    unmatched = {scene_object.id: scene_object for scene_object in layout.likely}
    response_keys = {(item.id, item.noun) for item in items}
    nouns_with_removed_ids = {
        scene_object.noun
        for scene_object in unmatched.values()
        if (scene_object.id, scene_object.noun) not in response_keys
    }
    matched_by_position: dict[int, SceneObject] = {}
    for item in items:
        for scene_object in unmatched.values():
            if item.noun == scene_object.noun in nouns_with_removed_ids and item.box.is_close_to(
                scene_object.box, layout
            ):
                matched_by_position[item.id] = unmatched.pop(scene_object.id)
                break
    return [matched_by_position.get(item.id) or unmatched.get(item.id) for item in items]


def _create_object(item: LayoutItem, object_id: int, layout: Layout) -> SceneObject:
    attributes = dict.fromkeys(item.attributes, 1.0)
    return SceneObject(
        id=object_id, noun=item.noun, box=item.box.to_pixel_box(layout), attributes=attributes
    )


def _update_object(item: LayoutItem, scene_object: SceneObject, layout: Layout) -> SceneObject:
    if not item.box.is_close_to(scene_object.box, layout):
        box = item.box.to_pixel_box(layout)
        scene_object = (
            scene_object
            if is_same_box(box, scene_object.box)
            else scene_object.replace_fields(box=box)
        )
    if item.repaint:
        scene_object = scene_object.replace_fields(repaint=normalize_text(item.repaint))
    if item.noun != scene_object.noun:
        return scene_object.replace_fields(
            noun=item.noun, score=1.0, attributes=dict.fromkeys(item.attributes, 1.0)
        )
    # Omitting an attribute changes no pixel, so it is removed only if another one is added.
    if added := [
        attribute
        for attribute in item.attributes
        if attribute not in scene_object.present_attributes
    ]:
        removed = [
            attribute
            for attribute in scene_object.present_attributes
            if attribute not in item.attributes
        ]
        changes = dict.fromkeys(removed, 0.0) | dict.fromkeys(added, 1.0)
        return scene_object.replace_fields(attributes=scene_object.attributes | changes)
    return scene_object


def _require_unmentioned_objects(spec: Spec, layout: Layout, target: Layout) -> None:
    required_nouns = {requirement.noun for requirement in spec.objects}
    target_ids = {scene_object.id for scene_object in target.things}
    for scene_object in layout.likely:
        if scene_object.noun not in required_nouns and scene_object.id not in target_ids:
            raise ValueError(
                f"it deletes {scene_object.label}, which the checklist does not mention"
            )
