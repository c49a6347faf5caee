"""Separates the surface of an object's dominant color from windows, tires, labels and logos.

Color alone cannot: shaded white paint is as gray as a window. Unambiguous pixels are therefore
seeds, and their labels diffuse to the others except across edges (a random walker).
"""

import numpy as np
from PIL import Image
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve
from skimage.color import rgb2lab
from skimage.morphology import remove_small_objects

from redraft.imaging.canvas import Cutout
from redraft.imaging.io import downscale_image
from redraft.imaging.masks import Mask, Weights, dilate_mask, erode_mask, extrapolate_pixels
from redraft.scene.categories import ANIMATE_CLASSES
from redraft.tools.editing.dominant_color import (
    MAX_SURFACE_TINT_DISTANCE,
    MIN_LIGHT_PAINT_LIGHTNESS,
    DominantColor,
    compute_chromaticity,
    get_outer_wall,
    has_windows,
    is_container,
)

ANALYSIS_SIDE = 300
# The differences between adjacent pixels at which their affinity falls to 1/e.
LIGHTNESS_SIGMA, CHROMATICITY_SIGMA = 0.05, 0.06
MIN_EDGE_GRADIENT = 4  # Lab units per pixel.
MAX_SHADING_GRADIENT = 2.2
MIN_EDGE_FRACTION = 0.5  # Of the outline of a separate part.
MAX_NOISE_AREA = 12  # Pixels.
MAX_STAIN_FRACTION = 0.1  # Of the surface.
MAX_LABEL_FRACTION = 0.03  # Of a vehicle's area.
MAX_PAINT_HUE_OFFSET = 32  # Degrees.
MAX_PANE_LIGHTNESS = 0.95  # Of the lit paint.
MIN_AFFINITY = 1e-4
SEED_WEIGHT = 0.01  # Against an affinity of 1, so a seed's label spreads over about 10 pixels.


def compute_surface_weights(cutout: Cutout, color: DominantColor, noun: str) -> Image.Image:
    """Return a mode-L image of the cutout's size that is 255 on the surface of `color`."""
    downscaled = downscale_image(cutout.image, ANALYSIS_SIDE)
    alpha = np.asarray(cutout.alpha.resize(downscaled.size))
    inside = alpha >= 0.7 * alpha.max()
    lab = ndimage.gaussian_filter(rgb2lab(np.asarray(downscaled)), 0.5, axes=(0, 1))
    if color.is_chromatic:
        is_surface, is_other = _find_chromatic_seeds(lab, color, has_windows(noun))
    else:
        is_surface, is_other = _find_achromatic_seeds(lab, inside, color, noun)
        # A lit side or a reflection fades into the surface, while a label or a pane has an edge.
        is_smooth = erode_mask(inside & (compute_lab_gradient(lab) < MAX_SHADING_GRADIENT), 1.5)
        if not has_windows(noun):
            is_surface |= ndimage.binary_propagation(is_surface & is_smooth, mask=is_smooth)
            is_other &= ~dilate_mask(is_surface & is_smooth, 4)
    weights = np.interp(_diffuse_labels(lab, inside, is_surface, is_other), [0.3, 0.55], [0, 1])
    surface = inside & (weights > 0.5)
    weights = np.maximum(
        weights, dilate_mask(_find_shading_regions(lab, surface, inside & ~surface), 1.5)
    )
    if color.is_chromatic:
        # The hue decides for each pixel at an edge, so the region may extend past it.
        weights = np.maximum(weights, dilate_mask(is_surface | (weights > 0.9), 1.5))
    elif has_windows(noun):
        weights[_find_window_panes(lab, color, inside & (weights > 0.5))] = 0
    if is_container(noun):
        weights[_find_content_stains(inside & (weights > 0), get_outer_wall(inside))] = 0
    weights = ndimage.gaussian_filter(extrapolate_pixels(weights[..., None], inside)[..., 0], 0.6)
    return Image.fromarray((255 * weights).round().astype(np.uint8)).resize(
        cutout.image.size, Image.Resampling.BILINEAR
    )


def compute_lab_gradient(lab: np.ndarray) -> np.ndarray:
    """Return the gradient magnitude of the (height, width, 3) image `lab`, in units per pixel."""
    gradients = ndimage.gaussian_gradient_magnitude(lab, 0.8, axes=(0, 1))
    return np.asarray(np.linalg.norm(gradients, axis=2))


def _find_chromatic_seeds(
    lab: np.ndarray, color: DominantColor, is_vehicle: bool
) -> tuple[Mask, Mask]:
    """Return the pixels that certainly are, and certainly are not, the surface of `color`."""
    chromaticity, reference = compute_chromaticity(lab), compute_chromaticity(color.lab)
    saturation = np.abs(chromaticity) / np.abs(reference)
    hue_offsets = np.abs(np.angle(chromaticity / reference, deg=True))
    hue_match = color.compute_hue_match(lab.reshape(-1, 3)).reshape(saturation.shape)
    # Paint has one hue, so a nearby one is a logo or a lamp. On fruit or fur, it is the surface.
    hue_match *= hue_offsets < (MAX_PAINT_HUE_OFFSET if is_vehicle else np.inf)
    is_surface = (hue_match == 1) & (saturation > np.interp(hue_offsets, [10, 35], [0.5, 0.8]))
    is_other = (hue_match < 0.5) | (saturation < np.interp(hue_offsets, [10, 35], [0.15, 0.45]))
    # A highlight keeps a pale tint of the hue, which would stand out on the new color.
    is_highlight = ndimage.binary_fill_holes(is_surface) & (lab[..., 0] > color.lab[0] + 10)
    is_highlight &= (hue_match == 1) & (not is_vehicle)
    return is_surface | is_highlight, is_other & ~is_highlight


