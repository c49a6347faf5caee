"""The denoiser: a small v-prediction UNet, on a schedule with zero terminal SNR."""

from collections.abc import Callable
from pathlib import Path
from random import Random

import torch
from diffusers import DDIMScheduler, UNet2DConditionModel
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from redraft.bench.builtin_vocabulary import COLORS, NOUNS
from training.captions import sample_caption
from training.optimization import fit_model
from training.scene_generation import IMAGE_SIDE, Scene
from training.text_encoder import HIDDEN_SIZE

BATCH_SIZE = 16
CHANNELS = (32, 64, 96)
GRID_SIZE = IMAGE_SIDE // 32  # The side of the UNet's deepest feature map.


def create_scheduler() -> DDIMScheduler:
    return DDIMScheduler(
        beta_schedule="scaled_linear",
        beta_start=0.00085,
        beta_end=0.012,
        prediction_type="v_prediction",
        rescale_betas_zero_snr=True,
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )


def train_denoiser(
    scenes: list[Scene],
    latents: Tensor,
    embed_text: Callable[[list[str]], Tensor],
    steps: int,
    checkpoint: Path,
) -> UNet2DConditionModel:
    torch.manual_seed(0)
    unet = UNet2DConditionModel(
        sample_size=IMAGE_SIDE // 8,
        block_out_channels=CHANNELS,
        down_block_types=("DownBlock2D", "DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=8,
        attention_head_dim=4,
        cross_attention_dim=HIDDEN_SIZE,
        use_linear_projection=True,
        resnet_time_scale_shift="scale_shift",
        # The pooled caption also conditions every block, which cross-attention learns slowly.
        addition_embed_type="text",
        addition_embed_type_num_heads=4,
    ).to(memory_format=torch.channels_last)
    scheduler = create_scheduler()
    # An auxiliary loss that classifies each mid-block cell speeds up training. Its head is dropped.
    auxiliary_head = nn.Conv2d(CHANNELS[-1], len(NOUNS) + len(COLORS), 1)
    mid_block_features: list[Tensor] = []
    hook = unet.mid_block.register_forward_hook(
        lambda _, __, features: mid_block_features.append(features)
    )

    def compute_loss(rng: Random, progress: float) -> Tensor:
        indices = rng.choices(range(len(scenes)), k=BATCH_SIZE)
        text_embeddings = embed_text(
            ["" if rng.random() < 0.1 else sample_caption(scenes[index], rng) for index in indices]
        )
        clean = latents[indices].float()
        noise = torch.randn_like(clean)
        # The layout is determined at high noise levels, so those timesteps are oversampled.
        timesteps = (
            ((torch.arange(BATCH_SIZE) + torch.rand(BATCH_SIZE)) / BATCH_SIZE) ** 0.7 * 1000
        ).long()
        timesteps = timesteps.clamp(max=999)
        noisy = scheduler.add_noise(clean, noise, timesteps)
        velocity = unet(
            noisy.contiguous(memory_format=torch.channels_last), timesteps, text_embeddings
        ).sample
        labels = torch.stack([_compute_cell_labels(scenes[index]) for index in indices])
        auxiliary_loss = binary_cross_entropy_with_logits(
            auxiliary_head(mid_block_features.pop()) - 3, labels
        )
        return (
            mse_loss(velocity, scheduler.get_velocity(clean, noise, timesteps))
            + 0.7 * auxiliary_loss
        )

    fit_model(nn.ModuleList([unet, auxiliary_head]), compute_loss, steps, 2.5e-3, checkpoint)
    hook.remove()
    return unet


def _compute_cell_labels(scene: Scene) -> Tensor:
    """Return, per noun and color, the fraction of each grid cell that its boxes cover."""
    labels = torch.zeros(len(NOUNS) + len(COLORS), IMAGE_SIDE // 4, IMAGE_SIDE // 4)
    for item in scene.items:
        left, top, right, bottom = (edge // 4 for edge in item.box)
        channels = [NOUNS.index(item.noun), len(NOUNS) + COLORS.index(item.color)]
        labels[channels, top:bottom, left:right] = 1
    return nn.functional.adaptive_avg_pool2d(labels, GRID_SIZE)
