"""The autoencoder between 192 px images and 24 x 24 x 4 latents."""

from pathlib import Path
from random import Random

import numpy as np
import torch
from diffusers import AutoencoderTiny
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d, l1_loss, mse_loss

from training.optimization import fit_model
from training.scene_generation import IMAGE_SIDE, render_scene, sample_scene

CHANNEL_COUNT = 32
CROP_SIDE = 48
BATCH_SIZE = 10


def convert_to_tensor(images: list[Image.Image]) -> Tensor:
    """Return a (batch, channels, height, width) tensor in [-1, 1]."""
    return torch.from_numpy(np.array(images)).permute(0, 3, 1, 2) / 127.5 - 1


def train_autoencoder(steps: int, checkpoint: Path) -> AutoencoderTiny:
    torch.manual_seed(0)
    model = AutoencoderTiny(
        encoder_block_out_channels=(CHANNEL_COUNT,) * 4,
        decoder_block_out_channels=(CHANNEL_COUNT,) * 4,
        num_encoder_blocks=(0, 0, 1, 2),
        num_decoder_blocks=(3, 2, 1, 0),
    ).to(memory_format=torch.channels_last)

    def compute_loss(rng: Random, progress: float) -> Tensor:
        pixels = convert_to_tensor([_sample_crop(rng) for _ in range(BATCH_SIZE)])
        latents = model.encoder(pixels)
        # Latent noise makes the decoder robust to the denoiser's small errors.
        error = model.decoder(latents + 0.04 * torch.randn_like(latents)) - pixels
        gradient_loss = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
        # Unless the latents are tied to the RGB values, blue and green collapse into one color.
        latent_color_loss = mse_loss(latents[:, :3], avg_pool2d(pixels, 8) - 0.5) * max(
            0.03, 1 - 3 * progress
        )
        color_shift_loss = l1_loss(avg_pool2d(error, 8), torch.zeros(1).expand_as(latents[:, :3]))
        return (
            error.abs().mean()
            + gradient_loss
            + latent_color_loss
            + 0.5 * color_shift_loss
            + 0.01 * latents.square().mean()
        )

    fit_model(model, compute_loss, steps, 3e-3, checkpoint)
    return model


def _sample_crop(rng: Random) -> Image.Image:
    """Render a scene and crop it, 90% of the time on an object, where the detail is."""
    scene = sample_scene(rng)
    left, top, right, bottom = (
        rng.choice(scene.items).box
        if scene.items and rng.random() < 0.9
        else (0, 0, IMAGE_SIDE, IMAGE_SIDE)
    )
    x, y = (
        min(max(rng.randint(low, high) - CROP_SIDE // 2, 0), IMAGE_SIDE - CROP_SIDE)
        for low, high in [(left + 8, right - 8), (top + 8, bottom - 8)]
    )
    return render_scene(scene, rng).crop((x, y, x + CROP_SIDE, y + CROP_SIDE))
