"""The `ocr` role for RapidOCR, on the CPU, with the weights that its package bundles."""

import os
import unicodedata
from importlib.resources import files
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageChops, ImageOps

from redraft.imaging.io import downscale_image
from redraft.scene.box import Box
from redraft.tools.loading import once
from redraft.tools.meter import announce, in_model
from redraft.tools.roles import TextLine

# RapidOCR downloads a model if it is not given the path.
MODEL_FILES = {
    "Det": "PP-OCRv6_det_small.onnx",
    "Rec": "PP-OCRv6_rec_small.onnx",
}
MAX_INPUT_SIDE = 2000  # Pixels.
# The detector upscales the short side to 736 pixels, so its memory grows with the aspect ratio.
MAX_ASPECT_RATIO = 2
MIN_CONTENT_CONTRAST = 8  # From the corner pixel, on a scale from 0 to 255.
CONTENT_MARGIN = 256  # Pixels.
MIN_LINE_SIDE = 3  # Pixels.
MIN_ROTATED_LENGTH = 4  # Characters. Shorter words such as NO and MOM are other words upside down.
MIN_LEGIBLE_SCORE = 0.9  # A line below it is replaced by its upside-down reading, if that is above.


class OcrModel(NamedTuple):
    engine: Any
    characters: frozenset[str]  # What the recognizer can output, case-folded.


class RapidOcrReader:
    def load_model(self) -> OcrModel:
        return _load_model()

    def supports_text(self, text: str) -> bool:
        characters = self.load_model().characters
        letters = filter(str.isalnum, unicodedata.normalize("NFKC", text))
        return all(letter.casefold() in characters for letter in letters)

    def read_text(self, image: Image.Image) -> list[TextLine]:
        """Return the lines of `image`. Each score is that of the line's least certain letter."""
        engine = self.load_model().engine
        with in_model(ocr_passes=1):
            content_box = _find_content_box(image)
            origin = np.array(content_box[:2], np.float32)
            quadrilaterals = [
                each + origin for each in _detect_lines(engine, image.crop(content_box))
            ]
            pixels = np.ascontiguousarray(np.asarray(image)[..., ::-1])  # BGR.
            readings = [_read_line(engine, pixels, corners) for corners in quadrilaterals]
        return [
            TextLine(text, Box.of(*corners.min(0).tolist(), *corners.max(0).tolist()), score)
            for corners, (text, score) in zip(quadrilaterals, readings, strict=True)
            if text.strip()
        ]


def _find_content_box(image: Image.Image) -> tuple[int, int, int, int]:
    """Exclude wide uniform margins, in which the detector misses small, isolated text."""
    background = Image.new("RGB", image.size, image.getpixel((0, 0)))
    difference = ImageChops.difference(image, background)
    image_bounds = Box.of(0, 0, *image.size)
    xyxy = difference.point(lambda level: level >= MIN_CONTENT_CONTRAST).getbbox()
    content = Box.of(*xyxy) if xyxy else image_bounds
    return content.pad_by(CONTENT_MARGIN).clip_to(image_bounds).pixel_xyxy


def _detect_lines(engine: Any, image: Image.Image) -> list[np.ndarray]:
    """Return each line's corners in the pixels of `image`, shape (4, 2), from top to bottom."""
    downscaled = downscale_image(image, MAX_INPUT_SIDE)
    min_side = max(*downscaled.size, 64) // MAX_ASPECT_RATIO
    padding = (0, 0, *(max(min_side - side, 0) for side in downscaled.size))
    output = engine(ImageOps.expand(downscaled, padding, "gray"))
    if not len(output):
        return []
    scale = max(image.size) / max(downscaled.size)
    quadrilaterals = (output.boxes * scale).clip(0, image.size).astype(np.float32)
    return [each for each in quadrilaterals if min(cv2.minAreaRect(each)[1]) >= MIN_LINE_SIDE]


def _read_line(engine: Any, pixels: np.ndarray, corners: np.ndarray) -> tuple[str, float]:
    """Read a line at full resolution. Rotate it by 180 degrees only if that is clearly better.

    RapidOCR's own orientation classifier turns an upright NO into ON.
    """
    from rapidocr.utils.process_img import get_rotate_crop_image

    crop = get_rotate_crop_image(pixels, corners)
    text, score = _recognize_crop(engine, crop)
    if score < MIN_LEGIBLE_SCORE:
        rotated_text, rotated_score = _recognize_crop(engine, np.rot90(crop, 2))
        if rotated_score >= MIN_LEGIBLE_SCORE and len(rotated_text) >= MIN_ROTATED_LENGTH:
            return rotated_text, rotated_score
    return text, score


def _recognize_crop(engine: Any, crop: np.ndarray) -> tuple[str, float]:
    output = engine.recognize_txt([crop])
    text, scores = output.txts[0], output.word_results[0].confs
    # A line without characters has one score.
    letter_scores = [score for each, score in zip(text, scores, strict=False) if each.isalnum()]
    return text, float(min(letter_scores, default=0))


@once
def _load_model() -> OcrModel:
    announce("Loading the OCR model", "load")
    # ONNX Runtime uploads telemetry unless this is set before it initializes.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from rapidocr import RapidOCR

    directory = files("rapidocr") / "models"
    paths = {f"{stage}.model_path": str(directory / name) for stage, name in MODEL_FILES.items()}
    options = {
        "Global.log_level": "critical",
        # A call of the engine only detects. `recognize_txt` reads, with per-character scores.
        "Global.use_cls": False,
        "Global.use_rec": False,
        "Global.return_word_box": True,
    }
    engine = RapidOCR(params=paths | options)
    session = onnxruntime.InferenceSession(
        paths["Rec.model_path"], providers=["CPUExecutionProvider"]
    )
    characters = session.get_modelmeta().custom_metadata_map["character"].splitlines()
    # Greek is in the vocabulary for formulas: Greek words are read as Latin homoglyphs.
    characters = [each for each in characters if "GREEK" not in unicodedata.name(each[0], "")]
    return OcrModel(engine, frozenset(map(str.casefold, characters)))
