"""Reclassifies an object's color from its mask, where another object's box overlaps its own."""

from dataclasses import replace

import numpy as np
from PIL.Image import Image

from redraft.imaging.color_classification import classify_object_colors
from redraft.imaging.masks import Mask, create_box_mask
from redraft.scene.box import Box
from redraft.scene.colors import has_rgb
from redraft.scene.findings import classify_probability
from redraft.scene.layout import Layout, SceneObject
from redraft.tools.verification.protocol import VerificationContext, Verifier

MIN_OVERLAP_RATIO = 0.1  # Of the object's box.
# A larger neighbor also surrounds the box, so the classifier already discounts its color.
MAX_NEIGHBOR_AREA_RATIO = 3
MIN_VISIBLE_RATIO = 0.15  # Of the object's box. A smaller mask is not a reliable sample.
MAX_SEGMENTED_OBJECTS = 8


class ObjectColorVerifier(Verifier):
    name = "object_colors"

    def refine_layout(self, context: VerificationContext) -> VerificationContext:
        image, layout = context.image, context.layout
        remaining_count = MAX_SEGMENTED_OBJECTS
        for scene_object in context.layout.likely:
            box, colors = scene_object.box, list(filter(has_rgb, scene_object.attributes))
            if not (colors and remaining_count and (neighbors := _find_neighbors(box, layout))):
                continue
            if not _depends_on_overlap(image, scene_object, colors, neighbors):
                continue
            remaining_count -= 1
            mask, *neighbor_masks = context.backends.segmenter.segment(image, [box, *neighbors])
            for sample in (mask & ~np.any(neighbor_masks, axis=0), mask):
                if _is_large_enough(sample, box):
                    attributes = scene_object.attributes | classify_object_colors(
                        image, box, colors, sample
                    )
                    layout = layout.upsert_object(
                        scene_object.replace_fields(attributes=attributes)
                    )
                    break
        return replace(context, layout=layout)


def _find_neighbors(box: Box, layout: Layout) -> list[Box]:
    """Return the boxes of other objects that may occlude the object in `box`."""
    return [
        other
        for other in [*(each.box for each in layout.likely), *layout.obstacles]
        if other != box and other.area < MAX_NEIGHBOR_AREA_RATIO * box.area
        if box.compute_containment_ratio(other) > MIN_OVERLAP_RATIO
    ]


def _depends_on_overlap(
    image: Image, scene_object: SceneObject, colors: list[str], neighbors: list[Box]
) -> bool:
    """Return whether the status of one of `colors` changes without the pixels in `neighbors`."""
    box, shape = scene_object.box, image.size[::-1]
    exclusive = create_box_mask(box, shape)
    for neighbor in neighbors:
        exclusive &= ~create_box_mask(neighbor, shape)
    if not _is_large_enough(exclusive, box):
        return True
    probabilities = classify_object_colors(image, box, colors, exclusive)
    return any(
        classify_probability(probabilities[name])
        != classify_probability(scene_object.attributes[name])
        for name in colors
    )


def _is_large_enough(mask: Mask, box: Box) -> bool:
    return int(mask.sum()) >= MIN_VISIBLE_RATIO * box.area
