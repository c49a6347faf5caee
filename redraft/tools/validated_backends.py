"""Wrappers that validate a backend's outputs, with one class for each protocol.

They also pin the local models, so that another thread cannot evict one during a call.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from redraft.imaging.masks import Mask
from redraft.scene.box import Box
from redraft.tools.residency import pin_models
from redraft.tools.roles import (
    BackendWrapper,
    CountingJudge,
    Detection,
    LimitedTextReader,
    QualityScorer,
    Question,
    RefiningDetector,
    TextLine,
    TilingDetector,
)
from redraft.tools.validation import (
    validate_answers,
    validate_count_likelihoods,
    validate_detections,
    validate_logits,
    validate_masks,
    validate_text_lines,
)


class ValidatedDetector(BackendWrapper):
    @pin_models()
    def detect(self, image: Image, nouns: list[str]) -> list[Detection]:
        return validate_detections(self.backend.detect(image, nouns), image)


class ValidatedRefiningDetector(ValidatedDetector):
    @pin_models()
    def refine_detections(
        self, image: Image, detections: list[Detection], nouns: list[str]
    ) -> list[Detection]:
        return validate_detections(self.backend.refine_detections(image, detections, nouns), image)


class ValidatedTilingDetector(ValidatedRefiningDetector):
    @pin_models()
    def detect_with_tiles(
        self, image: Image, nouns: list[str], searched_nouns: list[str]
    ) -> list[Detection]:
        detections = self.backend.detect_with_tiles(image, nouns, searched_nouns)
        return validate_detections(detections, image)


class ValidatedSegmenter(BackendWrapper):
    @pin_models()
    def segment(self, image: Image, boxes: list[Box]) -> list[Mask]:
        return validate_masks(self.backend.segment(image, boxes), image, boxes)


class ValidatedScorer(BackendWrapper):
    @pin_models()
    def score_texts(self, images: list[Image], texts: list[str]) -> NDArray[np.floating]:
        shape = (len(images), len(texts))
        if not all(shape):
            return np.zeros(shape)
        return validate_logits(self.backend.score_texts(images, texts), shape)


class ValidatedQualityScorer(ValidatedScorer):
    @pin_models()
    def score_quality(self, image: Image) -> float | None:
        log_odds = self.backend.score_quality(image)
        return None if log_odds is None else float(validate_logits([[log_odds]], (1, 1))[0, 0])


class ValidatedTextReader(BackendWrapper):
    def read_text(self, image: Image) -> list[TextLine]:
        return validate_text_lines(self.backend.read_text(image), image)

    def supports_text(self, text: str) -> bool:
        return not isinstance(self.backend, LimitedTextReader) or self.backend.supports_text(text)


class ValidatedJudge(BackendWrapper):
    @pin_models()
    def ask(self, image: Image, questions: list[Question]) -> list[float]:
        return validate_answers(self.backend.ask(image, questions), questions)


class ValidatedCountingJudge(ValidatedJudge):
    @pin_models()
    def count(self, image: Image, noun: str) -> list[float] | None:
        return validate_count_likelihoods(self.backend.count(image, noun))


def add_output_validation(role: str, backend: Any) -> Any:
    """Wrap `backend`. Generated and edited images are validated by the code that requests them."""
    match role, backend:
        case "detector", TilingDetector():
            return ValidatedTilingDetector(backend)
        case "detector", RefiningDetector():
            return ValidatedRefiningDetector(backend)
        case "detector", _:
            return ValidatedDetector(backend)
        case "segmenter", _:
            return ValidatedSegmenter(backend)
        case "scorer", QualityScorer():
            return ValidatedQualityScorer(backend)
        case "scorer", _:
            return ValidatedScorer(backend)
        case "ocr", _:
            return ValidatedTextReader(backend)
        case "judge", CountingJudge():
            return ValidatedCountingJudge(backend)
        case "judge", _:
            return ValidatedJudge(backend)
    return backend
