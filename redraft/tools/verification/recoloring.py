"""Verifies on its pixels that a recoloring is complete, whichever editor made it."""

import numpy as np
from PIL import Image, ImageChops

from redraft.imaging.color_classification import classify_object_colors
from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import (
    Mask,
    compute_channel_max,
)
from redraft.scene.box import Box
from redraft.scene.findings import Finding
from redraft.scene.layout import Layout, SceneObject
from redraft.tools.editing.paintable_mask import find_paintable_mask
from redraft.tools.editing.recoloring_defects import find_recoloring_defect
from redraft.tools.editing.segmentation import segment_scene
from redraft.tools.registry import BackendSet
from redraft.tools.verification.protocol import Answers, VerificationContext, Verifier

MIN_CHANGE_LEVEL = 12  # Of 255, in any channel.
SAMPLE_SIDE = 64
MAX_CHANGED_PART_FRACTION = 0.5


class RecoloringVerifier(Verifier):
    """Reports the incomplete recolorings of the source image, then those of this edit."""

    name = "recoloring"

    def is_applicable(self, context: VerificationContext) -> bool:
        return context.source is not None and not context.backends.has_uniform_background

    def verify_requirements(self, context: VerificationContext, answers: Answers) -> list[Finding]:
        source = context.source
        assert source
        # A user's mask may cover any part of an object.
        targets = [
            target
            for operation in context.operations
            if operation.is_recoloring and operation.added_attributes and not operation.is_move
            if (target := operation.before) and not target.has_user_mask
        ]
        return [finding for finding in source.findings if finding.verifier == self.name] + [
            Finding.from_probability(
                f"recolor {target.label} completely",
                "side_effect",
                0,
                f"Recoloring {target.label} {reason}.",
                [target],
                key=f"recolorings.{target.id}",
            )
            for target in targets
            if (
                reason := explain_incomplete_recoloring(
                    source.image, context.image, source.layout, target, context.backends
                )
            )
        ]


def explain_incomplete_recoloring(
    source: Image.Image,
    edited: Image.Image,
    layout: Layout,
    target: SceneObject,
    backends: BackendSet,
) -> str | None:
    """Return the defect that a viewer would see in the recolored `target`, or None."""
    scene = segment_scene(DecodedImage(source), layout, [target], [], backends.segmenter, {})
    canvas, masks = scene.canvas, scene.masks
    before, after = canvas.get_working_image(), canvas.get_working_image(edited)
    box, mask = canvas.to_working_coordinates(target.box), masks.pop(target.id)
    mask, parts = find_paintable_mask(before, mask, box, target.noun, [*masks.values()], backends)
    changed = _find_changed_pixels(before, after)
    if changed[parts].sum() > MAX_CHANGED_PART_FRACTION * parts.sum():
        return "also changed parts that keep their color, such as tires, glass or skin"
    defect = find_recoloring_defect(before, after, mask, target.noun)
    return defect.description if defect else None


def _find_changed_pixels(before: Image.Image, after: Image.Image) -> Mask:
    return compute_channel_max(np.asarray(ImageChops.difference(before, after))) > MIN_CHANGE_LEVEL


def classify_changed_colors(
    source: Image.Image, edited: Image.Image, box: Box, color_names: list[str]
) -> dict[str, float]:
    """Return the probability of each color for the changed pixels in `box`. Empty if none are."""
    before, after = (image.crop(box.pixel_xyxy) for image in (source, edited))
    changed = np.asarray(after)[_find_changed_pixels(before, after)]
    if not len(changed):
        return {}
    sample = Image.fromarray(np.random.default_rng(0).choice(changed, (SAMPLE_SIDE, SAMPLE_SIDE)))
    return classify_object_colors(sample, Box.of(0, 0, *sample.size), color_names)
