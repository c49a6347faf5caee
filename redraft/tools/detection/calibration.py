"""Calibration: maps a detector's raw boxes to the probability that each is a distinct object."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from redraft.tools.detection.distractors import select_distractors

NMS_IOU = 0.6  # Boxes with a higher IoU are duplicates.
MIN_LOGIT = -5  # Logits below this are noise.
MAX_CANDIDATES = 300
MAX_SCORE = 0.99  # Keeps the logit of a score finite.
CALIBRATIONS_PATH = Path(__file__).with_name("calibrations.json")
# From the OWL-ViT model card, the SLD paper and the Grounding DINO README.
PUBLISHED_THRESHOLDS = {"owlvit": 0.1, "owlv2": 0.2, "grounding-dino": 0.35}


class DetectorOutput(NamedTuple):
    """The output of one forward pass, for N boxes and C class names."""

    boxes: np.ndarray  # (N, 4) xyxy, normalized to [0, 1].
    logits: np.ndarray  # (N, C).
    names: list[str]
    similarity: np.ndarray  # (C, C) cosine similarity of the text embeddings.


def compute_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + 1e-9


def compute_intersections(first_xyxy: np.ndarray, second_xyxy: np.ndarray) -> np.ndarray:
    top_left, bottom_right = (
        np.maximum(first_xyxy[:, None, :2], second_xyxy[:, :2]),
        np.minimum(first_xyxy[:, None, 2:], second_xyxy[:, 2:]),
    )
    return (bottom_right - top_left).clip(0).prod(axis=2)


def compute_ious(first_xyxy: np.ndarray, second_xyxy: np.ndarray) -> np.ndarray:
    """Return the (N, M) IoU matrix of (N, 4) and (M, 4) xyxy boxes."""
    intersections = compute_intersections(first_xyxy, second_xyxy)
    unions = compute_areas(first_xyxy)[:, None] + compute_areas(second_xyxy) - intersections
    return intersections / np.maximum(unions, 1e-12)


def apply_nms(boxes: np.ndarray, iou_threshold: float) -> list[int]:
    """Return the indices that NMS keeps of (N, 4) xyxy `boxes`, given in descending score order."""
    kept_indices: list[int] = []
    for index, ious in enumerate(compute_ious(boxes, boxes)):
        if not (ious[kept_indices] > iou_threshold).any():
            kept_indices.append(index)
    return kept_indices


def extract_candidates(
    detector_output: DetectorOutput, noun: str
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the (K, 4) boxes of `noun` after NMS, by descending logit, and their (K,) features.

    The feature names are the keys of the weights in calibrations.json.
    """
    column = detector_output.names.index(noun)
    target_logits = detector_output.logits[:, column]
    is_distractor = select_distractors(
        column, detector_output.names, detector_output.similarity[column]
    )
    distractor_logits = detector_output.logits[:, is_distractor].max(axis=1, initial=MIN_LOGIT - 3)
    order = np.argsort(-target_logits)[:MAX_CANDIDATES]
    order = order[
        (target_logits[order] > MIN_LOGIT) & (compute_areas(detector_output.boxes[order]) > 1e-6)
    ]
    order = order[apply_nms(detector_output.boxes[order], NMS_IOU)]

    boxes, logits = detector_output.boxes[order], target_logits[order]
    is_same_box = compute_ious(boxes, detector_output.boxes) > NMS_IOU
    areas, intersections, is_higher_ranked = (
        compute_areas(boxes),
        compute_intersections(boxes, boxes),
        np.tri(len(order), k=-1),
    )
    member_weights = (intersections / areas > 0.8) * (1 - np.eye(len(order)))
    member_weights *= np.minimum(np.exp(logits - logits[:, None]), 1)
    second_member = np.sort(np.pad(member_weights, ((0, 0), (2, 0))))[:, -2]
    margin = (logits - np.where(is_same_box, distractor_logits, -20).max(axis=1)).clip(-3, 3)
    iou = (compute_ious(boxes, boxes) * is_higher_ranked).max(axis=1, initial=0)
    containment = (intersections / areas[:, None] * is_higher_ranked).max(axis=1, initial=0)
    is_top_ranked = np.arange(len(order)) == 0
    return boxes, {
        "bias": np.ones(len(order)),
        "logit": logits,
        "below_best": logits - logits.max(initial=MIN_LOGIT),
        "first": is_top_ranked * 1.0,
        "first_logit": is_top_ranked * logits,
        "rank": np.log1p(np.arange(len(order))),
        "margin": margin,
        "lost_margin": margin.clip(max=0),
        "support": np.log((expit(target_logits) * is_same_box).sum(axis=1) / expit(logits)),
        "size": np.log(areas),
        "duplicate": iou,
        "part": containment**2,
        "holds_better": (intersections / areas * is_higher_ranked).max(axis=1, initial=0),
        "group": np.minimum((member_weights * intersections).sum(axis=1) / areas, 1)
        * second_member,
    }


@cache
def _get_calibration(model: str) -> dict[str, Any]:
    """Return the entry of calibrations.json whose key is in `model`, a hub id or a path."""
    calibrations = json.loads(CALIBRATIONS_PATH.read_text())
    return next((entry for name, entry in calibrations.items() if name in model), {})


def has_fitted_weights(model: str) -> bool:
    return "weights" in _get_calibration(model)


def has_low_resolution_calibration(model: str) -> bool:
    """Return whether the scores of `model` have been validated on low-resolution passes."""
    return _get_calibration(model).get("supports_low_resolution", False)


def get_calibration_weights(model: str, family: str) -> dict[str, float]:
    """Return the fitted weights, or defaults that map the family's published threshold to 0.5."""
    if weights := _get_calibration(model).get("weights"):
        return weights
    bias = -3 * float(logit(PUBLISHED_THRESHOLDS[family]))
    return {"bias": bias, "logit": 3, "lost_margin": 3, "duplicate": -3, "part": -5, "group": -9}


def compute_probabilities(features: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    return expit(np.sum([weight * features[name] for name, weight in weights.items()], axis=0))
