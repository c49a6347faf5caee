"""Labels and regression that the calibration scripts share."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from redraft.tools.detection.calibration import compute_ious

MATCH_IOU = 0.4


def read_annotations(path: Path) -> dict[str, dict[str, list[dict[str, Any]]]]:
    """Return the annotations of a COCO instances file, by file name and then by noun."""
    coco = json.loads(path.read_bytes())
    nouns = {category["id"]: category["name"] for category in coco["categories"]}
    names = {photo["id"]: photo["file_name"] for photo in coco["images"]}
    annotations: dict[str, Any] = {name: defaultdict(list) for name in names.values()}
    for each in coco["annotations"]:
        annotations[names[each["image_id"]]][nouns[each["category_id"]]].append(each)
    return annotations


def convert_to_xyxy(instances: list[dict[str, Any]]) -> np.ndarray:
    """Return the (N, 4) boxes of COCO `instances`, in pixels."""
    boxes = np.array([instance["bbox"] for instance in instances], float).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def assign_labels(boxes: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    """Label as 1 the highest-ranked of `boxes` that matches each `ground_truth` box."""
    ious, labels = compute_ious(boxes, ground_truth), np.zeros(len(boxes))
    for index, row in enumerate(ious):
        if row.max(initial=0) > MATCH_IOU:
            labels[index] = 1
            ious[:, row.argmax()] = 0
    return labels


def fit_logistic(features: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ coefficients
        loss = (
            weights @ (np.logaddexp(0, logits) - labels * logits)
            + 0.25 * coefficients @ coefficients
        )
        return loss, features.T @ (weights * (expit(logits) - labels)) + 0.5 * coefficients

    return minimize(compute_loss, np.zeros(features.shape[1]), jac=True).x
