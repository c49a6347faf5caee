"""Instruction editors on diffusers pipelines. Importing them does not import torch."""

from functools import partial

from PIL.Image import Image, Resampling

from redraft.errors import CannotEditError
from redraft.tools.diffusion.editor import GeneratorEditor, LatentEditor
from redraft.tools.diffusion.families import FAMILIES
from redraft.tools.diffusion.inpainting import INPAINT_SEED_OFFSET
from redraft.tools.diffusion.resolution import compute_working_size
from redraft.tools.padding import edit_with_padding
from redraft.tools.roles import EditRequest

MIN_INPUT_SIDE = 64  # klein rejects a shorter side.
INSTRUCTION_FAMILY_NAMES = ", ".join(
    family.name for family in FAMILIES if family.follows_instructions
)


class DiffusionInstructionEditor(GeneratorEditor):
    def require_editing_support(self) -> None:
        """Load the model, and raise `CannotEditError` if it does not follow instructions."""
        model = self.generator.model
        if not model.family.follows_instructions:
            raise CannotEditError(
                f"{model.name} is a {type(model.pipeline).__name__}, which cannot edit by "
                f"instruction. Set `editor` to latent, or to one of: {INSTRUCTION_FAMILY_NAMES}."
            )

    def edit_image(self, request: EditRequest) -> Image:
        """Return the edited image at the size of `request.image`. Every pixel may change."""
        self.require_editing_support()
        return edit_with_padding(request.image, partial(self._run_pipeline, request))

    def _run_pipeline(self, request: EditRequest, image: Image) -> Image:
        model, family = self.generator.model, self.generator.model.family
        width = height = None
        # Otherwise the pipeline gives the reference and the output one size, which aligns them.
        if not family.resizes_input or model.has_declared_size:
            size_wh = compute_working_size(
                image.size, model.native_side, model.size_multiple, family.max_input_area
            )
            width, height = (max(side, MIN_INPUT_SIDE) for side in size_wh)
            # At any other size, klein crops the image, and Kontext changes its aspect ratio.
            image = image.resize((width, height), Resampling.LANCZOS)
        with model.acquire_pipeline():
            output: Image = model.run_pipeline(
                model.pipeline,
                image=image,
                prompt=self.generator.add_trigger_words(request.instruction),
                negative_prompt="",
                seed=request.seed + INPAINT_SEED_OFFSET,
                num_inference_steps=model.sampling.get_edit_steps(),
                guidance_scale=model.sampling.get_edit_guidance(),
                width=width,
                height=height,
                max_area=image.width * image.height,
                _auto_resize=False,
            )
        return output


class InpaintingInstructionEditor(DiffusionInstructionEditor, LatentEditor):
    """For a family that also inpaints, which the compositor and the `sld` strategy use."""
