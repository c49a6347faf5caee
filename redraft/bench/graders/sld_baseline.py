"""SLD's released detection method, as the baseline of `bench verdicts`."""

from PIL.Image import Image

from redraft.bench.graders.lmd import EVALUATORS, format_query, group_boxes_by_query
from redraft.imaging.io import downscale_image
from redraft.scene.box import Box
from redraft.scene.spatial_relations import DIRECTIONS, SIDES
from redraft.scene.spec import Spec
from redraft.tools.detection.detector import MAX_INPUT_SIDE
from redraft.tools.detection.owl import Owl

# For queries without and with attributes.
THRESHOLDS = {"owlvit": (0.15, 0.2), "owlv2": (0.2, 0.45)}


def _detect_phrases(
    owl: Owl, image: Image, phrases: list[str], threshold: float
) -> dict[str, list[Box]]:
    if not phrases:
        return {}
    detector_output = owl.run_inference(
        downscale_image(image, MAX_INPUT_SIDE), phrases, EVALUATORS["sld"].query
    )
    return dict(zip(phrases, group_boxes_by_query(detector_output, threshold), strict=True))


def is_accepted_by_sld(owl: Owl, image: Image, spec: Spec) -> bool:
    """Check `spec` as an error-free LLM controller would: count boxes and compare their centers."""
    boxes_by_phrase: dict[str, list[Box]] = {}
    for has_attributes, threshold in enumerate(THRESHOLDS[owl.model.model_type]):
        phrases = {
            format_query(requirement)
            for requirement in spec.objects
            if bool(requirement.attributes) == has_attributes
        }
        boxes_by_phrase |= _detect_phrases(owl, image, sorted(phrases), threshold)

    def is_in_direction(box: Box, x: float, y: float, direction: tuple[int, int]) -> bool:
        return (box.x - x) * direction[0] + (box.y - y) * direction[1] > 0

    groups = []
    for requirement in spec.objects:
        sides = [SIDES[side] for side in (requirement.place or "").split() if side in SIDES]
        boxes = [
            box
            for box in boxes_by_phrase[format_query(requirement)]
            if all(is_in_direction(box, 0.5, 0.5, side) for side in sides)
        ]
        if len(boxes) < requirement.at_least or (
            requirement.at_most is not None and len(boxes) > requirement.at_most
        ):
            return False
        groups.append(boxes)
    return all(
        is_in_direction(subject, other.x, other.y, DIRECTIONS[relation.kind])
        for relation in spec.relations
        if relation.kind in DIRECTIONS
        for subject in groups[relation.subject][:1]
        for other in groups[relation.others[0]][:1]
    )
