"""The state of one edit: a canvas, the masks of its objects, and the editor that inpaints it."""

import numpy as np
from PIL import Image

from redraft.errors import CannotEditError
from redraft.imaging.blending import paste_back
from redraft.imaging.canvas import Canvas
from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import Mask, compute_bounding_box, get_box_slices, merge_masks
from redraft.scene.box import Box, compute_crop_box
from redraft.scene.layout import Layout, SceneObject
from redraft.tools.editing.cast_shadows import compute_search_box, detect_cast_shadow
from redraft.tools.editing.context import EditContext
from redraft.tools.editing.reflections import detect_reflection
from redraft.tools.editing.segmentation import segment_scene
from redraft.tools.roles import Patch, get_capabilities
from redraft.tools.validation import validate_inpainted_image

MIN_CROP_SIDE = 64
SHADOW_SEARCH_SIDE = 512
CROP_CONTEXT_SCALE = 2.4  # The size of an editor's crop, as a multiple of its mask's size.


class EditSession:
    def __init__(
        self,
        image: DecodedImage,
        layout: Layout,
        edited_objects: list[SceneObject],
        destinations: list[Box],
        edit_context: EditContext,
        seed: int,
        user_masks: dict[int, Image.Image],
    ) -> None:
        """Segment `edited_objects` and their neighbors, with one encoding of the working image."""
        self.edit_context, self.seed = edit_context, seed
        # Such an image has no shadows, and background subtraction gives its whole objects.
        is_uniform = edit_context.is_uniform_generation(image.opaque_rgb)
        canvas, masks, self.neighbors, animate_objects = segment_scene(
            image,
            layout,
            edited_objects,
            destinations,
            edit_context.backends.segmenter,
            user_masks,
            grows_masks=not is_uniform,
        )
        if edited_objects and not is_uniform:
            canvas, masks = _enlarge_window(image, canvas, masks, edited_objects)
        self.canvas = canvas
        self.masks = {each.id: masks[each.id] for each in [*edited_objects, *self.neighbors]}
        # Unedited people and animals that overlap an edited object.
        self.animate_objects = animate_objects if edit_context.copies_pixels else []
        self.animate_masks = [masks[each.id] for each in self.animate_objects]
        # Of the detected objects that are too far from the edit to be segmented.
        self.distant_boxes = [
            each.box
            for each in [*layout.likely, *layout.obstacle_objects]
            if not any(each.box.compute_intersection_area(other.box) for other in edited_objects)
            if each.id not in self.masks
        ]
        for scene_object in edited_objects:
            if scene_object.id not in user_masks and (
                self.masks[scene_object.id].sum()
                < 0.03 * canvas.to_working_coordinates(scene_object.box).area
            ):
                raise CannotEditError(
                    f"The segmenter returned an empty or near-empty mask for {scene_object.label}."
                )

    def merge_masks(self, masks: list[Mask]) -> Mask:
        return merge_masks(masks, self.canvas.shape)

    def get_other_masks(self, excluded_ids: set[int]) -> Mask:
        return self.merge_masks(
            [mask for object_id, mask in self.masks.items() if object_id not in excluded_ids]
        )

    def inpaint_region(
        self, inpaint_mask: Mask, prompt: str, strength: float, negative_prompt: str = ""
    ) -> None:
        """Run the editor on a crop around `inpaint_mask`, and paste back only the masked pixels."""
        if not (box := compute_bounding_box(inpaint_mask)):
            return
        edit_context, working_image = self.edit_context, self.canvas.get_working_image()
        # A model without object inpainting works at one scale only, so its crop is not upscaled.
        min_side = (
            MIN_CROP_SIDE
            if edit_context.supports_object_inpainting
            else get_capabilities(edit_context.editor).size or MIN_CROP_SIDE
        )
        crop_box = compute_crop_box(
            box, CROP_CONTEXT_SCALE, min_side, Box.of(0, 0, *working_image.size)
        )
        patch = Patch(
            working_image.crop(crop_box.pixel_xyxy),
            inpaint_mask[get_box_slices(crop_box)],
            ", ".join(filter(None, [prompt, edit_context.scene_prompt])),
            self.seed,
            ", ".join(filter(None, [negative_prompt, edit_context.negative_prompt])),
            strength,
        )
        inpainted = validate_inpainted_image(edit_context.editor.blend(patch), patch)
        paste_back(self.canvas, inpainted, inpaint_mask, crop_box)


def _enlarge_window(
    image: DecodedImage, canvas: Canvas, masks: dict[int, Mask], objects: list[SceneObject]
) -> tuple[Canvas, dict[int, Mask]]:
    """Return `canvas` and `masks`, in a window that has the shadows and reflections too."""
    search_box = Box.from_union(compute_search_box(each.box) for each in objects)
    overview = Canvas(
        image, search_box.scale_about_center(0.5), max_working_side=SHADOW_SEARCH_SIDE
    )
    overview_image, no_neighbors = overview.get_working_image(), np.zeros(overview.shape, bool)
    shadows = (
        detect(overview_image, overview.import_mask(masks[each.id], canvas), no_neighbors)
        for each in objects
        for detect in (detect_cast_shadow, detect_reflection)
    )
    shadow_box = compute_bounding_box(merge_masks(shadows, overview.shape))
    if shadow_box is None:
        return canvas, masks
    shadow_box = overview.to_image_coordinates(shadow_box.pad_by(8)).clip_to(canvas.image_bounds)
    if shadow_box.compute_containment_ratio(canvas.window) == 1:
        return canvas, masks
    enlarged = Canvas(image, Box.from_union([canvas.window, shadow_box]).scale_about_center(0.6))
    return enlarged, {key: enlarged.import_mask(mask, canvas) for key, mask in masks.items()}
