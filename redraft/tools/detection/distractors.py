"""Distractor labels: COCO classes that compete for each box, so a goat is not scored as a cat."""

from collections import defaultdict

import numpy as np

from redraft.scene.box import Box
from redraft.scene.categories import COCO_CLASSES
from redraft.scene.distractors import EXCLUSIVE_NOUNS
from redraft.scene.layout import DETECTION_THRESHOLD
from redraft.tools.roles import Detection

# From this text embedding similarity, two nouns may denote one object: "seagull" and "bird".
SYNONYM_SIMILARITY = 0.6


def select_distractors(index: int, names: list[str], similarity: np.ndarray) -> np.ndarray:
    """Return a (C,) mask of the `names` that compete with `names[index]`, by `similarity` to it."""
    is_coco_class = np.isin(names, COCO_CLASSES)
    is_distractor = (similarity < SYNONYM_SIMILARITY) | (is_coco_class & is_coco_class[index])
    if not is_coco_class[index]:
        # The nearest COCO class is often a hypernym, which would win every box.
        is_distractor[np.where(is_coco_class, similarity, -1).argmax()] = False
    # The text encoder reads "orange" as a color, and would assign it every orange-colored object.
    is_distractor &= np.array(names) != "orange"
    is_distractor[index] = False
    return is_distractor


def normalize_shared_boxes(detections: list[Detection]) -> list[Detection]:
    """Condition the scores of identical boxes on at most one of their exclusive nouns being right.

    Each noun is scored independently, so one object could be both a sandwich and a hot dog.
    """
    total_odds = defaultdict[Box, float](float)
    for noun, box, score in detections:
        if noun in EXCLUSIVE_NOUNS:
            total_odds[box] += score / (1 - score)
    return [
        Detection(noun, box, score / (1 - score) / (1 + total_odds[box]))
        if noun in EXCLUSIVE_NOUNS
        else Detection(noun, box, score)
        for noun, box, score in detections
    ]


def is_duplicate_detection(requested: Detection, obstacle: Detection) -> bool:
    """Return whether `obstacle` is `requested` under another label, as "bird" is for "seagull"."""
    if obstacle.score < DETECTION_THRESHOLD:
        # A low-confidence box is a duplicate only if contained, such as a face on a screen.
        is_contained = obstacle.box.compute_containment_ratio(requested.box) > 0.9
        return requested.score >= DETECTION_THRESHOLD and is_contained
    # A person in front of a refrigerator overlaps its box, and must not be erased with it.
    if obstacle.noun == "person" and requested.noun in set(COCO_CLASSES) - {"person"}:
        return False
    return requested.score > 0.25 and requested.box.compute_iou(obstacle.box) >= 0.6
