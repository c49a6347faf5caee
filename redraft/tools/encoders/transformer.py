"""The pre-norm transformer encoder of CLIP, which OWL and SigLIP use for images and texts."""

from collections.abc import Callable
from functools import partial
from itertools import count, takewhile
from typing import Any

from torch import Tensor
from torch.nn import functional

from redraft.tools.encoders.checkpoint import Weights

QUICK_GELU_SCALE = 1.702


def _apply_quick_gelu(inputs: Tensor) -> Tensor:
    """Compute x * sigmoid(1.702 x) in place."""
    return functional.silu(inputs.mul_(QUICK_GELU_SCALE), inplace=True).div_(QUICK_GELU_SCALE)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_pytorch_tanh": partial(functional.gelu, approximate="tanh"),
    "quick_gelu": _apply_quick_gelu,
}


class Transformer:
    """One tower of a model. Its tensors are those of `weights` whose names start with `prefix`."""

    def __init__(self, weights: Weights, prefix: str, config: dict[str, Any]) -> None:
        self._weights, self._prefix = weights, prefix
        self._head_count, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        if (activation_name := config["hidden_act"]) not in ACTIVATIONS:
            raise ValueError(f"hidden_act={activation_name!r}; expected {', '.join(ACTIVATIONS)}")
        self._activate = ACTIVATIONS[activation_name]
        layers = (f"encoder.layers.{index}" for index in count())
        self._layers = [*takewhile(lambda name: f"{prefix}.{name}.mlp.fc1.bias" in weights, layers)]
        self.position_count = len(self.position_embeddings)

    def __getitem__(self, name: str) -> Tensor:
        return self._weights[f"{self._prefix}.{name}"]

    @property
    def position_embeddings(self) -> Tensor:
        return self["embeddings.position_embedding.weight"]

    def apply_linear(self, layer: str, tokens: Tensor, use_int8: bool = False) -> Tensor:
        apply_layer = self._weights.apply_int8_linear if use_int8 else self._weights.apply_linear
        return apply_layer(f"{self._prefix}.{layer}", tokens)

    def apply_layer_norm(self, layer: str, tokens: Tensor) -> Tensor:
        weight, bias = self[f"{layer}.weight"], self[f"{layer}.bias"]
        return functional.layer_norm(tokens, weight.shape, weight, bias, self._epsilon)

    def apply_mlp(self, layer: str, tokens: Tensor, use_int8: bool = False) -> Tensor:
        hidden = self._activate(self.apply_linear(f"{layer}.fc1", tokens, use_int8))
        return self.apply_linear(f"{layer}.fc2", hidden, use_int8)

    def apply_attention(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """Apply multi-head attention to projected (batch, length, width) tensors."""
        queries, keys, values = (
            tensor.unflatten(2, (self._head_count, -1)).transpose(1, 2)
            for tensor in (queries, keys, values)
        )
        output = functional.scaled_dot_product_attention(queries, keys, values, mask)
        return output.transpose(1, 2).flatten(2)

    def apply_layers(
        self, tokens: Tensor, mask: Tensor | None = None, use_int8: bool = False
    ) -> Tensor:
        """Encode (batch, length, width) `tokens`. Token i attends to j where `mask[i, j]`."""
        for layer in self._layers:
            normalized = self.apply_layer_norm(f"{layer}.layer_norm1", tokens)
            queries, keys, values = (
                self.apply_linear(f"{layer}.self_attn.{name}_proj", normalized, use_int8)
                for name in "qkv"
            )
            attended = self.apply_attention(queries, keys, values, mask)
            tokens = tokens + self.apply_linear(f"{layer}.self_attn.out_proj", attended, use_int8)
            normalized = self.apply_layer_norm(f"{layer}.layer_norm2", tokens)
            tokens = tokens + self.apply_mlp(f"{layer}.mlp", normalized, use_int8)
        return tokens

    def embed_patches(self, pixels: Tensor) -> Tensor:
        """Project (batch, 3, height, width) `pixels` to (batch, patches, width), without a bias."""
        weight = self["embeddings.patch_embedding.weight"]
        grid = functional.conv2d(pixels.to(weight.device), weight, stride=weight.shape[-1])
        return grid.flatten(2).transpose(1, 2)
