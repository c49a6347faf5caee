"""Fits a detector's calibration weights on COCO boxes, excluding the test half of the claims."""

import argparse
import json
from pathlib import Path

import numpy as np

from redraft.bench.datasets.claims import read_claims
from redraft.imaging.io import load_image
from redraft.scene.categories import COCO_CLASSES
from redraft.tools.detection.calibration import (
    CALIBRATIONS_PATH,
    compute_areas,
    extract_candidates,
)
from redraft.tools.detection.detector import ZeroShotDetector
from training.fitting import assign_labels, convert_to_xyxy, fit_logistic, read_annotations

# Most of the 80 classes are absent from a photo, but a requested noun is present half of the time.
ABSENT_WEIGHT = 0.03
# Annotators miss many objects under 1% of the image area, so those labels have less weight.
SMALL_OBJECT_WEIGHT = 0.2
# Label noise shrinks the fitted coefficients. This factor compensates.
LOGIT_SCALE = 1.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "annotations", type=Path, help="a COCO instances file, beside images/ and claims.jsonl"
    )
    parser.add_argument("--detector", default="google/owlvit-base-patch32")
    arguments = parser.parse_args()
    annotations = read_annotations(arguments.annotations)
    detector, rows = ZeroShotDetector(arguments.detector), []
    held_out = {
        Path(claim["image"]).name for claim in read_claims(arguments.annotations.parent, "test")
    }
    for name in sorted(set(annotations) - held_out):
        image = load_image(arguments.annotations.parent / "images" / name).opaque_rgb
        detector_output = detector.run_inference(image, COCO_CLASSES)
        for noun in COCO_CLASSES:
            instances = annotations[name][noun]
            if any(annotation["iscrowd"] for annotation in instances):
                continue
            ground_truth = convert_to_xyxy(instances) / (image.size * 2)
            weight = ABSENT_WEIGHT
            if instances:
                weight = 1 if compute_areas(ground_truth).min() >= 0.01 else SMALL_OBJECT_WEIGHT
            boxes, features = extract_candidates(detector_output, noun)
            rows.append(
                [
                    *features.values(),
                    assign_labels(boxes, ground_truth),
                    np.full(len(boxes), weight),
                ]
            )

    *columns, labels, weights = np.concatenate(rows, axis=1)
    coefficients = (LOGIT_SCALE * fit_logistic(np.stack(columns, axis=1), labels, weights)).round(3)
    calibrations = json.loads(CALIBRATIONS_PATH.read_text())
    entry = calibrations.setdefault(Path(arguments.detector).name, {})
    entry["weights"] = dict(zip(features, coefficients.tolist(), strict=True))
    CALIBRATIONS_PATH.write_text(json.dumps(calibrations, indent=2) + "\n")


if __name__ == "__main__":
    main()
