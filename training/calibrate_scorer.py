"""Fits the scorer's calibration on the tuning halves of COCO claims and of rated images."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from redraft.bench.datasets.claims import read_claims
from redraft.bench.datasets.ratings import MAX_POOR_RATING, RatedImage, read_ratings
from redraft.imaging.io import load_image
from redraft.scene.grammar import parse_prompt
from redraft.tools.detection.detector import ZeroShotDetector
from redraft.tools.logit_judge import MIN_LONG_CLAIM_WORDS
from redraft.tools.presets import PRESETS
from redraft.tools.siglip import SiglipScorer, get_precomputed_path
from redraft.tools.verification.judge_objects import is_duplicate
from redraft.tools.verification.object_detection import detect_layout
from redraft.tools.verification.scorer_claims import (
    DISTRACTOR_CAPTIONS,
    compare_claim,
    extract_claim_features,
)
from redraft.tools.verification.scorer_evidence import (
    CALIBRATION_PATH,
    Features,
    compare_nouns,
    crop_object,
)
from redraft.tools.verification.scorer_objects import AMBIGUOUS_SCORE_RANGE, extract_box_features
from redraft.tools.verification.undetected_objects import (
    compute_box_probability,
    extract_presence_features,
)
from training.fitting import assign_labels, convert_to_xyxy, fit_logistic, read_annotations

MIN_TRUE_CLAIM_RATING = 3.2
RIDGE_PENALTY = 0.1  # Chosen by leaving out one tuning prompt at a time.
LOG_ODDS_PER_RATING = 2
# Box labels are noisy, so their fit overrates the crop. These were chosen on the tuning claims.
BOX_DETECTOR_WEIGHT = 1.3
BOX_CROP_SCALE = 0.5

type Examples = list[tuple[Features, bool]]


def collect_object_examples(scorer: SiglipScorer, path: Path) -> tuple[Examples, Examples]:
    """Return the examples of ambiguous boxes, and those of nouns without a confident box."""
    annotations, detector = read_annotations(path), ZeroShotDetector(PRESETS["light"]["detector"])
    boxes, presences = {}, {}
    min_score, max_score = AMBIGUOUS_SCORE_RANGE
    for claim in read_claims(path.parent, "tune"):
        name, spec = Path(claim["image"]).name, parse_prompt(claim["prompt"])
        image = load_image(path.parent / claim["image"]).opaque_rgb
        layout = detect_layout(detector, image, spec, None)
        for noun in dict.fromkeys(requirement.noun for requirement in spec.objects):
            instances = annotations[name][noun]
            objects = [each for each in layout.things if each.noun == noun]
            objects.sort(key=lambda each: -each.score)
            if not any(each.is_confident for each in objects):
                (comparison,) = compare_nouns(scorer, [image], [noun])
                probability = compute_box_probability(noun, layout)
                features = extract_presence_features(probability, comparison)
                presences[name, noun] = features, bool(instances)
            xyxy = np.reshape([each.box.xyxy for each in objects], (-1, 4))
            labels = assign_labels(xyxy, convert_to_xyxy(instances))
            for each, label in zip(objects, labels, strict=True):
                if min_score <= each.score < max_score and not is_duplicate(each, layout):
                    (comparison,) = compare_nouns(scorer, [crop_object(image, each.box)], [noun])
                    features = extract_box_features(each.score, comparison)
                    boxes[name, noun, each.box] = features, bool(label)
    return list(boxes.values()), list(presences.values())


def collect_claim_examples(scorer: SiglipScorer, images: list[RatedImage]) -> Examples:
    """Label the open claims of each prompt by its images' ratings.

    A claim is true of a well-rated image, and false of another prompt's image. A long claim is also
    false of a poorly rated image. A short one is rarely the cause of a poor rating.
    """
    examples = []
    for index, (prompt, path, rating) in enumerate(images):
        other_path = images[(index + len(images) // 2) % len(images)].path
        for claim in parse_prompt(prompt).open:
            labels = {}
            if rating >= MIN_TRUE_CLAIM_RATING:
                labels = {path: True, other_path: False}
            elif rating < MAX_POOR_RATING and len(claim.split()) >= MIN_LONG_CLAIM_WORDS:
                labels = {path: False}
            for image_path, label in labels.items():
                comparison = compare_claim(scorer, load_image(image_path).opaque_rgb, claim)
                examples.append((extract_claim_features(claim, comparison), label))
    return examples


def fit_head(examples: Examples) -> dict[str, float]:
    features = np.array([[1, *each.values()] for each, _ in examples])
    labels = np.array([label for _, label in examples], float)
    coefficients = fit_logistic(features, labels, np.ones(len(labels))).round(3)
    return dict(zip(["bias", *examples[0][0]], coefficients.tolist(), strict=True))


def fit_appearance(
    scorer: SiglipScorer, images: list[RatedImage]
) -> tuple[dict[str, float], np.ndarray]:
    """Regress rating differences within a prompt on the similarity and the image embedding.

    Return the appearance head, and the weights of the embedding, whose product is the quality.
    """
    rows, indices_by_prompt = [], defaultdict(list)
    for index, (prompt, path, rating) in enumerate(images):
        image = load_image(path).opaque_rgb
        embedding = scorer.load_model().get_image_embeddings([image])[0].tolist()
        rows.append([rating, scorer.score_texts([image], [prompt])[0, 0], *embedding])
        indices_by_prompt[prompt].append(index)
    table, centered = np.array(rows), np.array(rows)
    for indices in indices_by_prompt.values():
        centered[indices] -= table[indices].mean(axis=0)
    ratings, features = centered[:, 0], centered[:, 1:]
    gram = features.T @ features + RIDGE_PENALTY * np.eye(features.shape[1])
    weights = LOG_ODDS_PER_RATING * np.linalg.solve(gram, features.T @ ratings)
    # Embeddings have a large common component. Without it, the mean quality is about 0.
    mean_embedding = table[:, 2:].mean(axis=0)
    projection = weights[1:] @ mean_embedding / (mean_embedding @ mean_embedding)
    head = {"bias": -weights[0] * table[:, 1].mean(), "similarity": weights[0], "quality": 1}
    return (
        {name: round(float(value), 3) for name, value in head.items()},
        weights[1:] - projection * mean_embedding,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "annotations", type=Path, help="a COCO instances file, beside images/ and claims.jsonl"
    )
    parser.add_argument("ratings", type=Path, help="a directory for `redraft bench ratings`")
    arguments = parser.parse_args()
    name = PRESETS["light"]["scorer"]
    scorer, images = SiglipScorer(name), read_ratings(arguments.ratings, "tune")
    box_examples, presence_examples = collect_object_examples(scorer, arguments.annotations)
    appearance_head, quality_weights = fit_appearance(scorer, images)
    box_head = {key: round(BOX_CROP_SCALE * w, 3) for key, w in fit_head(box_examples).items()}
    heads = {
        "box": box_head | {"detector": BOX_DETECTOR_WEIGHT},
        "presence": fit_head(presence_examples),
        "claim": fit_head(collect_claim_examples(scorer, images)),
        "appearance": appearance_head,
    }
    CALIBRATION_PATH.write_text(json.dumps(heads, indent=2) + "\n")
    texts = list(DISTRACTOR_CAPTIONS.values())
    np.savez_compressed(
        get_precomputed_path(name),
        texts=texts,
        text_embeddings=scorer.load_model().get_text_embeddings(texts).half().numpy(),
        quality_weights=quality_weights.astype(np.float32),
    )


if __name__ == "__main__":
    main()
