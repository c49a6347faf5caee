"""A small detector of the builtin model's objects, used only by benchmarks.

It predicts a center heatmap, and a noun, color and box per cell. `training/finder.py` trains it on
rendered scenes.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL.Image import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from redraft.bench.builtin_vocabulary import COLORS, NOUNS
from redraft.scene.box import Box

WEIGHTS_PATH = Path(__file__).with_suffix(".safetensors")
INPUT_SIDE = 192
CELL_SIZE = 8
MIN_CENTER_SCORE = 0.4


class Sprite(NamedTuple):
    noun: str
    color: str
    box: Box


class PredictionMaps(NamedTuple):
    """Each tensor is (batch, channels, rows, columns)."""

    center: Tensor
    noun: Tensor
    color: Tensor
    offsets: Tensor  # xyxy relative to the cell's center, in cells.


def _build_conv_block(
    in_channels: int, out_channels: int, stride: int = 1, kernel_size: int = 3
) -> nn.Module:
    convolution = nn.Conv2d(
        in_channels, out_channels, kernel_size, stride, (kernel_size - 1) // 2, bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU())


class SpriteDetector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _build_conv_block(3, 24, 4, 6), _build_conv_block(24, 48, 2), _build_conv_block(48, 48)
        )
        self.coarse = nn.Sequential(
            _build_conv_block(48, 80, 2), _build_conv_block(80, 80), _build_conv_block(80, 48)
        )
        self.head = nn.Sequential(
            _build_conv_block(48, 48), nn.Conv2d(48, len(NOUNS + COLORS) + 5, 1)
        )

    @classmethod
    def from_pretrained(cls) -> SpriteDetector:
        sprite_detector = cls()
        sprite_detector.load_state_dict(load_file(WEIGHTS_PATH))
        return sprite_detector.eval()

    def forward(self, images: list[Image]) -> PredictionMaps:
        pixels = torch.from_numpy(
            np.array([image.resize((INPUT_SIDE, INPUT_SIDE)) for image in images])
        )
        fine = self.fine(pixels.permute(0, 3, 1, 2) / 127.5 - 1)
        maps = self.head(fine + interpolate(self.coarse(fine), scale_factor=2))
        return PredictionMaps(*maps.split([1, len(NOUNS), len(COLORS), 4], dim=1))

    @torch.inference_mode()
    def detect(self, image: Image) -> list[Sprite]:
        """Return the sprites, with boxes in the pixels of `image` resized to `INPUT_SIDE`."""
        center, noun, color, offsets = (batch_map[0] for batch_map in self([image]))
        peaks = (center == max_pool2d(center, 5, 1, 2)) & (center.sigmoid() >= MIN_CENTER_SCORE)
        return [
            Sprite(
                NOUNS[noun[:, row, column].argmax()],
                COLORS[color[:, row, column].argmax()],
                Box.of(*offsets[:, row, column])
                .translate_by(column + 0.5, row + 0.5)
                .scale_coordinates(CELL_SIZE),
            )
            for _, row, column in peaks.nonzero().tolist()
        ]
