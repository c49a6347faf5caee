"""Computes where an edit command puts an object."""

from redraft.errors import CannotEditError
from redraft.scene.box import Box
from redraft.scene.commands import EditCommand
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import is_same_box
from redraft.scene.placement import (
    PlacementFilter,
    find_free_positions,
    find_vacated_edges,
    list_templates,
    move_toward,
)
from redraft.scene.solver import holds_under_jitter
from redraft.scene.spatial_relations import SIDES, score_region, score_relation

BORDER_MARGIN = 0.012  # Of the image width: a truncated object's box may end this far inside.
MIN_DESTINATION_CONTAINMENT = 0.85  # For relation="in".
MAX_CONTAINER_FRACTION = 0.6  # Of the container's width and height, for an object added in it.


def flip_object(scene_object: SceneObject, command: EditCommand, image_bounds: Box) -> SceneObject:
    if scene_object.flip:
        raise CannotEditError(f"Cannot flip {scene_object.label} twice. Run separate edits.")
    box = scene_object.box.pad_by(BORDER_MARGIN * image_bounds.width).clip_to(image_bounds)
    # A flip exposes the cut where the image border truncates one side, as this mirrored box does.
    is_horizontal = command.axis == "horizontal"
    dx, dy = 2 * (image_bounds.x - box.x), 2 * (image_bounds.y - box.y)
    mirrored = box.translate_by(dx, 0) if is_horizontal else box.translate_by(0, dy)
    if find_vacated_edges(box, mirrored, image_bounds):
        raise CannotEditError(f"Cannot flip {scene_object.label}: the image border truncates it.")
    return scene_object.replace_fields(flip=command.axis)


def score_destination(
    box: Box, command: EditCommand, other_boxes: list[Box], image_bounds: Box
) -> float:
    """Return 1 if `box` clearly satisfies the `relation` or the `place` of `command`, else 0."""
    if command.relation == "in":
        ratios = [box.compute_containment_ratio(other) for other in other_boxes]
        return float(max(ratios) > MIN_DESTINATION_CONTAINMENT)
    if command.relation:
        is_between = command.relation == "between"
        groups = [other_boxes] if is_between else [[other] for other in other_boxes]
        return min(score_relation(box, command.relation, group, True) for group in groups)
    return score_region(box, command.place, image_bounds, True) if command.place else 1


def _translate_exactly(scene_object: SceneObject, command: EditCommand, image_bounds: Box) -> Box:
    """Apply `command.offset` or `command.point`. The box may not leave the image any further."""
    old_box = scene_object.box
    if command.point:
        box = Box.from_center(*command.point, old_box.width, old_box.height)
    else:
        box = old_box.translate_by(*command.offset or (0, 0))
    if not is_same_box(box, box.shift_into(image_bounds)):
        raise CannotEditError(
            f"At box={box}, the {scene_object.phrase} would not fit in the "
            f"{image_bounds.width:g} x {image_bounds.height:g} image."
        )
    return box.shift_into(image_bounds)


def position_object(
    scene_object: SceneObject,
    command: EditCommand,
    others: list[SceneObject],
    layout: Layout,
    is_allowed: PlacementFilter | None = None,
) -> SceneObject:
    """Return `scene_object` at its destination. `is_allowed` filters a new object's positions."""
    image_bounds = layout.image_bounds
    if command.point:
        return scene_object.replace_fields(
            box=_translate_exactly(scene_object, command, image_bounds)
        )
    if command.shift or command.offset:
        if command.shift:
            dx, dy = command.shift
            box = scene_object.box.translate_by(dx * image_bounds.width, dy * image_bounds.height)
            box = box.shift_into(image_bounds)
        else:
            box = _translate_exactly(scene_object, command, image_bounds)
        if is_same_box(box, scene_object.box):
            raise CannotEditError(
                f"Cannot move {scene_object.label}: it is at the image border, or the distance is "
                "below 1% of its size."
            )
        return scene_object.replace_fields(box=box)
    if command.closer:
        box = move_toward(
            scene_object, Box.from_union(other.box for other in others), command.closer
        )
        return scene_object.replace_fields(box=box.shift_into(image_bounds))
    if command.relation == "between" and len(others) != 2:
        raise CannotEditError(f'"Between" needs exactly two objects, but {len(others)} match.')

    def score_position(box: Box) -> float:
        return score_destination(box, command, [other.box for other in others], image_bounds)

    if command.place and command.verb == "move":
        # A move to a region starts near its edge, even if the object is already in that half.
        box, sides = scene_object.box, [SIDES.get(word, (0, 0)) for word in command.place.split()]
        dx, dy = map(sum, zip(*sides, strict=True))
        x = (0.5 + 0.3 * dx) * image_bounds.width if dx or not dy else box.x
        y = (0.5 + 0.3 * dy) * image_bounds.height if dy or not dx else box.y
        scene_object = scene_object.replace_fields(
            box=Box.from_center(x, y, box.width, box.height).shift_into(image_bounds)
        )
    if command.relation == "in":
        container = max((other.box for other in others), key=lambda box: box.area)
        box = scene_object.box
        fit = MAX_CONTAINER_FRACTION * min(
            container.width / box.width, container.height / box.height
        )
        scale = min(fit, 1) if command.verb == "add" else 1
        scene_object = scene_object.replace_fields(
            box=Box.from_center(container.x, container.y, scale * box.width, scale * box.height)
        )
        layout = layout.replace_fields(
            things=[each for each in layout.things if each not in others]
        )
    support = others[0] if command.relation == "on" else None
    # These relations name the support, which may differ from that of the other instances.
    is_allowed = None if command.relation in ("on", "in") else is_allowed
    for template in list_templates(scene_object, layout) if is_allowed else [scene_object]:
        for box in find_free_positions(template, layout, support):
            placed = scene_object.replace_fields(box=box)
            if holds_under_jitter(box, score_position) and (
                not is_allowed or is_allowed(None, placed)
            ):
                return placed
    destination = command.relation or command.place or "anywhere"
    condition = " on a supporting surface at its scale" if is_allowed else ""
    raise CannotEditError(
        f"There is no free position for the {scene_object.phrase}{condition} "
        f"(destination: {destination})."
    )
