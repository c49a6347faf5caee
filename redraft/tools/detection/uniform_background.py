"""The detector wrapper for generators that declare the `uniform_background` capability."""

from dataclasses import dataclass

from PIL.Image import Image

from redraft.imaging.foreground import find_undetected_objects, is_clip_art
from redraft.scene.layout import DETECTION_THRESHOLD
from redraft.tools.detection.detector import MIN_CANDIDATE_SCORE, ZeroShotDetector, drop_low_scores
from redraft.tools.detection.grounding_dino import GroundingDino
from redraft.tools.detection.isolated_rescoring import (
    CONFIDENT_SCORE,
    MAX_RESCORING_PASSES,
    find_ambiguous_boxes,
    remove_fragments,
)
from redraft.tools.detection.owl import Owl
from redraft.tools.roles import Detection

GRID_SIZE = 14  # Patches per side.
REGION_MATCH_IOU = 0.4
# A foreground region is certainly an object, so any match to a noun makes its count uncertain.
MIN_REGION_SCORE = 0.49


@dataclass(frozen=True)
class UniformBackgroundDetector:
    """Detects in clip art with low-resolution passes only: a full pass would just upsample it.

    Large or textured images go to `detector` unchanged.
    """

    detector: ZeroShotDetector

    def load_model(self) -> Owl | GroundingDino:
        return self.detector.load_model()

    def detect(self, image: Image, nouns: list[str]) -> list[Detection]:
        detector = self.detector
        if not is_clip_art(image):
            return detector.detect(image, nouns)
        if not detector.supports_low_resolution:
            output = detector.run_inference(image, nouns)
            detections = detector.extract_detections(output, nouns, image)
            return detector.add_obstacles(detections, output, nouns, image, expect_people=False)
        output = detector.run_inference(image, nouns, GRID_SIZE)
        candidates = detector.extract_detections(output, nouns, image, MIN_CANDIDATE_SCORE)
        boxes = find_ambiguous_boxes(candidates, CONFIDENT_SCORE)
        detections = detector.rescore_isolated(image, drop_low_scores(candidates), boxes, nouns)
        detections = detector.add_obstacles(
            remove_fragments(detections), output, nouns, image, expect_people=False
        )
        return drop_low_scores(self._add_foreground_regions(image, detections, nouns))

    def refine_detections(
        self, image: Image, detections: list[Detection], nouns: list[str]
    ) -> list[Detection]:
        """Skip refinement where `detect` has already rescored each low-confidence box."""
        if self.detector.supports_low_resolution and is_clip_art(image):
            return detections
        return self.detector.refine_detections(image, detections, nouns)

    def _add_foreground_regions(
        self, image: Image, detections: list[Detection], nouns: list[str]
    ) -> list[Detection]:
        """Label each foreground region that has no confident box with the best of `nouns`."""
        boxes = [box for _, box, score in detections if score >= DETECTION_THRESHOLD]
        for region in find_undetected_objects(image, boxes)[:MAX_RESCORING_PASSES]:
            candidates = self.detector.detect_isolated(image, region, nouns, MIN_CANDIDATE_SCORE)
            matches = [
                candidate
                for candidate in candidates
                if candidate.box.compute_iou(region) > REGION_MATCH_IOU
            ]
            if best := max(matches, key=lambda match: match.score, default=None):
                detections = [
                    detection
                    for detection in detections
                    if detection.score >= DETECTION_THRESHOLD
                    or detection.box.compute_iou(region) < REGION_MATCH_IOU
                ]
                detections.append(Detection(best.noun, region, max(best.score, MIN_REGION_SCORE)))
        return detections
