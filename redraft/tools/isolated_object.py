"""Generates an image of a single object and locates the object in it."""

from collections.abc import Callable, Iterable

from PIL.Image import Image

from redraft.scene.box import Box
from redraft.tools.roles import Detection, Detector, Drawing, Generator
from redraft.tools.validation import validate_image


def generate_isolated_object(
    generator: Generator,
    detector: Detector,
    noun: str,
    requests: Iterable[Drawing],
    is_accepted: Callable[[Detection, Image], bool],
) -> tuple[Image, Box] | None:
    """Generate `requests` in order until a detection of `noun` passes `is_accepted`.

    Returns that image and the box of its highest-scoring accepted detection, or None if
    every request fails.
    """
    for request in requests:
        image = validate_image(generator.generate(request), "generator")
        detections = [
            detection
            for detection in detector.detect(image, [noun])
            if detection.noun == noun and is_accepted(detection, image)
        ]
        if detections:
            return image, max(detections, key=lambda detection: detection.score).box
    return None
