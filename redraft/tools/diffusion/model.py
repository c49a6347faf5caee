"""A loaded diffusion model: pipelines that share its weights, and the lock that guards them."""

import inspect
import re
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import Any, Literal

import diffusers
import torch

from redraft.errors import ModelError
from redraft.settings import SEED_MODULUS
from redraft.tools.devices import select_device, select_dtype
from redraft.tools.diffusion.config import ModelSource
from redraft.tools.diffusion.families import KLEIN, get_family
from redraft.tools.diffusion.loader import Pipeline, load_pipeline
from redraft.tools.diffusion.offloading import OffloadManager
from redraft.tools.diffusion.outputs import convert_pipeline_output
from redraft.tools.diffusion.sampling import SamplingConfig, select_sampling_config
from redraft.tools.diffusion.verbosity import silence_libraries
from redraft.tools.hardware import announce_device
from redraft.tools.memory import translate_memory_errors
from redraft.tools.meter import check_limits, in_model, record_usage


class DiffusionModel:
    def __init__(self, source: ModelSource, role: str) -> None:
        self.name = source.name
        device = announce_device(select_device(source.device))
        self.pipeline = pipeline = load_pipeline(
            source, _select_pipeline_dtype(source, device), role
        )
        self.family = get_family(type(pipeline).__name__)
        self._lock = Lock()
        denoisers = [
            component
            for name, component in pipeline.components.items()
            if re.search("unet|transformer|prior$|decoder$", name) and component is not None
        ]
        parameters = _get_call_parameters(pipeline)
        if not denoisers or "prompt" not in parameters or "num_frames" in parameters:
            raise ModelError(
                f"{self.name} is a {type(pipeline).__name__}, which is not text-to-image. "
                f"Set `{role}` to a text-to-image model."
            )
        for denoiser in denoisers:
            denoiser.register_forward_pre_hook(_record_forward_pass, with_kwargs=True)
        self.denoiser = denoisers[0]
        self.sampling = self._select_sampling(source)
        if self.sampling.scheduler:
            pipeline.scheduler = getattr(diffusers, self.sampling.scheduler).from_config(
                pipeline.scheduler.config, timestep_spacing="trailing"
            )
        pipeline.set_progress_bar_config(disable=True)
        self._offload_manager = OffloadManager(pipeline, device)

        vae_scale_factor = getattr(pipeline, "vae_scale_factor", 8)
        self.size_multiple: int = (
            vae_scale_factor * self.family.patch_size
        )  # Of width and height, in pixels.
        sample_size = getattr(
            pipeline, "default_sample_size", self.denoiser.config.get("sample_size")
        )
        default_side = sample_size * vae_scale_factor if isinstance(sample_size, int) else 1024
        declared_side = source.read_config().capabilities.size
        self.has_declared_size = declared_side is not None
        self.native_side: int = declared_side or default_side

    def _select_sampling(self, source: ModelSource) -> SamplingConfig:
        config = self.denoiser.config
        config_flags = {
            "embeds-guidance": config.get("guidance_embeds") or config.get("time_cond_proj_dim"),
            "is-distilled": self.pipeline.config.get("is_distilled"),
            "lcm": isinstance(self.pipeline.scheduler, diffusers.LCMScheduler),
        }
        loras = [lora.name for lora in source.loras]
        defaults = select_sampling_config(
            self.family, self.name, loras, [key for key in config_flags if config_flags[key]]
        )
        overrides = source.read_config().model_dump(exclude={"capabilities"}, exclude_none=True)
        return replace(defaults, **overrides)

    def create_pipeline(self, pipeline_class: Any, scheduler: Any) -> Pipeline:
        """Create a `pipeline_class` that shares this model's weights and uses `scheduler`."""
        # Not `from_pipe`, which casts the shared weights and drops an `AutoencoderTiny`.
        components = {**self.pipeline.config, **self.pipeline.components, "scheduler": scheduler}
        parameters = inspect.signature(pipeline_class).parameters
        pipeline = pipeline_class(
            **{name: components[name] for name in parameters if name in components}
        )
        pipeline.set_progress_bar_config(disable=True)
        return pipeline

    @cached_property
    def inpaint_pipeline(self) -> Pipeline:
        """The family's inpainting pipeline. Access it only inside `acquire_pipeline`."""
        default_scheduler = self.pipeline.scheduler
        if self.has_standard_schedule:
            # A second-order solver, which needs about a quarter of the usual steps.
            scheduler = diffusers.DPMSolverMultistepScheduler.from_config(
                default_scheduler.config, algorithm_type="dpmsolver++", timestep_spacing="trailing"
            )
        else:
            scheduler = type(default_scheduler).from_config(default_scheduler.config)
        return self.create_pipeline(
            getattr(diffusers, str(self.family.inpaint_class_name)), scheduler
        )

    @cached_property
    def unshifted_inpaint_pipeline(self) -> Pipeline:
        """A flow-matching `inpaint_pipeline` whose scheduler uses the given sigmas unchanged."""
        scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=1.0)
        return self.create_pipeline(type(self.inpaint_pipeline), scheduler)

    @property
    def has_standard_schedule(self) -> bool:
        """Whether the standard schedulers, including DDIM, can sample this model."""
        is_ddim_compatible = diffusers.DDIMScheduler in self.pipeline.scheduler.compatibles
        return is_ddim_compatible and not (
            self.family.is_flow_matching or self.sampling.is_distilled
        )

    @property
    def is_inpainting_unet(self) -> bool:
        """Whether the UNet takes the mask as an input channel. Its pipeline freezes no latents."""
        return not self.family.is_flow_matching and self.denoiser.config.in_channels == 9

    def create_dummy_masked_latents(self, shape: tuple[int, ...]) -> torch.Tensor | None:
        """Return zeros of shape (1, 4, *shape) if the UNet ignores `masked_image_latents`.

        Passing them saves the pipeline a VAE encoding of the masked image.
        """
        return (
            None
            if self.family.is_flow_matching or self.is_inpainting_unet
            else torch.zeros(1, 4, *shape)
        )

    @property
    def token_limit(self) -> int | None:
        max_sequence_length = _get_call_parameters(self.pipeline).get("max_sequence_length")
        # SD3 may come without the T5 encoder, to which alone that length applies.
        if max_sequence_length and self.pipeline.components.get("text_encoder_3", True) is not None:
            return max_sequence_length.default
        return getattr(self._tokenizer, "model_max_length", None)

    @property
    def _tokenizer(self) -> Any:
        return self.pipeline.components.get(self.family.tokenizer)

    def count_tokens(self, text: str) -> int:
        # A fast tokenizer keeps its truncation setting in shared state.
        with self._lock, silence_libraries():
            tokenizer = getattr(self._tokenizer, "tokenizer", self._tokenizer)
            return len(tokenizer(text).input_ids if tokenizer else text.split())

    @contextmanager
    def acquire_pipeline(self) -> Generator[None]:
        """Lock the weights for inference. Pipelines and schedulers are stateful."""
        with (
            self._lock,
            silence_libraries(),
            in_model(),
            torch.no_grad(),
            translate_memory_errors(),
            self._offload_manager.reserve_memory(),
        ):
            yield

    def run_pipeline(
        self,
        pipeline: Pipeline,
        *,
        seed: int,
        num_inference_steps: int | None,
        guidance_scale: float | None,
        negative_prompt: str,
        output_type: Literal["pil", "latent"] = "pil",
        **arguments: Any,
    ) -> Any:
        """Call `pipeline` with the non-None arguments that it accepts. Return the first image."""
        arguments |= {
            # A CPU generator gives the same noise for a seed on every device.
            "generator": torch.Generator().manual_seed(seed % SEED_MODULUS),
            "num_inference_steps": num_inference_steps,
            self.family.guidance_argument: guidance_scale,
            "negative_prompt": negative_prompt or self.family.empty_negative_prompt,
            # Conversion to 8 bits would turn NaN into black.
            "output_type": "np" if output_type == "pil" else output_type,
        }
        parameters = _get_call_parameters(pipeline)
        # klein takes a negative prompt only as embeddings, and uses it only with guidance.
        uses_guidance = (guidance_scale or 0) > 1 and not pipeline.config.get("is_distilled")
        if self.family is KLEIN and negative_prompt and uses_guidance:
            arguments["negative_prompt_embeds"] = pipeline.encode_prompt(negative_prompt)[0]
        accepted = {
            key: value
            for key, value in arguments.items()
            if value is not None and key in parameters
        }
        try:
            output = pipeline(**accepted)
        except ValueError as error:
            raise ModelError(
                f"{self.name} rejected its arguments: {error}\n"
                "Check that it needs only a prompt, and try its default `size` and `steps`."
            ) from error
        if output_type == "latent":
            return output.images[0]
        return convert_pipeline_output(output, self.name, arguments.get("image"))


def _select_pipeline_dtype(source: ModelSource, device: torch.device) -> torch.dtype:
    """Replace float16 with emulated bfloat16 for a family whose activations overflow it."""
    dtype = select_dtype(device)
    if dtype != torch.float16:
        return dtype
    family = get_family(source.read_pipeline_class_name() or "")
    return dtype if family.supports_float16 else torch.bfloat16


def _get_call_parameters(pipeline: Pipeline) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(pipeline.__call__).parameters)


def _record_forward_pass(_: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    check_limits()
    batch = args[0] if args else kwargs.get("hidden_states", next(iter(kwargs.values())))
    record_usage(denoiser_passes=len(batch))
