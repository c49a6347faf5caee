"""Finds generation artifacts on a uniform background: fused, malformed or two-colored objects.

A detector gives such an object one confident box, although its count or its color is undefined.
"""

from itertools import combinations

import numpy as np
from PIL import Image

from redraft.imaging.color_classification import COLOR_NAMES, HUE_BOUNDARIES, classify_pixels
from redraft.imaging.foreground import (
    compute_search_mask,
    has_uniform_background,
    segment_foreground,
)
from redraft.imaging.masks import Mask, compute_bounding_box, dilate_mask
from redraft.scene.box import Box
from redraft.scene.checks import MIN_DISPLAY_SCORE
from redraft.scene.layout import DETECTION_THRESHOLD, Layout, SceneObject

# The probability that an artifact is one object: about even, and below the threshold so that
# readers of `score` alone do not count it. Only `flawed` identifies an artifact.
ARTIFACT_SCORE = DETECTION_THRESHOLD - 0.01
MIN_BOX_COVERAGE = 0.88
MAX_BOX_OVERLAP = 0.25
MIN_FRAGMENT_FRACTION = 0.003  # Of the image area.
MIN_IDENTICAL_SHAPE_IOU = 0.85
# (score, IoU) pairs. An object is an outlier if it is below both values of any pair, where the
# IoU is that of the most similar shape of the same noun.
OUTLIER_THRESHOLDS = [(0.75, np.inf), (0.93, 0.72), (0.985, 0.6), (np.inf, 0.45)]
MIN_HUE_DISTANCE = 45  # Degrees from the dominant hue.
MAX_SECONDARY_HUE_FRACTION = 0.13  # A leaf or a handle covers less.
MIN_COLOR_PURITY = 0.8
IMPURE_COLOR_PROBABILITY = 0.1


def mark_artifacts(image: Image.Image, layout: Layout, is_closed_set: bool) -> Layout:
    """Set `flawed` on each artifact, and give it `ARTIFACT_SCORE` and the box of its component.

    `is_closed_set` means that the prompt asks only for its objects, so an unnamed foreground
    component is a malformed one of them.
    """
    components = segment_foreground(image) if has_uniform_background(image) else []
    if not components:
        return layout
    foreground = np.logical_or.reduce(components)
    masks = {
        scene_object.id: foreground & compute_search_mask(scene_object.box, image)
        for scene_object in layout.likely
    }
    covered = np.logical_or.reduce([~foreground, *masks.values()])
    boxes = [scene_object.box for scene_object in layout.things] + layout.obstacles
    component_indices = {
        box: _find_component_index(compute_search_mask(box, image), components) for box in boxes
    }
    segmented = [scene_object for scene_object in layout.likely if masks[scene_object.id].any()]
    shapes = [
        (scene_object, _normalize_shape(masks[scene_object.id])) for scene_object in segmented
    ]
    checked_objects = {
        scene_object.id: _check_color(
            _check_shape(scene_object, shape, shapes), image, masks[scene_object.id]
        )
        for scene_object, shape in shapes
    }

    objects = [
        scene_object
        for scene_object in layout.things
        if component_indices[scene_object.box] is None
    ]
    obstacles = layout.obstacles
    for index, component in enumerate(components):
        members = [
            checked_objects.get(each.id, each)
            for each in layout.things
            if component_indices[each.box] == index
        ]
        member_obstacles = [box for box in layout.obstacles if component_indices[box] == index]
        confident = [
            scene_object for scene_object in members if scene_object.score >= DETECTION_THRESHOLD
        ]
        confident_boxes = [scene_object.box for scene_object in confident]
        covering_boxes = confident_boxes if is_closed_set else confident_boxes + member_obstacles
        is_well_formed = not any(scene_object.flawed for scene_object in confident)
        if confident and is_well_formed and _is_partitioned(image, component, covering_boxes):
            objects += confident
        elif not confident and covered[component].mean() > MIN_BOX_COVERAGE:
            continue  # A detached part, such as a leaf, inside the box of its object.
        elif artifacts := (
            confident
            or [scene_object for scene_object in members if scene_object.score >= MIN_DISPLAY_SCORE]
            or _label_fragment(component, shapes if is_closed_set else [], layout.next_id + index)
        ):
            union_box = Box.from_union(
                [*filter(None, [compute_bounding_box(component)]), *confident_boxes]
            )
            objects += [
                scene_object.replace_fields(box=union_box, score=ARTIFACT_SCORE, flawed=True)
                for scene_object in artifacts
            ]
            obstacles = [box for box in obstacles if box not in member_obstacles]
        else:
            objects += members
    return layout.replace_fields(
        things=sorted(objects, key=lambda each: (each.noun, each.box.x)), obstacles=obstacles
    )


