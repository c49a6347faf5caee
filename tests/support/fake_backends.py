"""Fake backends that read and write the pixels of `synthetic_images`, for use in the real graph."""

import numpy as np
from PIL import Image
from scipy import ndimage

from redraft.imaging.masks import create_box_mask
from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.meter import record_usage
from redraft.tools.roles import Capabilities, Detection, TextLine
from tests.support.synthetic_images import compute_foreground_mask, draw_apples


class ShapeDetector:
    def detect(self, image, nouns):
        record_usage(detector_passes=1)
        labels, _ = ndimage.label(compute_foreground_mask(image))
        detections = []
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
            component = labels[rows, columns] == label
            if component.sum() > 60:
                box = Box.of(columns.start, rows.start, columns.stop, rows.stop)
                detections.append(
                    Detection("apple" if component.mean() < 0.83 else "box", box, 0.98)
                )
        return detections


class ShapeSegmenter:
    def segment(self, image, boxes):
        record_usage(segmenter_passes=1)
        mask = compute_foreground_mask(image)
        return [mask & create_box_mask(box.pad_by(1), mask.shape) for box in boxes]


class ScriptedGenerator:
    """Returns `images` in order, then repeats the last. An exception among them is raised."""

    def __init__(self, *images, **capabilities):
        self.images, self.drawings = images, []
        self.capabilities = Capabilities(**capabilities)

    def generate(self, drawing):
        self.drawings.append(drawing)
        image = self.images[min(len(self.drawings), len(self.images)) - 1]
        if isinstance(image, Exception):
            raise image
        return image


class FixedJudge:
    def __init__(self, probability=0.95):
        self.probability, self.questions = probability, []

    def ask(self, image, questions):
        self.questions += questions
        return [self.probability] * len(questions)


class FixedScorer:
    def __init__(self, logit=0.0):
        self.logit = logit

    def score_texts(self, images, texts):
        return np.full((len(images), len(texts)), self.logit)


class FixedTextReader:
    """Reads `texts` in every image, as stacked lines."""

    def __init__(self, *texts, score=0.99):
        self.lines = [
            TextLine(text, Box.of(10, 10 + 20 * index, 150, 28 + 20 * index), score)
            for index, text in enumerate(texts)
        ]

    def read_text(self, image):
        return self.lines


def create_fake_settings(output_directory, **overrides):
    """Return settings for the public functions that need no download."""
    return {
        "preset": "light",
        "out": output_directory,
        "generator": ScriptedGenerator(draw_apples(3), photographic=False),
        "editor": "pixel",
        "detector": ShapeDetector(),
        "segmenter": ShapeSegmenter(),
        "scorer": "none",
        "ocr": "none",
        "judge": FixedJudge(),
    } | overrides


class PaletteModel:
    """A detector and a segmenter for scenes in which each color of `nouns` is one object."""

    def __init__(self, score=0.98, **nouns):
        self.score, self.nouns = score, nouns

    def _find_objects(self, image):
        for color, noun in self.nouns.items():
            mask = np.abs(np.asarray(image, int) - BASIC_COLOR_RGB[color]).max(axis=2) < 20
            if mask.sum() > 30:
                yield noun, Box.of(*Image.fromarray(mask).getbbox()), mask

    def detect(self, image, nouns):
        return [Detection(noun, box, self.score) for noun, box, _ in self._find_objects(image)]

    def segment(self, image, boxes):
        detections = list(self._find_objects(image))
        return [max(detections, key=lambda match: match[1].compute_iou(box))[2] for box in boxes]
