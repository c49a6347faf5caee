"""Inputs for timing: a generated apple and butterfly, saved as a noisy JPEG."""

from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.presets import BUILTIN_MODEL_DIRECTORY
from redraft.tools.roles import Drawing

SIZES = {"small": (1152, 864), "large": (5664, 4248)}  # 1 and 24 megapixels.
SCENE_SIZE = (640, 480)
_sample_indices = count()


@cache
def _generate_scene() -> Image.Image:
    # This seed generates exactly one of each.
    request = Drawing("one red apple left of one blue butterfly in a meadow", seed=3)
    pixels = np.asarray(DiffusionGenerator(str(BUILTIN_MODEL_DIRECTORY)).generate(request))
    # The padding leaves space for moves and copies.
    return Image.fromarray(np.pad(pixels, ((60, 60), (112, 112), (0, 0)), mode="edge"))


def create_sample_image(directory: Path, size: str) -> Path:
    """Write an image of `SIZES[size]` with unique noise, so that no model cache holds it."""
    index = next(_sample_indices)
    image, random = _generate_scene(), np.random.default_rng(index)
    # A coarse texture, and then sensor noise, which determines the cost of lossless encoding.
    for size_wh, deviation in [(SCENE_SIZE, 6), (SIZES[size], 3)]:
        pixels = np.asarray(image.resize(size_wh))
        noise = deviation * random.standard_normal(pixels.shape, np.float32)
        image = Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))
    image.save(path := directory / f"sample-{index}.jpg", quality=92)
    return path
