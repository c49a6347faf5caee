"""Recolors an object, preserving its shading and its parts of other colors."""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab

from redraft.imaging.canvas import Canvas, Cutout
from redraft.imaging.io import DecodedImage, downscale_image
from redraft.imaging.masks import (
    Mask,
    compute_bounding_box,
    dilate_mask,
    extrapolate_pixels,
    feather_mask,
    get_box_slices,
)
from redraft.scene.box import Box
from redraft.scene.colors import Rgb
from redraft.tools.editing.color_transfer import create_color_table, estimate_exposure
from redraft.tools.editing.colored_surface import compute_surface_weights
from redraft.tools.editing.dominant_color import (
    NEUTRAL_COLOR,
    DominantColor,
    find_dominant_color,
    has_one_material,
)
from redraft.tools.editing.matting import compute_alpha_matte
from redraft.tools.editing.recoloring_defects import RecoloringDefect, find_recoloring_defect

EDGE_RADIUS = 2  # In working pixels, to either side of a mask's outline.
SAMPLE_SIDE = 128


def recolor_region(canvas: Canvas, mask: Mask, other_masks: Mask, noun: str, color: Rgb) -> None:
    """Recolor the object in `mask` on `canvas`. Pixels in `other_masks` are not its fringe.

    The surface of its dominant color changes. If that alone would look incomplete and the object
    is of one material, all of `mask` does.
    """
    source = canvas.get_working_image()

    def find_defect(is_whole: bool) -> RecoloringDefect | None:
        trial = Canvas(DecodedImage(source), Box.of(0, 0, *source.size))
        _recolor_surface(trial, mask, other_masks, noun, color, is_whole)
        return find_recoloring_defect(source, trial.get_working_image(), mask, noun)

    defect = find_defect(is_whole=False) if has_one_material(noun) else None
    is_whole = bool(defect and defect.is_incomplete and not find_defect(is_whole=True))
    _recolor_surface(canvas, mask, other_masks, noun, color, is_whole)


def _recolor_surface(
    canvas: Canvas, mask: Mask, other_masks: Mask, noun: str, color: Rgb, is_whole: bool
) -> None:
    source, box = canvas.get_working_image(), canvas.window
    cutout = canvas.extract_cutout(compute_alpha_matte(source, mask), box)
    source_color = NEUTRAL_COLOR if is_whole else find_dominant_color(cutout, noun)
    border = dilate_mask(mask, 4) & ~dilate_mask(mask, 2)
    is_distinct = source_color.is_distinct_from(np.asarray(source)[border])
    if is_distinct:
        # Only pixels of the source hue change, so a dilated mask is safe and leaves no fringe.
        weights = feather_mask(dilate_mask(mask, 1.5), 2) * (mask | ~other_masks)
        cutout = canvas.extract_cutout(weights, box)
    recolored = recolor_cutout(cutout, color, source_color, estimate_exposure(source), noun)
    canvas.paste_cutout(recolored, box, opaque=False)
    # This step runs at working resolution, so it would soften the edges of a larger image.
    if not is_distinct or canvas.scale == 1:
        _recolor_outline(canvas, source, mask)


def _recolor_outline(canvas: Canvas, source: Image.Image, mask: Mask) -> None:
    """Add the interior's color change to each edge pixel, in proportion to its coverage.

    Blending instead would leave a fringe of the source color.
    """
    interior = ~dilate_mask(~mask, EDGE_RADIUS)
    # Thin parts have no interior, and keep their blended color.
    outline = dilate_mask(interior, 2 * EDGE_RADIUS + 0.5) & ~interior
    outline &= ~mask | ~dilate_mask(mask & ~dilate_mask(interior, EDGE_RADIUS + 1), 1)
    if not (box := compute_bounding_box(outline)):
        return
    region, edited = get_box_slices(box.pad_by(4)), np.array(canvas.get_working_image())
    pixels, interior, mask = np.asarray(source, np.float32)[region], interior[region], mask[region]
    background = extrapolate_pixels(pixels, ~dilate_mask(mask, EDGE_RADIUS))
    nearest = tuple(ndimage.distance_transform_edt(~interior, None, False, True))
    contrast = pixels[nearest] - background
    squared_contrast = (contrast**2).sum(axis=2)
    projection = ((pixels - background) * contrast).sum(axis=2) / (squared_contrast + 1)
    shape_coverage = ndimage.gaussian_filter(mask.astype(np.float32), 0.9)
    color_weight = np.interp(squared_contrast, [30**2, 90**2], [0, 1])
    color_coverage = np.minimum(projection.clip(0, 1), 8 * shape_coverage)
    coverage = shape_coverage + color_weight * (color_coverage - shape_coverage)
    change = (edited[region] - pixels)[nearest]
    edited[region] = (pixels + coverage[..., None] * change).round().clip(0, 255)
    canvas.paste_working_image(Image.fromarray(edited), outline.astype(np.float32))


def recolor_cutout(
    cutout: Cutout, color: Rgb, source_color: DominantColor, exposure: float, noun: str = "object"
) -> Cutout:
    """Map the surface of `source_color` to `color`. `NEUTRAL_COLOR` selects all of `cutout`."""
    surface = (
        Image.new("L", cutout.image.size, 255)
        if source_color is NEUTRAL_COLOR
        else compute_surface_weights(cutout, source_color, noun)
    )
    sample = downscale_image(cutout.image, SAMPLE_SIDE)
    weights = np.prod([np.asarray(each.resize(sample.size)) for each in (surface, cutout.alpha)], 0)
    lightness = rgb2lab(np.asarray(sample)[weights >= 0.8 * weights.max()])[:, 0]
    table = create_color_table(source_color, lightness, color, exposure)
    return cutout._replace(image=Image.composite(cutout.image.filter(table), cutout.image, surface))