def _find_achromatic_seeds(
    lab: np.ndarray, inside: Mask, color: DominantColor, noun: str
) -> tuple[Mask, Mask]:
    is_vehicle = has_windows(noun)
    # Tinted glass differs only slightly from neutral paint.
    tint_distance = color.compute_tint_distance(lab) * (3.5 if is_vehicle else 1)
    # A label is a solid light area, unlike the glints of fur or fabric.
    is_label = ndimage.binary_opening(lab[..., 0] > color.lab[0] + 20, iterations=3)
    is_label &= noun.split()[-1] not in ANIMATE_CLASSES
    is_highlight = is_label | (lab[..., 0] > color.lab[0] + 30)
    is_surface = (tint_distance < MAX_SURFACE_TINT_DISTANCE) & ~is_highlight
    is_other = is_label | (tint_distance > 0.25) | (lab[..., 0] > color.lab[0] + 45)
    if is_vehicle and color.lab[0] > MIN_LIGHT_PAINT_LIGHTNESS:
        # On light paint in shade, a lighter area too large for a label is a sunlit panel.
        is_sunlit = remove_small_objects(
            is_label & inside & (tint_distance < MAX_SURFACE_TINT_DISTANCE),
            max_size=int(MAX_LABEL_FRACTION * inside.sum()),
        )
        is_sunlit = dilate_mask(is_sunlit, 3) & (tint_distance < MAX_SURFACE_TINT_DISTANCE)
        is_surface, is_other = is_surface | is_sunlit, is_other & ~is_sunlit
    # Glass and tires are darker than light paint. On other objects, dark gray is mostly shadow.
    shading = (lab[..., 0] + 16) / (color.lab[0] + 16)
    min_shading, max_other_shading = (0.8, 0.5) if is_vehicle else (0.45, 0.3)
    return is_surface & (shading > min_shading), is_other | (shading < max_other_shading)


def _find_shading_regions(lab: np.ndarray, surface: Mask, others: Mask) -> Mask:
    """Return the components of `others` that are noise, or that fade into `surface`."""
    labels, label_count = ndimage.label(others)
    gradient = compute_lab_gradient(lab)
    boundary = others & dilate_mask(surface, 1)
    edge_lengths, lengths, areas = (
        np.bincount(labels[region], minlength=label_count + 1)
        for region in (boundary & (gradient > MIN_EDGE_GRADIENT), boundary, others)
    )
    is_shading: Mask = (edge_lengths < MIN_EDGE_FRACTION * lengths) | (areas < MAX_NOISE_AREA)
    return others & is_shading[labels]


def _find_window_panes(lab: np.ndarray, color: DominantColor, surface: Mask) -> Mask:
    """Return the framed regions in the upper part of `surface` that are darker than lit paint."""
    # Erosion separates a pane whose frame has gaps.
    labels, label_count = ndimage.label(~dilate_mask(~surface, 1))
    indices, rows = np.arange(1, label_count + 1), np.indices(surface.shape)[0]
    if not label_count:
        return np.zeros_like(surface)
    bottom_rows = np.asarray(ndimage.maximum(rows, labels, indices))
    is_pane = bottom_rows < np.median(np.nonzero(surface)[0])
    is_pane &= ndimage.mean(lab[..., 0], labels, indices) < MAX_PANE_LIGHTNESS * color.lab[0]
    return dilate_mask(np.isin(labels, indices[is_pane]), 2.5)


def _find_content_stains(surface: Mask, outer_wall: Mask) -> Mask:
    """Return the small components of a container's `surface` that are apart from `outer_wall`."""
    labels, _ = ndimage.label(surface)
    is_stain = np.bincount(labels.ravel()) < MAX_STAIN_FRACTION * surface.sum()
    is_stain[labels[outer_wall]] = False
    return np.asarray(surface & is_stain[labels])


def _diffuse_labels(lab: np.ndarray, inside: Mask, is_surface: Mask, is_other: Mask) -> Weights:
    """Return the probability that a random walk within `inside` ends at a surface seed."""
    chromaticity = compute_chromaticity(lab[inside]) / CHROMATICITY_SIGMA
    log_lightness = np.log(lab[inside, 0] + 25) / LIGHTNESS_SIGMA
    pixel_count, indices = int(inside.sum()), np.cumsum(inside).reshape(inside.shape) - 1
    is_horizontal, is_vertical = inside[:, :-1] & inside[:, 1:], inside[:-1] & inside[1:]
    first = np.concatenate([indices[:, :-1][is_horizontal], indices[:-1][is_vertical]])
    second = np.concatenate([indices[:, 1:][is_horizontal], indices[1:][is_vertical]])
    tint_distances = abs(chromaticity[first] - chromaticity[second])
    distances = np.hypot(log_lightness[first] - log_lightness[second], tint_distances)
    affinities = sparse.coo_array(
        (np.exp(-(distances**2)) + MIN_AFFINITY, (first, second)), (pixel_count, pixel_count)
    )
    affinities += affinities.T
    # The constant keeps a component with no seed solvable.
    diagonal = affinities.sum(axis=1) + SEED_WEIGHT * (is_surface | is_other)[inside] + 1e-9
    probabilities = np.zeros(inside.shape, np.float32)
    probabilities[inside] = spsolve(
        (sparse.diags_array(diagonal) - affinities).tocsc(),
        SEED_WEIGHT * is_surface[inside],
        permc_spec="MMD_AT_PLUS_A",
    )
    return probabilities
