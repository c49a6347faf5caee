"""Grounding DINO. It encodes text and image jointly, so each set of nouns needs a forward pass."""

from threading import Lock
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from redraft.errors import InputError
from redraft.scene.categories import COCO_CLASSES
from redraft.tools.detection.calibration import DetectorOutput
from redraft.tools.encoders.owl_model import convert_to_corners
from redraft.tools.hub_files import load_pretrained
from redraft.tools.loading import silence_transformers
from redraft.tools.meter import in_model
from redraft.tools.residency import place_model


class GroundingDino:
    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self.processor = model, processor
        self._lock = Lock()

    @torch.inference_mode()
    def run_inference(self, image: Image, names: list[str]) -> DetectorOutput:
        # A long caption lowers the scores, so it holds only the requested nouns.
        names = names or COCO_CLASSES
        phrases = [name.replace(".", " ") + ". " for name in names]
        with self._lock, in_model(detector_passes=1):
            tokens = self.processor.tokenizer(
                "".join(phrases), return_offsets_mapping=True, return_tensors="pt"
            )
            spans = tokens.pop("offset_mapping")[0]
            if len(spans) > self.model.config.max_text_len:
                raise InputError(
                    f"The prompt's {len(names)} nouns take {len(spans)} tokens, over the "
                    f"detector's max_text_len={self.model.config.max_text_len}. Name fewer objects."
                )
            pixels = self.processor.image_processor(image, return_tensors="pt")
            output = self.model(**tokens.to(self.model.device), **pixels.to(self.model.device))
        logits, phrase_ends = (
            output.logits[0, :, : len(spans)].cpu(),
            np.cumsum([*map(len, phrases)]),
        )
        phrase_logits = [
            logits[
                :, (spans[:, 0] >= end - len(phrase)) & (spans[:, 1] <= end - 2) & (spans[:, 1] > 0)
            ]
            for phrase, end in zip(phrases, phrase_ends, strict=True)
        ]
        boxes = convert_to_corners(output.pred_boxes[0]).clamp(0, 1).cpu().numpy()
        scores = torch.stack(
            [token_logits.amax(dim=1) for token_logits in phrase_logits], dim=1
        ).numpy()
        return DetectorOutput(boxes, scores, names, np.eye(len(names)))


def load_grounding_dino(name: str, device: torch.device) -> GroundingDino:
    from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

    silence_transformers()
    processor = load_pretrained(AutoProcessor.from_pretrained, name)
    model = load_pretrained(
        AutoModelForZeroShotObjectDetection.from_pretrained, name, dtype=torch.float32
    )
    return GroundingDino(place_model(model, device), processor)
