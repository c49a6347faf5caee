"""The forward passes of SigLIP and of SigLIP2 at a fixed resolution."""

from math import isqrt

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional

from redraft.tools.devices import create_autocast
from redraft.tools.encoders.checkpoint import load_weights
from redraft.tools.encoders.preprocessing import ImagePreprocessor, load_siglip_tokenizer
from redraft.tools.encoders.transformer import Transformer
from redraft.tools.hub_files import read_json_file
from redraft.tools.quantization import should_quantize
from redraft.tools.residency import place_model

# A configuration file omits the values that equal these defaults.
DEFAULTS = {"num_attention_heads": 12, "layer_norm_eps": 1e-6, "hidden_act": "gelu_pytorch_tanh"}


class SiglipModel:
    def __init__(self, name: str, device: torch.device) -> None:
        config = read_json_file(name, "config.json")
        if (model_type := config.get("model_type")) != "siglip":
            raise ValueError(f"{model_type=}; expected SigLIP, or SigLIP2 other than NaFlex")
        self._weights = weights = place_model(load_weights(name), device)
        self._vision, self._text = (
            Transformer(weights, f"{tower}_model", DEFAULTS | config.get(f"{tower}_config", {}))
            for tower in ("vision", "text")
        )
        self.logit_scale: float = weights["logit_scale"].exp().item()
        self.logit_bias: float = weights["logit_bias"].item()
        patch_size = self._vision["embeddings.patch_embedding.weight"].shape[-1]
        self._image_side = config.get("vision_config", {}).get(
            "image_size", patch_size * isqrt(self._vision.position_count)
        )
        self._uses_int8 = should_quantize(name, device)
        self._preprocessor = ImagePreprocessor(name)
        self._tokenize = load_siglip_tokenizer(name, self._text.position_count)

    def embed_images(self, images: list[Image]) -> Tensor:
        vision = self._vision
        pixels = [self._preprocessor.stretch_image(image, self._image_side) for image in images]
        with create_autocast(self._weights.device):
            offsets = vision["embeddings.patch_embedding.bias"] + vision.position_embeddings
            tokens = vision.embed_patches(torch.cat(pixels)) + offsets
            tokens = vision.apply_layers(tokens, use_int8=self._uses_int8)
            return self._pool_patches(vision.apply_layer_norm("post_layernorm", tokens))

    def _pool_patches(self, tokens: Tensor) -> Tensor:
        """Attend to `tokens` from one learned query."""
        vision = self._vision
        queries, keys, values = map(
            functional.linear,
            [vision["head.probe"].expand(len(tokens), -1, -1), tokens, tokens],
            vision["head.attention.in_proj_weight"].chunk(3),
            vision["head.attention.in_proj_bias"].chunk(3),
            strict=True,
        )
        attended = vision.apply_attention(queries, keys, values)
        pooled = vision.apply_linear("head.attention.out_proj", attended)[:, 0].float()
        normalized = vision.apply_layer_norm("head.layernorm", pooled)
        return pooled + vision.apply_mlp("head.mlp", normalized)

    def embed_texts(self, texts: list[str]) -> Tensor:
        text, token_ids = self._text, torch.tensor([*map(self._tokenize, texts)])
        with create_autocast(self._weights.device):
            tokens = text["embeddings.token_embedding.weight"][token_ids] + text.position_embeddings
            # The model pools the last position of the padding.
            pooled = text.apply_layer_norm("final_layer_norm", text.apply_layers(tokens)[:, -1])
            return text.apply_linear("head", pooled)
