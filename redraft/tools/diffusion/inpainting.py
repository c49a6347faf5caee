"""Inpainting on a family's stock pipeline: frozen steps, followed by unfrozen steps."""

from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL.Image import Image, Resampling, fromarray

from redraft.tools.diffusion.resolution import compute_latent_mask, compute_working_size
from redraft.tools.roles import Patch

if TYPE_CHECKING:
    from redraft.tools.diffusion.model import DiffusionModel

# Fractions of the steps. Early steps determine the content, and late steps only add detail.
FROZEN_STEP_FRACTION = 0.85
GUIDED_STEP_FRACTION = 0.5
# The unmodified seed's noise may be what generated the object that was just removed.
INPAINT_SEED_OFFSET = 6666
# Skips no step. At exactly 1, some pipelines would start from noise without the source.
ALL_STEPS_STRENGTH = 0.9999


@dataclass(frozen=True)
class InpaintSchedule:
    steps: int | None
    guidance: float | None
    frozen_fraction: float  # Of the steps, from the first, in which only masked latents may change.
    guided_fraction: float  # Of the steps with guidance, if the family can disable it partway.


def inpaint_patch(model: DiffusionModel, patch: Patch, schedule: InpaintSchedule) -> Image:
    """Inpaint `patch` at the model's native resolution, and return it at its original size."""
    size_wh = compute_working_size(
        patch.image.size, model.native_side, model.size_multiple, model.family.max_input_area
    )
    # The pipelines downsample the mask by nearest neighbor, which would drop thin regions.
    latent_mask = compute_latent_mask(patch.holes, size_wh, model.size_multiple)
    batched_tensors = model.family.cfg_batched_tensors
    tensor_inputs = sorted({"latents", "mask", *batched_tensors})

    # Tensors are changed in place, because several pipelines ignore those that are returned.
    def on_step_end(pipeline: Any, step: int, _: Any, tensors: dict[str, Any]) -> dict[str, Any]:
        completed_steps, total_steps = step + 1, pipeline.num_timesteps
        if (
            batched_tensors
            and pipeline.do_classifier_free_guidance
            and completed_steps >= ceil(schedule.guided_fraction * total_steps)
        ):
            for name in batched_tensors:
                tensors[name].set_(tensors[name].chunk(2)[1].clone())
            pipeline._guidance_scale = 0.0
        # Each step resets unmasked latents to the noised source, so a mask of ones unfreezes all.
        if (
            completed_steps >= int(schedule.frozen_fraction * total_steps)
            and not model.is_inpainting_unet
        ):
            tensors["mask"].fill_(1)
        return {}

    steps, sigmas = schedule.steps, None
    # A pipeline runs `strength * steps` steps, and fails if that rounds down to 0.
    strength = min(max(patch.strength, 1.001 / (steps or 1)), 1.0)
    if model.family.is_flow_matching and patch.strength < 1:
        # Skipping steps of a shifted schedule starts far above `patch.strength`: at 0.91 for a
        # strength of 0.1 on klein. Explicit sigmas make it the noise level.
        steps, strength = ceil(patch.strength * (steps or 1)), ALL_STEPS_STRENGTH
        sigmas = np.linspace(patch.strength, 0, steps, endpoint=False).tolist()
    with model.acquire_pipeline():
        pipeline = model.unshifted_inpaint_pipeline if sigmas else model.inpaint_pipeline
        pipeline._callback_tensor_inputs = tensor_inputs
        image = model.run_pipeline(
            pipeline,
            prompt=patch.prompt,
            negative_prompt=patch.negative_prompt,
            seed=patch.seed + INPAINT_SEED_OFFSET,
            num_inference_steps=steps,
            sigmas=sigmas,
            guidance_scale=schedule.guidance,
            strength=strength,
            image=patch.image.resize(size_wh, Resampling.LANCZOS),
            mask_image=fromarray(latent_mask).convert("L").resize(size_wh, Resampling.NEAREST),
            masked_image_latents=model.create_dummy_masked_latents(latent_mask.shape),
            width=size_wh[0],
            height=size_wh[1],
            callback_on_step_end=on_step_end,
            callback_on_step_end_tensor_inputs=tensor_inputs,
        )
    return image.resize(patch.image.size, Resampling.LANCZOS)
