"""LMD's scorer (Lian et al.), with the settings of its README or those of the SLD paper."""

from typing import Literal, NamedTuple

import numpy as np
from PIL.Image import Image
from scipy.special import expit

from redraft.scene.box import Box
from redraft.scene.inflection import add_article
from redraft.scene.spatial_relations import SIDES
from redraft.scene.spec import ObjectRequirement, Spec
from redraft.tools.detection.calibration import DetectorOutput, apply_nms, compute_areas
from redraft.tools.detection.detector import ZeroShotDetector
from redraft.tools.detection.owl import Owl

NMS_IOU = 0.15


class Evaluator(NamedTuple):
    detector: str
    query: str
    threshold: float
    attribute_threshold: float


Scorer = Literal["lmd", "sld"]
EVALUATORS: dict[Scorer, Evaluator] = {
    "lmd": Evaluator("google/owlvit-base-patch32", "a photo of {}", 0.15, 0.15),
    "sld": Evaluator("google/owlv2-base-patch16-ensemble", "image of {}", 0.2, 0.45),
}


def format_query(requirement: ObjectRequirement) -> str:
    return add_article(" ".join([*requirement.attributes, requirement.noun]))


def group_boxes_by_query(detector_output: DetectorOutput, threshold: float) -> list[list[Box]]:
    """Label each box by its best query, with no distractors, and run NMS per query, best first."""
    scores, labels = (
        expit(detector_output.logits.max(axis=1)),
        detector_output.logits.argmax(axis=1),
    )
    order = np.argsort(-scores)
    order = order[
        (scores[order] >= threshold) & (compute_areas(detector_output.boxes[order]) > 1e-6)
    ]
    groups = [
        detector_output.boxes[order[labels[order] == label]]
        for label in range(len(detector_output.names))
    ]
    return [[Box.of(*box) for box in boxes[apply_nms(boxes, NMS_IOU)]] for boxes in groups]


def satisfies_answer(groups: list[list[Box]], answer: Spec) -> bool:
    first = answer.objects[0]
    if first.at_most is not None:
        return len(groups[0]) == first.at_most
    if not all(groups) or first.place is None:
        return all(groups)
    (dx, dy), (first_box, second_box) = SIDES[first.place], (group[0] for group in groups)
    return (first_box.x - second_box.x) * dx + (first_box.y - second_box.y) * dy > 0


class LmdScorer:
    def __init__(self, scorer: Scorer, device: str | None) -> None:
        self._evaluator = EVALUATORS[scorer]
        owl = ZeroShotDetector(self._evaluator.detector, device, allows_int8=False).load_model()
        assert isinstance(owl, Owl)
        self._owl = owl

    def is_satisfied(self, image: Image, answer: Spec) -> bool:
        evaluator = self._evaluator
        detector_output = self._owl.run_inference(
            image, list(map(format_query, answer.objects)), evaluator.query
        )
        threshold = (
            evaluator.attribute_threshold if answer.objects[0].attributes else evaluator.threshold
        )
        return satisfies_answer(group_boxes_by_query(detector_output, threshold), answer)
