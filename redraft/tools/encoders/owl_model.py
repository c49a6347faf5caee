"""The forward passes of OWL-ViT and OWLv2."""

from math import isqrt
from typing import Any, NamedTuple

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional

from redraft.tools.devices import create_autocast
from redraft.tools.encoders.checkpoint import load_weights
from redraft.tools.encoders.preprocessing import ImagePreprocessor, load_clip_tokenizer
from redraft.tools.encoders.transformer import Transformer
from redraft.tools.residency import place_model

MODEL_TYPES = ("owlvit", "owlv2")
# A configuration file omits the values that equal these defaults.
VISION_DEFAULTS = {"num_attention_heads": 12, "layer_norm_eps": 1e-5, "hidden_act": "quick_gelu"}
TEXT_DEFAULTS = VISION_DEFAULTS | {"num_attention_heads": 8}


class ImageFeatures(NamedTuple):
    """One row for each patch."""

    boxes: Tensor  # xyxy, as fractions of the image's width and height.
    class_embeddings: Tensor  # Unit vectors in the space of the query embeddings.
    logit_shift: Tensor
    logit_scale: Tensor


def convert_to_corners(cxcywh: Tensor) -> Tensor:
    centers, sizes = cxcywh.chunk(2, dim=1)
    return torch.cat([centers - sizes / 2, centers + sizes / 2], dim=1)


class OwlModel:
    def __init__(
        self, name: str, config: dict[str, Any], device: torch.device, uses_int8: bool
    ) -> None:
        self._uses_int8 = uses_int8
        self.model_type: str = config["model_type"]
        self._weights = place_model(load_weights(name), device)
        self._vision, self._text = (
            Transformer(
                self._weights,
                f"{self.model_type}.{tower}_model",
                defaults | config.get(f"{tower}_config", {}),
            )
            for tower, defaults in (("vision", VISION_DEFAULTS), ("text", TEXT_DEFAULTS))
        )
        self.patch_size = self._vision["embeddings.patch_embedding.weight"].shape[-1]
        self._native_grid_size = isqrt(self._vision.position_count - 1)
        self._preprocessor = ImagePreprocessor(name)
        self._tokenize = load_clip_tokenizer(name, self._text.position_count)

    def encode_image(self, image: Image, grid_size: int | None = None) -> ImageFeatures:
        """Run on `grid_size` patches per side, with the top left position embeddings."""
        native_size, weights = self._native_grid_size, self._weights
        grid_size = grid_size or native_size
        is_padded = self.model_type == "owlv2"
        preprocess = self._preprocessor.pad_image if is_padded else self._preprocessor.stretch_image
        rows, columns = torch.cartesian_prod(*[torch.arange(grid_size)] * 2).T
        patches = self._encode_patches(
            preprocess(image, grid_size * self.patch_size), rows * native_size + columns
        )
        hidden = functional.gelu(weights.apply_linear("box_head.dense0", patches))
        hidden = functional.gelu(weights.apply_linear("box_head.dense1", hidden))
        # Each box is an offset, in logits, from one patch's corner and size.
        prior = functional.pad(torch.stack([columns + 1, rows + 1], 1), (0, 2), value=1)
        prior_logits = ((prior / native_size + 1e-4) / (1 - prior / native_size + 1e-4)).log()
        cxcywh = (weights.apply_linear("box_head.dense2", hidden).cpu() + prior_logits).sigmoid()
        boxes = convert_to_corners(cxcywh * native_size / grid_size)
        if is_padded:
            boxes *= max(image.size) / torch.tensor(image.size * 2)
        embeddings, shift, scale = (
            weights.apply_linear(f"class_head.{layer}", patches).cpu()
            for layer in ("dense0", "logit_shift", "logit_scale")
        )
        return ImageFeatures(
            boxes.clamp(0, 1), functional.normalize(embeddings), shift, functional.elu(scale) + 1
        )

    def _encode_patches(self, pixels: Tensor, patch_indices: Tensor) -> Tensor:
        vision, weights = self._vision, self._weights
        positions = vision.position_embeddings
        with create_autocast(weights.device):
            class_token = vision["embeddings.class_embedding"] + positions[:1]
            patches = vision.embed_patches(pixels)[0] + positions[1:][patch_indices]
            tokens = vision.apply_layer_norm("pre_layernorm", torch.cat([class_token, patches]))
            # With few patches, quantizing the weights would cost more time than it saves.
            use_int8 = self._uses_int8 and len(tokens) == len(positions)
            tokens = vision.apply_layers(tokens[None], use_int8=use_int8)[0]
        tokens = vision.apply_layer_norm("post_layernorm", tokens.float())
        weight, bias = weights["layer_norm.weight"], weights["layer_norm.bias"]
        return functional.layer_norm(tokens[1:] * tokens[:1], weight.shape, weight, bias)

    def embed_texts(self, texts: list[str]) -> Tensor:
        """Return a unit vector for each of `texts`.

        Attention is causal, so a prefix that several texts share is encoded only once.
        """
        sequences = [tuple(self._tokenize(text)) for text in texts]
        indices: dict[tuple[int, ...], int] = {}  # Of each distinct prefix's last token.
        paths = [
            [indices.setdefault(ids[: length + 1], len(indices)) for length in range(len(ids))]
            for ids in sequences
        ]
        mask = torch.zeros(len(indices), len(indices), dtype=torch.bool)
        for path in map(torch.tensor, paths):
            mask[path[:, None], path] = torch.ones(len(path), len(path), dtype=torch.bool).tril()
        text = self._text
        tokens = text["embeddings.token_embedding.weight"][[prefix[-1] for prefix in indices], :]
        tokens += text.position_embeddings[[len(prefix) - 1 for prefix in indices], :]
        tokens = text.apply_layers(tokens[None], mask.to(tokens.device))[0]
        pooled = text.apply_layer_norm("final_layer_norm", tokens[[path[-1] for path in paths], :])
        projected = self._weights.apply_linear(f"{self.model_type}.text_projection", pooled)
        return functional.normalize(projected).cpu()
