"""Generates an object on a plain background and extracts its cutout."""

import numpy as np
from PIL.Image import Image

from redraft.errors import CannotEditError
from redraft.imaging.canvas import Canvas, Cutout
from redraft.imaging.io import DecodedImage
from redraft.scene.box import Box
from redraft.scene.layout import SceneObject
from redraft.scene.placement import is_truncated
from redraft.tools.editing.matting import cut_out_object
from redraft.tools.isolated_object import generate_isolated_object
from redraft.tools.registry import BackendSet
from redraft.tools.roles import Detection, Drawing, get_capabilities

MAX_GENERATION_ATTEMPTS = 2
MIN_SOURCE_SCORE = 0.6
MIN_WINDOW_SIDE = 192


def generate_cutout(scene_object: SceneObject, backends: BackendSet, seed: int) -> Cutout:
    """Generate `scene_object` alone and cut it out. A paid generator gets one attempt."""
    attempt_count = 1 if get_capabilities(backends.generator).paid else MAX_GENERATION_ATTEMPTS
    prompt = f"a single {scene_object.phrase} on a plain background"
    requests = [Drawing(prompt, seed + attempt) for attempt in range(attempt_count)]
    generated = generate_isolated_object(
        backends.generator, backends.detector, scene_object.noun, requests, _is_usable_source
    )
    if generated is None:
        raise CannotEditError(
            f"The generator produced no {scene_object.phrase} that the detector recognizes "
            f"(attempts={attempt_count}). Try another `seed` or `generator`."
        )
    image, box = generated
    canvas = Canvas(DecodedImage(image), box, MIN_WINDOW_SIDE)
    (mask,) = backends.segmenter.segment(
        canvas.get_working_image(), [canvas.to_working_coordinates(box)]
    )
    return cut_out_object(canvas, mask, box, np.zeros_like(mask))


def _is_usable_source(detection: Detection, image: Image) -> bool:
    image_bounds = Box.of(0, 0, *image.size)
    return detection.score > MIN_SOURCE_SCORE and not is_truncated(detection.box, image_bounds)
