"""The scorer role for SigLIP and SigLIP2. Images and texts are embedded separately, and cached."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from hashlib import sha256
from itertools import batched
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor

from redraft.tools.devices import select_device
from redraft.tools.encoders.siglip_model import SiglipModel
from redraft.tools.loading import once, report_model_loading
from redraft.tools.meter import in_model

BATCH_SIZE = 32
MAX_CACHED_EMBEDDINGS = 4096  # 3 kB each for a base model.
# One file for each calibrated model, named after it. training/calibrate_scorer.py writes them.
PRECOMPUTED_DIRECTORY = Path(__file__).with_name("siglip_embeddings")


class SiglipScorer:
    def __init__(self, name: str, device: str | None = None) -> None:
        self._name, self._device = name, select_device(device)

    def load_model(self) -> Siglip:
        return _load_siglip(self._name, self._device)

    def score_texts(self, images: list[Image], texts: list[str]) -> NDArray[np.float32]:
        """Return the logit of each pair, with shape (len(images), len(texts))."""
        if not images or not texts:
            return np.zeros((len(images), len(texts)), np.float32)
        return self.load_model().compute_logits(images, texts)

    def score_quality(self, image: Image) -> float | None:
        """Return the log odds that people prefer `image`, or None for an uncalibrated model."""
        siglip = self.load_model()
        if siglip.quality_weights is None:
            return None
        return float(siglip.get_image_embeddings([image])[0] @ siglip.quality_weights)


class Siglip:
    def __init__(self, model: SiglipModel, precomputed_path: Path) -> None:
        self.model = model
        self.quality_weights: Tensor | None = None
        self._embeddings: OrderedDict[Hashable, Tensor] = OrderedDict()
        self._lock = Lock()
        if precomputed_path.exists():
            # Embedding the distractor nouns would take about 20 s of CPU time in each process.
            with np.load(precomputed_path) as arrays:
                vectors = torch.from_numpy(arrays["text_embeddings"]).float()
                self._embeddings.update(zip(arrays["texts"].tolist(), vectors, strict=True))
                self.quality_weights = torch.from_numpy(arrays["quality_weights"]).float()

    def compute_logits(self, images: list[Image], texts: list[str]) -> NDArray[np.float32]:
        similarities = self.get_image_embeddings(images) @ self.get_text_embeddings(texts).T
        return (self.model.logit_scale * similarities + self.model.logit_bias).numpy()

    def get_image_embeddings(self, images: list[Image]) -> Tensor:
        keys = [(image.size, sha256(image.tobytes()).digest()) for image in images]
        with self._lock:
            return self._get_embeddings(keys, images, self._embed_images)

    def get_text_embeddings(self, texts: list[str]) -> Tensor:
        with self._lock:
            return self._get_embeddings(texts, texts, self._embed_texts)

    @torch.no_grad()
    def _get_embeddings[T](
        self, keys: Sequence[Hashable], inputs: list[T], embed: Callable[[list[T]], Tensor]
    ) -> Tensor:
        """Return a unit vector for each of `inputs`. Only uncached `keys` are embedded."""
        cache, inputs_by_key = self._embeddings, dict(zip(keys, inputs, strict=True))
        missing_keys = [key for key in inputs_by_key if key not in cache]
        for batch in batched(missing_keys, BATCH_SIZE, strict=False):
            vectors = embed([inputs_by_key[key] for key in batch]).float().cpu()
            cache.update(zip(batch, torch.nn.functional.normalize(vectors, dim=-1), strict=True))
        embeddings = torch.stack([cache[key] for key in keys])
        for key in keys:
            cache.move_to_end(key)
        while len(cache) > MAX_CACHED_EMBEDDINGS:
            cache.popitem(last=False)
        return embeddings

    def _embed_images(self, images: list[Image]) -> Tensor:
        with in_model(scorer_passes=len(images)):
            return self.model.embed_images(images)

    def _embed_texts(self, texts: list[str]) -> Tensor:
        with in_model():
            return self.model.embed_texts(texts)


def get_precomputed_path(name: str) -> Path:
    return PRECOMPUTED_DIRECTORY / f"{Path(name).name}.npz"


@once
def _load_siglip(name: str, device: torch.device) -> Siglip:
    with report_model_loading("scorer", name):
        return Siglip(SiglipModel(name, device), get_precomputed_path(name))
