"""An editor with no neural model: PatchMatch inpaints a mask from the surrounding pixels."""

from threading import Lock

import numpy as np
from patchmatch import patch_match
from PIL import Image

from redraft.imaging.io import downscale_image
from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    compute_inscribed_radius,
    get_box_slices,
    resize_mask,
)
from redraft.imaging.poisson import smooth_fill
from redraft.imaging.row_interpolation import has_uniform_rows, interpolate_rows
from redraft.scene.box import Box
from redraft.tools.meter import check_limits
from redraft.tools.roles import Capabilities, Patch

MAX_PATCHMATCH_SIDE = 256
# For a fill that a diffusion model then denoises. It is still finer than a 512 px crop's latents.
MAX_PREFILL_SIDE = 96
PATCH_RADIUS = 3
DISTANCE_WEIGHT = 0.03  # Of a source patch's spatial distance, relative to its appearance.
HORIZONTAL_DISTANCE_SCALE = 0.05
# The library keeps one seed for the whole process.
_lock = Lock()


class PatchMatchEditor:
    capabilities = Capabilities(paints=False, copies_pixels=True)

    def blend(self, patch: Patch) -> Image.Image:
        return patch.image if patch.strength < 1 else inpaint_patchmatch(patch)


def _compute_source_region(inpaint_mask: Mask) -> Box:
    """Return the box around `inpaint_mask` from which source patches are taken."""
    image_bounds = Box.of(0, 0, *inpaint_mask.shape[::-1])
    mask_box = compute_bounding_box(inpaint_mask) or image_bounds
    margin = max(2 * compute_inscribed_radius(inpaint_mask), 24)
    return Box.of(*mask_box.pad_by(margin).clip_to(image_bounds).pixel_xyxy)


def inpaint_patchmatch(patch: Patch, max_side: int = MAX_PATCHMATCH_SIDE) -> Image.Image:
    """Return `patch.image` with `patch.holes` inpainted. Pixels around them change too."""
    if not patch.holes.any():
        return patch.image
    source_box = _compute_source_region(patch.holes)
    crop = patch.image.crop(source_box.pixel_xyxy)
    downscaled = downscale_image(crop, max_side)
    inpaint_mask = resize_mask(patch.holes[get_box_slices(source_box)], downscaled.size)
    unknown_mask = inpaint_mask
    # Inpaint `keep_out` too and discard that part, so that it is never a source.
    if patch.keep_out is not None:
        combined_mask = inpaint_mask | resize_mask(
            patch.keep_out[get_box_slices(source_box)], downscaled.size
        )
        unknown_mask = combined_mask if combined_mask.mean() < 0.75 else inpaint_mask
    pixels = np.asarray(downscaled, np.float32)
    if has_uniform_rows(pixels, inpaint_mask, ~unknown_mask):
        composite = interpolate_rows(pixels, inpaint_mask, ~unknown_mask)
    else:
        # The library also reconstructs the known pixels, which would shift the boundary values.
        fill = _run_patchmatch(downscaled, unknown_mask, patch.seed)
        composite = np.where(unknown_mask[..., None], fill, pixels)
    smoothed = smooth_fill(composite, inpaint_mask, unknown_mask & ~inpaint_mask)
    fill = smoothed.round().clip(0, 255).astype(np.uint8)
    result = patch.image.copy()
    result.paste(
        Image.fromarray(fill).resize(crop.size, Image.Resampling.BICUBIC), source_box.pixel_xyxy[:2]
    )
    return result


def _run_patchmatch(image: Image.Image, mask: Mask, seed: int) -> np.ndarray:
    check_limits()
    with _lock:
        patch_match.set_random_seed(seed % 2**31)
        return patch_match.inpaint_regularity(
            np.asarray(image),
            mask,
            _create_guide_map(image),
            patch_size=PATCH_RADIUS,
            guide_weight=DISTANCE_WEIGHT,
        )


def _create_guide_map(downscaled: Image.Image) -> np.ndarray:
    """Return coordinates that favor sources in the same row, to continue horizons and curbs."""
    # The library wraps them around at 1.
    rows, columns = np.indices(downscaled.size[::-1], np.float32) / (2 * max(downscaled.size))
    return np.dstack([rows, HORIZONTAL_DISTANCE_SCALE * columns, np.zeros_like(rows)])
