"""Gradient-domain smoothing of an inpainted region."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from redraft.imaging.masks import (
    Mask,
    Weights,
    compute_channel_max,
    dilate_mask,
    extrapolate_pixels,
)

# Gradients are in levels of 255 per pixel. Each pair is the start and the end of a linear ramp.
SMOOTH_GRADIENTS = (0.9, 1.8)
EDGE_GRADIENTS = (2.5, 5)
RING_WIDTH = 8
FIDELITY_WEIGHT = 1e-6  # Makes the system solvable for a region with no known neighbor.


def smooth_fill(pixels: Weights, mask: Mask, excluded: Mask) -> Weights:
    """Remove the blocks and bands from the fill in `mask`, wherever its surroundings are smooth.

    There, weak gradients are set to zero and the fill is integrated again from its border, which
    continues any shading. Edges and textures stay. `excluded` pixels are not part of the border.
    """
    ring = dilate_mask(mask, RING_WIDTH) & ~dilate_mask(mask, 2) & ~dilate_mask(excluded, 2)
    if not ring.any():
        return pixels
    gradient = compute_channel_max(ndimage.gaussian_gradient_magnitude(pixels, 1.2, axes=(0, 1)))
    roughness = extrapolate_pixels(np.minimum(gradient, 3)[..., None], ring)[..., 0]
    retention = np.maximum(
        np.interp(roughness, SMOOTH_GRADIENTS, [0, 1]),
        ndimage.maximum_filter(np.interp(gradient, EDGE_GRADIENTS, [0, 1]), 5),
    )
    if retention[mask].min() == 1:
        return pixels
    return _scale_gradients(pixels, mask, excluded, retention)


def _scale_gradients(pixels: Weights, mask: Mask, excluded: Mask, factors: np.ndarray) -> Weights:
    """Solve for the pixels of `mask` whose gradients are those of `pixels` times `factors`."""
    indices = np.arange(mask.size).reshape(mask.shape)
    first = np.concatenate([indices[:-1].ravel(), indices[:, :-1].ravel()])
    second = np.concatenate([indices[1:].ravel(), indices[:, 1:].ravel()])
    is_unknown, is_usable = mask.ravel(), (mask | ~excluded).ravel()
    is_edge = (is_unknown[first] | is_unknown[second]) & is_usable[first] & is_usable[second]
    first, second = first[is_edge], second[is_edge]
    identity = sparse.eye_array(mask.size, format="csr")
    difference = identity[first] - identity[second]
    removed = 1 - np.maximum(factors.ravel()[first], factors.ravel()[second])
    target = -removed[:, None] * (difference @ pixels.reshape(mask.size, -1))
    system = difference[:, is_unknown]
    normal = system.T @ system + FIDELITY_WEIGHT * sparse.eye_array(system.shape[1])
    result = pixels.copy()
    result[mask] += splu(normal.tocsc(), "MMD_AT_PLUS_A").solve(system.T @ target)
    return result