def _find_component_index(region: Mask, components: list[Mask]) -> int | None:
    """Return the index of the component that covers most of `region`, or None."""
    intersection_areas = [component[region].sum() for component in components]
    return int(np.argmax(intersection_areas)) if any(intersection_areas) else None


def _is_partitioned(image: Image.Image, component: Mask, boxes: list[Box]) -> bool:
    """Return whether `boxes` cover `component` with little overlap between them."""
    covered = np.logical_or.reduce([compute_search_mask(box, image) for box in boxes])
    return float(covered[component].mean()) >= MIN_BOX_COVERAGE and all(
        a.compute_intersection_area(b) < MAX_BOX_OVERLAP * min(a.area, b.area)
        for a, b in combinations(boxes, 2)
    )


def _normalize_shape(mask: Mask) -> Mask:
    """Center `mask` on its centroid and scale it to a fixed area, in a 48 x 48 array."""
    rows, columns = np.nonzero(mask)
    side = 2.8 * len(rows) ** 0.5
    crop_xyxy = Box.from_center(columns.mean() + 0.5, rows.mean() + 0.5, side, side).xyxy
    return np.asarray(Image.fromarray(mask).transform((48, 48), Image.Transform.EXTENT, crop_xyxy))


def _compute_shape_iou(first: Mask, second: Mask) -> float:
    """Return the IoU of two normalized shapes, allowing a horizontal flip."""
    return max((first & each).sum() / (first | each).sum() for each in (second, second[:, ::-1]))


def _label_fragment(
    component: Mask, shapes: list[tuple[SceneObject, Mask]], new_id: int
) -> list[SceneObject]:
    """Label `component` as the object with the most similar shape, unless it is too small."""
    if not shapes or component.mean() < MIN_FRAGMENT_FRACTION:
        return []
    nearest_object, _ = max(
        shapes, key=lambda pair: _compute_shape_iou(_normalize_shape(component), pair[1])
    )
    return [nearest_object.replace_fields(id=new_id, attributes={})]


def _check_shape(
    scene_object: SceneObject, shape: Mask, shapes: list[tuple[SceneObject, Mask]]
) -> SceneObject:
    """Raise the score to that of a near-identical shape, and set `flawed` on an outlier."""
    same_noun_ious = [
        (_compute_shape_iou(shape, other_shape), other)
        for other, other_shape in shapes
        if other.noun == scene_object.noun and other is not scene_object
    ]
    score = max(
        [
            scene_object.score,
            *(other.score for iou, other in same_noun_ious if iou >= MIN_IDENTICAL_SHAPE_IOU),
        ]
    )
    max_iou = max((iou for iou, _ in same_noun_ious), default=1)
    return scene_object.replace_fields(
        score=score,
        flawed=any(
            score < min_score and max_iou < min_iou for min_score, min_iou in OUTLIER_THRESHOLDS
        ),
    )


def _check_color(scene_object: SceneObject, image: Image.Image, mask: Mask) -> SceneObject:
    """Set `flawed` if it has two hues, and reject a required color that covers too few pixels."""
    required_colors = [name for name in scene_object.attributes if name in HUE_BOUNDARIES.values()]
    interior = mask & ~dilate_mask(~mask, 1)
    if not (required_colors and interior.any()):
        return scene_object
    pixels = Image.fromarray(np.asarray(image)[interior][None])
    hue, saturation, value = np.asarray(pixels.convert("HSV"))[0].T / 255
    weights = saturation * value * (saturation > 0.35)
    weights /= weights.sum() + 1e-9
    hue_distances = np.abs((hue * 360 - np.arange(0, 360, 5)[:, None] + 180) % 360 - 180)
    dominant_index = ((hue_distances < MIN_HUE_DISTANCE / 2) @ weights).argmax()
    has_two_hues = (
        hue_distances[dominant_index] > MIN_HUE_DISTANCE
    ) @ weights > MAX_SECONDARY_HUE_FRACTION
    color_fractions = dict(
        zip(
            COLOR_NAMES,
            np.bincount(classify_pixels(pixels)[0], weights, len(COLOR_NAMES)),
            strict=True,
        )
    )
    impure_colors = [
        name
        for name in required_colors
        if name in scene_object.present_attributes and 0 < color_fractions[name] < MIN_COLOR_PURITY
    ]
    attributes = scene_object.attributes | dict.fromkeys(impure_colors, IMPURE_COLOR_PROBABILITY)
    return scene_object.replace_fields(
        attributes=attributes, flawed=scene_object.flawed or bool(has_two_hues)
    )
