"""Int8 linear layers for image encoders, on x86 CPUs that have no bfloat16 instructions."""

from math import gcd

import torch
from torch import Tensor

from redraft.tools.devices import select_dtype

# Models whose verdicts were compared with those in float32.
INT8_MODELS = (
    "google/owlvit-base-patch32",
    "google/siglip2-base-patch16-224",
    "HuggingFaceTB/SmolVLM-256M-Instruct",
)
ROTATION_BLOCK_SIZE = 32
# 7 bits: AVX2 adds pairs of products in 16 bits, which 8-bit weights could saturate.
MAX_WEIGHT_LEVEL = 63
MAX_INPUT_LEVEL, INPUT_ZERO_POINT = 127, 128


def should_quantize(name: str, device: torch.device) -> bool:
    return (
        name in INT8_MODELS
        and device.type == "cpu"
        and select_dtype(device) == torch.float32
        and bool(torch.cpu.get_capabilities().get("avx2"))
    )


class Int8Linear(torch.nn.Module):
    """A linear layer with one scale for each token and each output channel.

    Inputs and weights are first rotated by the same block-diagonal Hadamard matrix. That leaves
    their product unchanged and spreads outlier channels, which cuts the error to a third.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self._rotation = _create_hadamard_matrix(gcd(weight.shape[1], ROTATION_BLOCK_SIZE))
        levels, scales = self._rotate_and_scale(weight.detach(), MAX_WEIGHT_LEVEL)
        self._packed_weight = torch.ops.onednn.qlinear_prepack(levels.round_().to(torch.int8), None)
        self._scales, self._bias = scales[:, 0], bias.detach()
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)

    def _rotate_and_scale(self, rows: Tensor, max_level: int) -> tuple[Tensor, Tensor]:
        """Return the rotated `rows` within ±`max_level`, and their (N, 1) scales."""
        rotated = (rows.reshape(-1, len(self._rotation)) @ self._rotation).view_as(rows)
        magnitudes = torch.maximum(rotated.amax(1, keepdim=True), -rotated.amin(1, keepdim=True))
        scales = magnitudes.clamp(min=1e-12) / max_level
        return rotated.div_(scales), scales

    def forward(self, inputs: Tensor) -> Tensor:
        levels, scales = self._rotate_and_scale(inputs.flatten(end_dim=-2), MAX_INPUT_LEVEL)
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            qx=levels.add_(INPUT_ZERO_POINT + 0.5).to(torch.uint8),
            x_scale=1.0,
            x_zero_point=INPUT_ZERO_POINT,
            qw=self._packed_weight,
            w_scale=self._scales,
            w_zero_point=self._zero_points,
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
        torch.addcmul(self._bias, outputs, scales, out=outputs)
        return outputs.unflatten(0, inputs.shape[:-1])


def _create_hadamard_matrix(size: int) -> Tensor:
    """Return the orthonormal Hadamard matrix of `size`, which is a power of 2."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / size**0.5


def quantize_linear_layers(module: torch.nn.Module) -> None:
    """Replace every linear layer below `module`, which is then for inference only."""
    for name, layer in list(module.named_modules()):
        if isinstance(layer, torch.nn.Linear):
            module.set_submodule(name, Int8Linear(layer.weight, layer.bias))
