"""The detector role for the open-vocabulary detection models of transformers."""

import numpy as np
import torch
from PIL import ImageOps
from PIL.Image import Image

from redraft.imaging.foreground import has_uniform_background
from redraft.imaging.io import downscale_image
from redraft.scene.box import Box, compute_crop_box
from redraft.scene.categories import COCO_CLASSES
from redraft.scene.layout import DETECTION_THRESHOLD
from redraft.tools.detection.calibration import (
    MAX_SCORE,
    DetectorOutput,
    compute_probabilities,
    extract_candidates,
    get_calibration_weights,
    has_fitted_weights,
    has_low_resolution_calibration,
)
from redraft.tools.detection.distractors import is_duplicate_detection, normalize_shared_boxes
from redraft.tools.detection.grounding_dino import GroundingDino, load_grounding_dino
from redraft.tools.detection.isolated_rescoring import find_ambiguous_boxes, merge_isolated_scores
from redraft.tools.detection.owl import Owl
from redraft.tools.detection.refinement import (
    compute_refinement_crop,
    find_uncertain_boxes,
    fuse_detections,
)
from redraft.tools.detection.tiling import merge_tiles, plan_tiles
from redraft.tools.devices import select_device
from redraft.tools.encoders.owl_model import MODEL_TYPES, OwlModel
from redraft.tools.hub_files import read_json_file
from redraft.tools.loading import once, report_model_loading
from redraft.tools.quantization import should_quantize
from redraft.tools.roles import Capabilities, Detection

MAX_INPUT_SIDE = 1344  # Pixels.
MIN_SCORE = 0.04  # Of a returned detection.
MIN_CANDIDATE_SCORE = 0.002  # Of a box that is eligible for rescoring.
MIN_OBSTACLE_LOGIT = -2.5
MIN_PERSON_SCORE = 0.2  # Low, because a declined edit is better than one that cuts a person.
ISOLATED_CROP_SCALE = 1.15
ISOLATED_GRID_SIZE = 6  # Patches per side.


