"""A generator on any diffusers text-to-image pipeline. Importing it does not import torch."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from PIL import ImageOps
from PIL.Image import Image, Resampling

from redraft.errors import ModelError
from redraft.tools.diffusion.config import Lora, ModelSource
from redraft.tools.diffusion.families import PipelineFamily, get_family
from redraft.tools.diffusion.resolution import compute_mean_side, compute_working_size
from redraft.tools.loading import is_loaded, once
from redraft.tools.memory import translate_memory_errors
from redraft.tools.roles import Capabilities, Drawing

if TYPE_CHECKING:
    from redraft.tools.diffusion.model import DiffusionModel

# Outside these multiples of its native side, a model duplicates subjects or loses structure.
MIN_NATIVE_SCALE, MAX_NATIVE_SCALE = 0.5, 1.5


@once
def _load_model(source: ModelSource, *, role: str) -> DiffusionModel:
    from redraft.tools.diffusion.model import DiffusionModel
    from redraft.tools.diffusion.verbosity import silence_libraries

    with silence_libraries(), translate_memory_errors():
        return DiffusionModel(source, role)


class DiffusionGenerator:
    """`name` is a hub id, a directory or a .safetensors file. Each LoRA is NAME[:WEIGHT]."""

    def __init__(
        self,
        name: str,
        loras: Sequence[str] = (),
        trigger_words: str = "",
        device: str | None = None,
        role: str = "generator",  # The setting that messages name.
    ) -> None:
        self.name, self._role = name, role
        self.trigger_words = trigger_words
        self._source = ModelSource(name, tuple(map(Lora.parse, loras)), device)
        self._declared_capabilities = self._source.read_config().capabilities

    @property
    def model(self) -> DiffusionModel:
        """Loaded on first use, and shared by all generators with the same settings."""
        return _load_model(self._source, role=self._role)

    @property
    def capabilities(self) -> Capabilities:
        """The declared capabilities, plus `size` and `token_limit` once the model is loaded."""
        if not is_loaded(_load_model, self._source):
            return self._declared_capabilities
        return self._declared_capabilities.replace_fields(
            size=self.model.native_side, token_limit=self.token_limit
        )

    def read_family(self) -> PipelineFamily | None:
        """Return the family without loading weights, or None if the model cannot be read."""
        if is_loaded(_load_model, self._source):
            return self.model.family
        class_name = self._source.read_pipeline_class_name()
        return get_family(class_name) if class_name else None

    @property
    def token_limit(self) -> int | None:
        return self._declared_capabilities.token_limit or self.model.token_limit

    def count_tokens(self, text: str) -> int:
        """Count the tokens of `text`, including trigger words and special tokens."""
        return self.model.count_tokens(self.add_trigger_words(text))

    def add_trigger_words(self, prompt: str) -> str:
        """Prepend the trigger words that `prompt` lacks, so that truncation cannot remove them."""
        triggers = (word.strip() for word in self.trigger_words.split(","))
        missing = [
            word
            for word in triggers
            if word and not re.search(rf"(?<!\w){re.escape(word)}(?!\w)", prompt)
        ]
        return ", ".join(filter(None, [*missing, prompt]))

    def generate(self, drawing: Drawing) -> Image:
        model = self.model
        if type(model.pipeline).__name__ == model.family.inpaint_class_name:
            raise ModelError(
                f"{self.name} only inpaints. Use it as the `editor`, with another `generator`."
            )
        if not model.family.generates:
            raise ModelError(
                f"{self.name} only edits. Use it as the `editor`, with another `generator`."
            )
        size_wh = drawing.size or (model.native_side, model.native_side)
        side = min(
            max(compute_mean_side(size_wh), MIN_NATIVE_SCALE * model.native_side),
            MAX_NATIVE_SCALE * model.native_side,
        )
        width, height = compute_working_size(
            size_wh, self._declared_capabilities.size or side, model.size_multiple
        )
        with model.acquire_pipeline():
            image = model.run_pipeline(
                model.pipeline,
                prompt=self.add_trigger_words(drawing.prompt),
                negative_prompt=drawing.negative_prompt,
                seed=drawing.seed,
                num_inference_steps=drawing.steps or model.sampling.steps,
                guidance_scale=model.sampling.guidance
                if drawing.guidance is None
                else drawing.guidance,
                width=width,
                height=height,
                max_area=width * height,  # Kontext rescales its output to this area.
            )
        return ImageOps.fit(image.convert("RGB"), size_wh, Resampling.LANCZOS)
