"""The pixel editor's fill: tries a mosaic on each kind of guide, and keeps the cleanest."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from redraft.imaging.canvas import Canvas
from redraft.imaging.masks import Mask, Weights, dilate_mask, get_box_slices
from redraft.imaging.row_interpolation import has_uniform_rows, interpolate_rows
from redraft.tools.editing.mosaic import (
    Mosaic,
    compute_mosaic_region,
    measure_unmatched_detail,
    plan_mosaic,
    render_mosaic,
)
from redraft.tools.editing.patch_novelty import measure_patch_novelty
from redraft.tools.patchmatch import inpaint_patchmatch
from redraft.tools.roles import Patch

MAX_GUIDE_SIDE = 176
BORDER_WIDTH = 4
# A fill's error is its patch novelty times a power of its unmatched detail, which is weighted by
# the square root of its fraction of the image. The values are fitted to model-labelled fills.
MIN_UNMATCHED_DETAIL = 0.004
MAX_UNMATCHED_DETAIL = 0.1
UNMATCHED_DETAIL_EXPONENT = 0.22
NEGLIGIBLE_ERROR = 0.35
MAX_ERROR = 0.65


class _Fill(NamedTuple):
    error: float
    guide: Image.Image
    mosaic: Mosaic


def paste_clean_fill(
    canvas: Canvas, mask: Mask, keep_out: Mask, weights: Weights, covered: Mask, seed: int
) -> bool:
    """Inpaint `mask` and composite it under `weights`, or return False if no fill is clean.

    `keep_out` is not a source, and `covered` marks the pixels that pasted objects will hide.
    """
    if not (border := dilate_mask(mask, BORDER_WIDTH) & ~mask).any():
        return False
    # An object that encloses the mask is its background.
    keep_out = keep_out & ~keep_out[border].all()
    image, box = canvas.get_working_image(), compute_mosaic_region(mask)
    region = get_box_slices(box)
    relative_size = compute_area_fraction(canvas, mask & ~covered) ** 0.5

    def plan_fill(inpainted: Image.Image) -> _Fill:
        guide = Image.composite(inpainted, image, Image.fromarray(mask))
        guide_crop = guide.crop(box.pixel_xyxy)
        mosaic = plan_mosaic(guide_crop, mask[region], keep_out[region], seed)
        detail = relative_size * measure_unmatched_detail(mosaic, covered[region])
        if detail > MAX_UNMATCHED_DETAIL:
            return _Fill(np.inf, guide, mosaic)
        copies = np.asarray(render_mosaic(guide_crop, mosaic), np.float32)
        rendered = np.where(mask[region][..., None], copies, np.asarray(guide_crop))
        novelty = measure_patch_novelty(rendered, mask[region], keep_out[region], covered[region])
        error = novelty * (detail + MIN_UNMATCHED_DETAIL) ** UNMATCHED_DETAIL_EXPONENT
        return _Fill(error, guide, mosaic)

    pixels, known = np.array(image), ~(mask | keep_out)[region]
    crop = pixels[region].astype(np.float32)
    pixels[region] = interpolate_rows(crop, mask[region], known).round()
    fills = [plan_fill(Image.fromarray(pixels))]
    if has_uniform_rows(crop, mask[region], known):
        # The interpolation is exact, even where no source matches its edges.
        fills[0] = fills[0]._replace(error=0)
    if fills[0].error > NEGLIGIBLE_ERROR:
        patch = Patch(image, mask, "", seed, keep_out=keep_out)
        fills.append(plan_fill(inpaint_patchmatch(patch, MAX_GUIDE_SIDE)))
    error, guide, mosaic = min(fills, key=lambda fill: fill.error)
    if error > MAX_ERROR:
        return False
    canvas.paste_working_image(guide, mask.astype(np.float32))
    canvas.transform_region(box, weights, lambda crop: render_mosaic(crop, mosaic))
    return True


def compute_area_fraction(canvas: Canvas, mask: Mask) -> float:
    """Return the fraction of the whole image that `mask`, in working coordinates, covers."""
    return float(mask.sum() / (canvas.image_bounds.area * canvas.scale**2))
