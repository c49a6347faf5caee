"""OWL-ViT and OWLv2. Image features do not depend on the text, so one pass serves every query."""

from threading import Lock

import torch
from PIL.Image import Image
from torch import Tensor

from redraft.imaging.cache import ImageCache
from redraft.scene.categories import COCO_CLASSES
from redraft.tools.detection.calibration import DetectorOutput
from redraft.tools.encoders.owl_model import ImageFeatures, OwlModel
from redraft.tools.meter import in_model

QUERY_TEMPLATE = "a photo of a {}"
MAX_CACHED_QUERIES = 4000
_DISTRACTOR_QUERIES = {QUERY_TEMPLATE.format(noun) for noun in COCO_CLASSES}


class Owl:
    def __init__(self, model: OwlModel) -> None:
        self.model = model
        self._features = ImageCache(self._encode_image, size=32)
        self._low_resolution_features = ImageCache(
            lambda image: self._encode_image(image, image.width // model.patch_size), size=128
        )
        self._query_embeddings: dict[str, Tensor] = {}
        self._lock = Lock()

    @torch.inference_mode()
    def run_inference(
        self, image: Image, names: list[str], template: str = QUERY_TEMPLATE
    ) -> DetectorOutput:
        return self._compute_output(self._features(image), names, template)

    @torch.inference_mode()
    def run_low_resolution_inference(
        self, image: Image, names: list[str], grid_size: int
    ) -> DetectorOutput:
        """Run on `grid_size` patches per side, with the top left position embeddings."""
        input_side = grid_size * self.model.patch_size
        return self._compute_output(
            self._low_resolution_features(image.resize((input_side, input_side))),
            names,
            QUERY_TEMPLATE,
        )

    def _compute_output(
        self, features: ImageFeatures, names: list[str], template: str
    ) -> DetectorOutput:
        queries = self._encode_texts([template.format(name) for name in names])
        logits = (
            features.class_embeddings @ queries.T + features.logit_shift
        ) * features.logit_scale
        return DetectorOutput(
            features.boxes.numpy(), logits.numpy(), names, (queries @ queries.T).numpy()
        )

    def _encode_image(self, image: Image, grid_size: int | None = None) -> ImageFeatures:
        with in_model(detector_passes=1):
            return self.model.encode_image(image, grid_size)

    def _encode_texts(self, texts: list[str]) -> Tensor:
        with self._lock:
            if len(self._query_embeddings) > MAX_CACHED_QUERIES:
                self._query_embeddings.clear()
            # The distractors are one batch and each other text is its own, so an embedding does
            # not depend on the other queries and runs are reproducible.
            distractors = [text for text in texts if text in _DISTRACTOR_QUERIES]
            for batch in [distractors, *([text] for text in texts)]:
                if any(text not in self._query_embeddings for text in batch):
                    self._query_embeddings |= dict(
                        zip(batch, self._embed_texts(batch), strict=True)
                    )
            return torch.stack([self._query_embeddings[text] for text in texts])

    def _embed_texts(self, texts: list[str]) -> Tensor:
        with in_model():
            return self.model.embed_texts(texts)
