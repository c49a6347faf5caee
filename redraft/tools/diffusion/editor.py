"""An editor that shares a diffusion generator's weights. Importing it does not import torch."""

from dataclasses import replace

from PIL.Image import Image, composite, fromarray, new

from redraft.errors import CannotEditError
from redraft.scene.layout import Layout
from redraft.scene.operations import Operation
from redraft.tools.diffusion.families import FAMILIES
from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.diffusion.inpainting import (
    FROZEN_STEP_FRACTION,
    GUIDED_STEP_FRACTION,
    InpaintSchedule,
    inpaint_patch,
)
from redraft.tools.patchmatch import MAX_PREFILL_SIDE, inpaint_patchmatch
from redraft.tools.roles import Capabilities, Detector, Patch, Segmenter


class GeneratorEditor:
    """The base of editors that run on the weights of `generator`."""

    def __init__(self, generator: DiffusionGenerator) -> None:
        self.generator = generator

    @property
    def capabilities(self) -> Capabilities:
        return self.generator.capabilities


class LatentEditor(GeneratorEditor):
    def require_editing_support(self) -> None:
        """Load the model, and raise `CannotEditError` if its family has no inpainting pipeline."""
        model = self.generator.model
        if model.family.inpaint_class_name is None:
            raise CannotEditError(
                f"{model.name} is a {type(model.pipeline).__name__}, which cannot inpaint. "
                "Set `editor` to pixel, or to a model of one of these families: "
                f"{', '.join(family.name for family in FAMILIES if family.inpaint_class_name)}."
            )

    def blend(self, patch: Patch) -> Image:
        """Inpaint `patch.holes` and return the whole crop at its original size.

        The VAE and the unfrozen steps also change unmasked pixels slightly.
        """
        self.require_editing_support()
        if patch.strength <= 0 or not patch.holes.any():
            return patch.image.copy()
        model = self.generator.model
        if model.family.follows_instructions and patch.strength >= 1:
            patch = replace(patch, image=_erase_masked_content(patch))
        schedule = InpaintSchedule(
            model.sampling.get_edit_steps(),
            model.sampling.get_edit_guidance(),
            FROZEN_STEP_FRACTION,
            GUIDED_STEP_FRACTION,
        )
        prompt = self.generator.add_trigger_words(patch.prompt)
        return inpaint_patch(model, replace(patch, prompt=prompt), schedule)

    def recompose_image(
        self,
        image: Image,
        operations: list[Operation],
        target_layout: Layout,
        segmenter: Segmenter,
        seed: int,
        negative_prompt: str = "",
        *,
        detector: Detector | None = None,
    ) -> Image:
        """Apply SLD's latent operations to the whole image. Any pixel may change.

        Add and replace operations require `detector`.
        """
        from redraft.tools.diffusion.sld import Recomposer

        self.require_editing_support()
        recomposer = Recomposer(self.generator, segmenter, detector, seed, negative_prompt)
        return recomposer.apply_operations(image, operations, target_layout)


def _erase_masked_content(patch: Patch) -> Image:
    """Fill `patch.holes`, since a model that takes the crop as a reference would copy them."""
    if patch.holes.all():
        return new("RGB", patch.image.size, "gray")
    fill = inpaint_patchmatch(patch, MAX_PREFILL_SIDE)
    return composite(fill, patch.image, fromarray(patch.holes))
