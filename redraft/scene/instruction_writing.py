"""Writes the text that tells an instruction editor to apply operations."""

from num2words import num2words

from redraft.scene.box import Box
from redraft.scene.command_resolution import UNNAMED_NOUN
from redraft.scene.inflection import add_article, pluralize
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.scene.position_constraints import PositionConstraints
from redraft.scene.text_requirements import TextRequirement

PRESERVATION_CLAUSE = "Keep everything else exactly as it is, including the framing and lighting."
RELATION_PHRASES = {"left of": "to the left of", "right of": "to the right of"}
REGION_PHRASES = {  # A 3 x 3 grid in row-major order.
    "top left": "in the upper left",
    "top": "at the top",
    "top right": "in the upper right",
    "left": "on the left side",
    "centre": "in the center",
    "right": "on the right side",
    "bottom left": "in the lower left",
    "bottom": "at the bottom",
    "bottom right": "in the lower right",
}
MIN_VISIBLE_FRACTION = 0.3  # Of an object's box, inside the window.


def describe_result(operation: Operation) -> str:
    """Return what the operation produces. One instruction covers operations with one result."""
    scene_object = operation.scene_object
    if operation.kind == "delete":
        return ""
    if operation.kind == "change":
        return " and ".join(operation.added_attributes)
    return scene_object.repaint or add_article(scene_object.phrase)


def write_instruction(
    operations: list[Operation], layout: Layout, window: Box, constraints: PositionConstraints
) -> str:
    """Write the instruction for `operations`, which share their kind, noun and result.

    The editor sees only `window` of the image that `layout` describes. `constraints` apply to
    additions.
    """
    first, result = operations[0], describe_result(operations[0])
    targets = [operation.before for operation in operations if operation.before]
    if not targets:
        sentence = _write_addition(operations, layout, window, constraints)
        return f"{sentence} {PRESERVATION_CLAUSE}"
    subject, is_plural = _describe_objects(targets, layout, window), len(targets) > 1
    match first.kind:
        case "delete":
            shadow = "their shadows" if is_plural else "its shadow"
            sentence = f"Remove {subject} and {shadow}, and show the background instead."
        case "change":
            sentence = f"Make {subject} {result}, at the same position and size."
        case "replace":
            replacement = f"{result} each" if is_plural else result
            sentence = f"Replace {subject} with {replacement}, at the same position."
        case _:
            sentence = f"Change {subject} into {result}."
    return f"{sentence} {PRESERVATION_CLAUSE}"


def write_lettering_instruction(requirement: TextRequirement, has_wrong_text: bool) -> str:
    """Write the instruction that corrects, adds or removes text to meet `requirement`."""
    expected, forbidden = (
        " and ".join(f'"{text}"' for text in texts)
        for texts in (requirement.expected, requirement.forbidden)
    )
    if not expected:
        subject = f"the text {forbidden}" if forbidden else "all text"
        return f"Remove {subject}, and show the surface behind it. {PRESERVATION_CLAUSE}"
    action = (
        f"Change the text to read exactly {expected}, in the same font, color and position."
        if has_wrong_text
        else f"Write exactly {expected} in clear letters."
    )
    return f"{action} The image must show {requirement.claim.rstrip('.')}. {PRESERVATION_CLAUSE}"


def _write_addition(
    operations: list[Operation], layout: Layout, window: Box, constraints: PositionConstraints
) -> str:
    new_object, count = operations[0].scene_object, len(operations)
    has_siblings = bool(_list_visible(new_object.noun, layout, window))
    if new_object.repaint:
        phrase = new_object.repaint + (f", {num2words(count)} times" if count > 1 else "")
    elif count > 1 or has_siblings:
        name = pluralize(new_object.phrase) if count > 1 else new_object.phrase
        phrase = f"{num2words(count)}{' more' if has_siblings else ''} {name}"
    else:
        phrase = add_article(new_object.phrase)
    positions = [
        f"{RELATION_PHRASES.get(kind, kind)} "
        + " and ".join(_describe_objects([other], layout, window) for other in others)
        for kind, others in constraints.relations
    ]
    if constraints.regions and window == layout.image_bounds:
        positions += [f"{REGION_PHRASES[region]} of the image" for region in constraints.regions]
    elif constraints.regions or constraints.fixed_box:
        union = Box.from_union(operation.scene_object.box for operation in operations)
        positions.append(_describe_position(union, window))
    return " ".join(filter(None, ["Add", phrase, ", ".join(positions)])) + "."


def _list_visible(noun: str, layout: Layout, window: Box) -> list[SceneObject]:
    return [
        scene_object
        for scene_object in layout.things
        if scene_object.noun == noun and (scene_object.is_confident or scene_object.flawed)
        if scene_object.box.compute_containment_ratio(window) > MIN_VISIBLE_FRACTION
    ]


def _describe_objects(targets: list[SceneObject], layout: Layout, window: Box) -> str:
    """Name `targets`, which share a noun, so that no other object in `window` matches."""
    noun, target_ids = targets[0].noun, {target.id for target in targets}
    if noun == UNNAMED_NOUN:
        return " and ".join(f"the object {_describe_position(t.box, window)}" for t in targets)
    siblings = [each for each in _list_visible(noun, layout, window) if each.id not in target_ids]
    if not siblings:
        return f"the {targets[0].phrase}" if len(targets) == 1 else f"all the {pluralize(noun)}"
    boxes = [scene_object.box for scene_object in [*targets, *siblings]]
    xs, ys = sorted(box.x for box in boxes), sorted(box.y for box in boxes)
    is_row = xs[-1] - xs[0] >= ys[-1] - ys[0]

    def describe_rank(box: Box) -> str:
        rank = xs.index(box.x) if is_row else ys.index(box.y)
        start, end = ("leftmost", "rightmost") if is_row else ("topmost", "lowest")
        if rank in (0, len(boxes) - 1):
            return f"the {end if rank else start} {noun}"
        ordinal = num2words(rank + 1, to="ordinal")
        origin = "left" if is_row else "top"
        return f"the {ordinal} {noun} from the {origin} ({_describe_position(box, window)})"

    return " and ".join(describe_rank(target.box) for target in targets)


def _describe_position(box: Box, window: Box) -> str:
    column, row = (
        min(max(int(3 * fraction), 0), 2)
        for fraction in ((box.x - window.left) / window.width, (box.y - window.top) / window.height)
    )
    return f"{list(REGION_PHRASES.values())[3 * row + column]} of the image"