class ZeroShotDetector:
    def __init__(self, name: str, device: str | None = None, allows_int8: bool = True) -> None:
        self._name, self._device = name, select_device(device)
        self._uses_int8 = allows_int8 and should_quantize(name, self._device)

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(calibrated=has_fitted_weights(self._name))

    @property
    def supports_low_resolution(self) -> bool:
        return has_low_resolution_calibration(self._name)

    def load_model(self) -> Owl | GroundingDino:
        return _load_backend(self._name, self._device, self._uses_int8)

    def detect(self, image: Image, nouns: list[str]) -> list[Detection]:
        """Return the detections of `nouns`, then the other objects that an edit must avoid."""
        return self.detect_with_tiles(image, nouns, nouns)

    def detect_with_tiles(
        self, image: Image, nouns: list[str], searched_nouns: list[str]
    ) -> list[Detection]:
        output = self.run_inference(image, nouns)
        candidates = self.extract_detections(output, nouns, image, MIN_CANDIDATE_SCORE)
        detections = drop_low_scores(candidates)
        if self.supports_low_resolution and has_uniform_background(image):
            boxes = find_ambiguous_boxes(candidates)
            detections = self.rescore_isolated(image, detections, boxes, nouns)
        detections = drop_low_scores(self.add_obstacles(detections, output, nouns, image))
        tiles = plan_tiles(image.size, searched_nouns, detections)
        tile_detections = {tile: self._detect_tile(image, tile, nouns) for tile in tiles}
        if not tile_detections:
            return detections
        return merge_tiles(detections, tile_detections, Box.of(0, 0, *image.size))

    def _detect_tile(self, image: Image, tile: Box, nouns: list[str]) -> list[Detection]:
        crop = image.crop(tile.pixel_xyxy)
        output = self.run_inference(crop, nouns)
        detections = self.extract_detections(output, nouns, crop)
        return [
            detection._replace(box=detection.box.translate_by(tile.left, tile.top))
            for detection in self.add_obstacles(detections, output, nouns, crop)
        ]

    def refine_detections(
        self, image: Image, detections: list[Detection], nouns: list[str]
    ) -> list[Detection]:
        """Rescore the `detections` of `nouns` in one crop around their low-confidence boxes."""
        requested = [detection for detection in detections if detection.noun in nouns]
        crop_box = compute_refinement_crop(find_uncertain_boxes(requested), image.size)
        if crop_box is None:
            return detections
        # Mirroring decorrelates the errors of the two passes.
        crop = ImageOps.mirror(image.crop(crop_box.pixel_xyxy))
        crop_detections = [
            detection._replace(
                box=detection.box.translate_by(crop_box.right - 2 * detection.box.x, crop_box.top)
            )
            for detection in self.extract_detections(self.run_inference(crop, nouns), nouns, crop)
        ]
        merged = [detection for detection in detections if detection.noun not in nouns]
        for noun in nouns:
            first_pass, second_pass = (
                [detection for detection in group if detection.noun == noun]
                for group in (detections, crop_detections)
            )
            merged += fuse_detections(first_pass, second_pass, crop_box)
        return drop_low_scores(merged)

    def run_inference(
        self, image: Image, nouns: list[str], grid_size: int | None = None
    ) -> DetectorOutput:
        """Run one forward pass. `grid_size` (patches per side) lowers an OWL model's resolution."""
        backend, input_image = self.load_model(), downscale_image(image, MAX_INPUT_SIDE)
        if not isinstance(backend, Owl):
            return backend.run_inference(input_image, nouns)
        names = list(dict.fromkeys([*COCO_CLASSES, *nouns]))
        if grid_size:
            return backend.run_low_resolution_inference(input_image, names, grid_size)
        return backend.run_inference(input_image, names)

    def extract_detections(
        self, output: DetectorOutput, nouns: list[str], image: Image, min_score: float = MIN_SCORE
    ) -> list[Detection]:
        """Convert `output` to calibrated detections of `nouns`, in the pixels of `image`."""
        backend = self.load_model()
        family = backend.model.model_type if isinstance(backend, Owl) else "grounding-dino"
        weights, detections = get_calibration_weights(self._name, family), []
        for noun in nouns:
            boxes, features = extract_candidates(output, noun)
            scores = compute_probabilities(features, weights)
            detections += [
                Detection(noun, Box.of(*xyxy), min(float(score), MAX_SCORE))
                for xyxy, score in zip(boxes * np.array(image.size * 2), scores, strict=True)
                if score >= min_score
            ]
        return normalize_shared_boxes(detections)

    def add_obstacles(
        self,
        detections: list[Detection],
        output: DetectorOutput,
        nouns: list[str],
        image: Image,
        expect_people: bool = True,
    ) -> list[Detection]:
        """Append the objects in `output` that are not `nouns` and duplicate no detection."""
        labels = output.logits.argmax(axis=1)[output.logits.max(axis=1) > MIN_OBSTACLE_LOGIT]
        min_scores = {output.names[label]: DETECTION_THRESHOLD for label in np.unique(labels)}
        if expect_people and "person" in output.names:
            min_scores["person"] = MIN_PERSON_SCORE
        obstacles = [
            obstacle
            for noun, min_score in min_scores.items()
            if noun not in nouns
            for obstacle in self.extract_detections(output, [noun], image, min_score)
        ]
        merged = list(detections)
        for obstacle in sorted(obstacles, key=lambda obstacle: -obstacle.score):
            if not any(is_duplicate_detection(detection, obstacle) for detection in merged):
                merged.append(obstacle)
        return merged

    def rescore_isolated(
        self, image: Image, detections: list[Detection], boxes: list[Box], nouns: list[str]
    ) -> list[Detection]:
        """Rescore the `detections` at each of `boxes` from a crop of that box."""
        for box in boxes:
            crop_detections = self.detect_isolated(image, box, nouns)
            detections = merge_isolated_scores(detections, box, crop_detections)
        return detections

    def detect_isolated(
        self, image: Image, box: Box, nouns: list[str], min_score: float = MIN_SCORE
    ) -> list[Detection]:
        """Detect `nouns` in a low-resolution crop around `box`. Boxes are in `image` pixels."""
        crop_box = compute_crop_box(box, ISOLATED_CROP_SCALE, 8, Box.of(0, 0, *image.size))
        crop = image.crop(crop_box.pixel_xyxy)
        output = self.run_inference(crop, nouns, ISOLATED_GRID_SIZE)
        return [
            detection._replace(box=detection.box.translate_by(crop_box.left, crop_box.top))
            for detection in self.extract_detections(output, nouns, crop, min_score)
        ]


def drop_low_scores(detections: list[Detection]) -> list[Detection]:
    return [detection for detection in detections if detection.score >= MIN_SCORE]


@once
def _load_backend(name: str, device: torch.device, uses_int8: bool) -> Owl | GroundingDino:
    with report_model_loading("detector", name):
        config = read_json_file(name, "config.json")
        if (model_type := config.get("model_type", "")) in MODEL_TYPES:
            return Owl(OwlModel(name, config, device, uses_int8))
        if "grounding-dino" not in model_type:
            raise ValueError(f"{model_type=}; expected OWL-ViT, OWLv2 or Grounding DINO")
        return load_grounding_dino(name, device)
