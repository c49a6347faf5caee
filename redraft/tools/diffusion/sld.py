"""SLD's latent operations (paper section 3.2.1). Each yields an inpaint mask, a layer or both."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from PIL.Image import Image
from scipy.ndimage import maximum_filter

from redraft.errors import CannotEditError
from redraft.imaging.masks import Mask, create_box_mask
from redraft.scene.descriptions import format_count
from redraft.scene.layout import DETECTION_THRESHOLD, Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.tools.diffusion import inversion
from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.diffusion.inpainting import FROZEN_STEP_FRACTION, InpaintSchedule, inpaint_patch
from redraft.tools.diffusion.inversion import Inversion, is_invertible
from redraft.tools.diffusion.layers import Layer, flatten_layers
from redraft.tools.diffusion.model import DiffusionModel
from redraft.tools.diffusion.resolution import compute_working_size
from redraft.tools.isolated_object import generate_isolated_object
from redraft.tools.patchmatch import inpaint_patchmatch
from redraft.tools.roles import Detector, Drawing, Patch, Segmenter

MAX_GENERATION_ATTEMPTS = 3
# Fraction of the longer image side. A leftover edge would regenerate the object.
INPAINT_MASK_MARGIN = 0.01


@dataclass(frozen=True)
class ForwardNoising:
    """Replaces `Inversion` for models that DDIM cannot invert: frozen latents are noised pixels."""

    model: DiffusionModel
    seed: int
    negative_prompt: str

    def change_attributes(self, layer: Layer, source_prompt: str, target_prompt: str) -> Image:
        return self._inpaint_layer(
            layer,
            target_prompt,
            inversion.CHANGE_STEPS / inversion.INFERENCE_STEPS,
            frozen_fraction=1,
        )

    def merge_layers(
        self, canvas: Image, layers: list[Layer], inpaint_mask: Mask, prompt: str
    ) -> Image:
        for layer in layers:
            inpaint_mask = inpaint_mask & ~layer.mask
        # klein uses the whole image as a reference, and would copy the masked content.
        prefilled_image = inpaint_patchmatch(
            Patch(flatten_layers(canvas, layers), inpaint_mask, prompt, self.seed)
        )
        # Unlike inverted latents, noised latents do not reconstruct the source from halfway.
        return self._inpaint_layer(
            Layer(prefilled_image, inpaint_mask), prompt, 1, frozen_fraction=FROZEN_STEP_FRACTION
        )

    def _inpaint_layer(
        self, layer: Layer, prompt: str, strength: float, frozen_fraction: float
    ) -> Image:
        patch = Patch(layer.image, layer.mask, prompt, self.seed, self.negative_prompt, strength)
        sampling = self.model.sampling
        return inpaint_patch(
            self.model,
            patch,
            InpaintSchedule(sampling.steps, sampling.guidance, frozen_fraction, guided_fraction=1),
        )


@dataclass(frozen=True)
class Recomposer:
    generator: DiffusionGenerator
    segmenter: Segmenter
    detector: Detector | None
    seed: int
    negative_prompt: str

    def apply_operations(
        self, image: Image, operations: list[Operation], target_layout: Layout
    ) -> Image:
        if not operations:
            return image.copy()
        # Generate new objects first, because that can fail.
        new_layers = [
            self._generate_layer(operation.scene_object, image)
            for operation in operations
            if operation.kind in ("add", "replace")
        ]
        # Paste them before inversion, so that they share one inversion.
        canvas = flatten_layers(image, new_layers)
        layers = [Layer(canvas, layer.mask) for layer in new_layers]
        inpaint_mask = np.zeros((image.height, image.width), bool)
        latent_operator = self._create_latent_operator(image)
        for operation in operations:
            before, after = operation.before, operation.after
            if before is None:
                continue
            layer = Layer(image, self._compute_operation_mask(image, operation, before))
            removal_mask = maximum_filter(
                layer.mask, 2 * round(INPAINT_MASK_MARGIN * max(image.size)) + 1
            )
            if operation.kind in ("delete", "replace") or operation.is_move:
                inpaint_mask |= removal_mask
            if after is None or operation.kind == "replace":
                continue
            if operation.kind != "move":
                prompts = map(
                    self.generator.add_trigger_words,
                    _build_change_prompts(before, after, target_layout),
                )
                layer = Layer(latent_operator.change_attributes(layer, *prompts), layer.mask)
            if operation.is_move:
                # Composite over the new background, or the edge latents would carry the old one.
                moved_layer = layer.transform_to_box(before.box, after.box, image)
                layer = Layer(
                    Layer(moved_layer.image, moved_layer.mask | removal_mask).composite_over(image),
                    moved_layer.mask,
                )
            layers.append(layer)
        inpaint_mask &= ~self._compute_protected_mask(
            image, operations, target_layout, inpaint_mask
        )
        prompt = self.generator.add_trigger_words(build_final_prompt(target_layout, inpaint_mask))
        return latent_operator.merge_layers(canvas, layers, inpaint_mask, prompt)

    def _create_latent_operator(self, image: Image) -> Inversion | ForwardNoising:
        model = self.generator.model
        if not is_invertible(model):
            return ForwardNoising(model, self.seed, self.negative_prompt)
        size_wh = compute_working_size(image.size, model.native_side, model.size_multiple)
        return Inversion(model, size_wh, self.seed, self.negative_prompt)

    def _compute_operation_mask(
        self, image: Image, operation: Operation, scene_object: SceneObject
    ) -> Mask:
        """Return the object's mask, or its box for a repaint, whose region may hold no object."""
        if operation.kind == "repaint":
            return create_box_mask(scene_object.box, image.size[::-1])
        mask = self.segmenter.segment(image, [scene_object.box])[0]
        return mask if mask.any() else create_box_mask(scene_object.box, image.size[::-1])

    def _compute_protected_mask(
        self, image: Image, operations: list[Operation], target_layout: Layout, inpaint_mask: Mask
    ) -> Mask:
        """Return the mask of the unedited objects whose boxes overlap `inpaint_mask`."""
        edited_ids = {operation.scene_object.id for operation in operations}
        boxes = [
            scene_object.box
            for scene_object in target_layout.likely
            if scene_object.id not in edited_ids
            and (inpaint_mask & create_box_mask(scene_object.box, image.size[::-1])).any()
        ]
        masks = self.segmenter.segment(image, boxes) if boxes else []
        return np.any([np.zeros_like(inpaint_mask), *masks], axis=0)

    def _generate_layer(self, scene_object: SceneObject, canvas: Image) -> Layer:
        """Generate `scene_object` in isolation, segment it and transform it to its box."""
        if self.detector is None:
            raise CannotEditError(
                f"Adding {scene_object.phrase} requires a `detector` to locate it."
            )
        steps = inversion.INFERENCE_STEPS if is_invertible(self.generator.model) else None
        first_seed = self.seed + MAX_GENERATION_ATTEMPTS * (scene_object.id + 1)
        requests = (
            Drawing(f"a single {scene_object.phrase}", seed, self.negative_prompt, steps=steps)
            for seed in range(first_seed, first_seed + MAX_GENERATION_ATTEMPTS)
        )
        result = generate_isolated_object(
            self.generator,
            self.detector,
            scene_object.noun,
            requests,
            lambda detection, _: detection.score >= DETECTION_THRESHOLD,
        )
        if result is None:
            raise CannotEditError(
                f"{self.generator.name} generated no detectable {scene_object.phrase} in "
                f"{MAX_GENERATION_ATTEMPTS} attempts. Try another `seed` or `generator`."
            )
        image, box = result
        layer = Layer(image, self.segmenter.segment(image, [box])[0])
        return layer.transform_to_box(box, scene_object.box, canvas)


def build_final_prompt(target_layout: Layout, inpaint_mask: Mask) -> str:
    """List the target's objects, which preserves them through the unfrozen steps.

    If `inpaint_mask` is not empty, return a neutral prompt: listed objects would appear in the
    mask.
    """
    if inpaint_mask.any():
        return "an empty scene"
    counts = Counter(
        scene_object.repaint or scene_object.phrase for scene_object in target_layout.likely
    )
    return " and ".join(format_count(count, phrase) for phrase, count in counts.items())


def _build_change_prompts(
    before: SceneObject, after: SceneObject, target_layout: Layout
) -> tuple[str, str]:
    # Prompted with one cat for an image of three, a model erases the only cat that it can edit.
    count = max(sum(scene_object.noun == after.noun for scene_object in target_layout.likely), 1)
    return format_count(count, before.phrase), after.repaint or format_count(count, after.phrase)
