"""SLD's latent operations by DDIM inversion, on the model's stock text-to-image pipeline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
from diffusers import DDIMInverseScheduler, DDIMScheduler
from PIL.Image import Image, Resampling
from torch import Tensor

from redraft.imaging.masks import Mask
from redraft.tools.diffusion.inpainting import INPAINT_SEED_OFFSET
from redraft.tools.diffusion.layers import Layer, sort_layers_by_area
from redraft.tools.diffusion.model import DiffusionModel
from redraft.tools.diffusion.resolution import Size, compute_latent_mask

# The paper's settings.
INFERENCE_STEPS = 50
FROZEN_STEPS = 25
CHANGE_STEPS = 43
REFERENCE_GUIDANCE_SCALE = 7.5  # The default of the paper's model.
MERGE_GUIDANCE_SCALE = 2.5  # For inversion and the final denoising pass.
CHANGE_GUIDANCE_SCALE = 15.5

# Item n holds the latents n steps from the clean latents, shape (1, channels, height, width).
Trajectory = list[Tensor]


class _TruncatedDDIMScheduler(DDIMScheduler):
    """Runs only the last steps of its schedule."""

    remaining_steps = INFERENCE_STEPS

    def set_timesteps(self, num_inference_steps: int, device: Any = None) -> None:
        super().set_timesteps(num_inference_steps, device)
        self.timesteps: Tensor = self.timesteps[-self.remaining_steps :]


def is_invertible(model: DiffusionModel) -> bool:
    return model.has_standard_schedule and not model.is_inpainting_unet


@dataclass(frozen=True)
class Inversion:
    model: DiffusionModel
    size_wh: Size  # The working resolution. Images and masks may be any size with its aspect ratio.
    seed: int
    negative_prompt: str

    def change_attributes(self, layer: Layer, source_prompt: str, target_prompt: str) -> Image:
        """Run DiffEdit in `layer.mask`: invert partway, then denoise with `target_prompt`."""
        with self.model.acquire_pipeline():
            trajectory = self._invert_image(
                layer.image, source_prompt, REFERENCE_GUIDANCE_SCALE, CHANGE_STEPS
            )
            frozen_mask = ~self._create_latent_mask(layer.mask)
            image = self._denoise_latents(
                trajectory[-1],
                trajectory,
                frozen_mask,
                CHANGE_STEPS,
                target_prompt,
                CHANGE_GUIDANCE_SCALE,
            )
        return image.resize(layer.image.size, Resampling.LANCZOS)

    def merge_layers(
        self, canvas: Image, layers: list[Layer], inpaint_mask: Mask, prompt: str
    ) -> Image:
        """Composite `layers` over `canvas` as latents, and denoise `inpaint_mask` from noise."""
        with self.model.acquire_pipeline():
            # Layers with the same image share one inversion.
            images = {id(image): image for image in (canvas, *(layer.image for layer in layers))}
            # Inversion uses the final prompt. With another prompt, guidance would not cancel, and
            # spurious objects would appear in the unfrozen steps.
            trajectories = {
                key: torch.stack(
                    self._invert_image(image, prompt, MERGE_GUIDANCE_SCALE, INFERENCE_STEPS)
                )
                for key, image in images.items()
            }
            trajectory, frozen_mask = (
                trajectories[id(canvas)],
                ~self._create_latent_mask(inpaint_mask),
            )
            for layer in sort_layers_by_area(layers):
                latent_mask = self._create_latent_mask(layer.mask)
                trajectory, frozen_mask = (
                    torch.where(latent_mask, trajectories[id(layer.image)], trajectory),
                    frozen_mask | latent_mask,
                )
            noise_generator = torch.Generator().manual_seed(self.seed + INPAINT_SEED_OFFSET)
            noise = torch.randn(trajectory[-1].shape, generator=noise_generator).to(trajectory)
            initial_latents = torch.where(frozen_mask, trajectory[-1], noise)
            image = self._denoise_latents(
                initial_latents,
                list(trajectory),
                frozen_mask,
                FROZEN_STEPS,
                prompt,
                MERGE_GUIDANCE_SCALE,
            )
        return image.resize(canvas.size, Resampling.LANCZOS)

    def _invert_image(
        self, image: Image, prompt: str, guidance_scale: float, steps: int
    ) -> Trajectory:
        inpaint_pipeline = self.model.inpaint_pipeline
        pixel_values = inpaint_pipeline.image_processor.preprocess(
            image, self.size_wh[1], self.size_wh[0]
        )
        pixel_values = pixel_values.to(
            inpaint_pipeline._execution_device, self.model.denoiser.dtype
        )
        trajectory = [
            inpaint_pipeline._encode_vae_image(
                pixel_values, torch.Generator().manual_seed(self.seed)
            )
        ]

        def record_latents(pipeline: Any, step: int, latents: Tensor) -> Tensor:
            trajectory.append(latents)
            pipeline._interrupt = step + 1 >= steps
            return latents

        scheduler = self._create_scheduler(DDIMInverseScheduler)
        self._run_pipeline(
            scheduler, trajectory[0], prompt, guidance_scale, record_latents, "latent"
        )
        return trajectory

    def _denoise_latents(
        self,
        initial_latents: Tensor,
        trajectory: Trajectory,
        frozen_mask: Tensor,
        frozen_steps: int,
        prompt: str,
        guidance_scale: float,
    ) -> Image:
        """Denoise, resetting `frozen_mask` to `trajectory` for the first `frozen_steps` steps."""

        def reset_frozen_latents(_: Any, step: int, latents: Tensor) -> Tensor:
            return (
                torch.where(frozen_mask, trajectory[-step - 2], latents)
                if step < frozen_steps
                else latents
            )

        scheduler = self._create_scheduler(_TruncatedDDIMScheduler)
        scheduler.remaining_steps = len(trajectory) - 1
        return self._run_pipeline(
            scheduler, initial_latents, prompt, guidance_scale, reset_frozen_latents, "pil"
        )

    def _run_pipeline(
        self,
        scheduler: Any,
        latents: Tensor,
        prompt: str,
        guidance_scale: float,
        on_step_end: Callable[[Any, int, Tensor], Tensor],
        output_type: Literal["pil", "latent"],
    ) -> Any:
        # Scale the part above 1 by the ratio of this model's default to the paper's default.
        default_scale = self.model.sampling.guidance or 1
        guidance_scale = 1 + (guidance_scale - 1) * (default_scale - 1) / (
            REFERENCE_GUIDANCE_SCALE - 1
        )
        return self.model.run_pipeline(
            self.model.create_pipeline(type(self.model.pipeline), scheduler),
            prompt=prompt,
            negative_prompt=self.negative_prompt,
            seed=self.seed,
            num_inference_steps=INFERENCE_STEPS,
            guidance_scale=guidance_scale,
            latents=latents,
            width=self.size_wh[0],
            height=self.size_wh[1],
            output_type=output_type,
            callback_on_step_end=lambda pipeline, step, _, tensors: {
                "latents": on_step_end(pipeline, step, tensors["latents"])
            },
        )

    def _create_scheduler(self, scheduler_class: Any) -> Any:
        # Trailing spacing includes the last timestep, which a zero terminal SNR schedule needs.
        config = self.model.pipeline.scheduler.config
        return scheduler_class.from_config(config, timestep_spacing="trailing", clip_sample=False)

    def _create_latent_mask(self, mask: Mask) -> Tensor:
        latent_mask = compute_latent_mask(mask, self.size_wh, self.model.size_multiple)
        return torch.from_numpy(latent_mask).to(self.model.pipeline._execution_device)
