"""Approximates a blurry fill with a mosaic of shifted copies of the surrounding image.

Each masked pixel takes one of a few offsets (Pritch et al. 2009, He and Sun 2012). Template
matching proposes them, and graph cuts put the seams where the copies agree.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from redraft.imaging.graph_cut import list_grid_edges, solve_binary_labeling
from redraft.imaging.masks import (
    Mask,
    Weights,
    apply_blur,
    compute_inscribed_radius,
    compute_norm,
    dilate_mask,
)

PROPOSAL_COUNT = 80
RING_WIDTH = 2  # Known pixels around the mask, which a copy must reproduce.
# From RGB to luminance and two opponent colors.
COLOR_TRANSFORM = np.array([[0.4, 0.6, 0], [0.5, -0.6, 0.45], [0.2, 0, -0.45]], np.float32)
# Costs are per pixel, in levels of 255.
GUIDE_WEIGHT = 0.6
GUIDE_TEXTURE_WEIGHT = 0.4
RING_WEIGHT = 2
RARITY_WEIGHT = 0.5  # Of a source pixel's distance from all that borders the mask.
VERTICAL_SHIFT_COST = 2  # Per inscribed radius. Perspective changes a texture's scale by row.
MIN_SEAM_COST = 1
MAX_BLUR_COST = 9
UNKNOWN_RING_COST = 60
UNKNOWN_SOURCE_COST = 2000
UNCOVERED_WINDOW_COST = 25
MAX_BORDER_SAMPLES = 400


class ShiftMap(NamedTuple):
    labels: NDArray[np.intp]  # An index into `offsets` on the mask and its ring, and -1 elsewhere.
    offsets: NDArray[np.intp]  # (y, x) to the source. Label 0 has none, and keeps the guide.


def compute_shift_map(
    guide: Weights,
    texture: Weights,
    mask: Mask,
    known: Mask,
    seed: int,
    check_limits: Callable[[], None],
) -> ShiftMap:
    """Return the offsets that copy `known` pixels into `mask`, where `guide` has a blurry fill.

    `texture` has shape (height, width, 2): the contrast of the detail that `guide` is too coarse to
    show, along each axis. Inside `mask`, it is the expected contrast.
    """
    labels = np.where(mask, 0, -1)
    if not (dilate_mask(mask, RING_WIDTH) & known).any():
        return ShiftMap(labels, np.zeros((1, 2), np.intp))
    solver = _Solver(guide @ COLOR_TRANSFORM, texture, mask, known)
    rng = np.random.default_rng(seed)
    for _ in range(PROPOSAL_COUNT):
        check_limits()
        weights = (solver.costs + solver.compute_seam_costs()).astype(float) ** 2
        if weights.mean() < 1:
            break
        node = rng.choice(len(weights), p=weights / weights.sum())
        radius = int(solver.radius * rng.uniform(0.4, 1.5)) + 3
        solver.expand_label(solver.add_label(solver.propose_offset(node, radius)))
    for label in np.unique(solver.labels).tolist():
        solver.expand_label(label)
    labels[solver.domain] = solver.labels
    return ShiftMap(labels, np.array(solver.offsets))


def _compute_rarity(descriptors: Weights, border: Mask) -> Weights:
    """Return each descriptor's distance from its fifth nearest one in `border`."""
    samples = descriptors[border][:: border.sum() // MAX_BORDER_SAMPLES + 1]
    squared_distances = (samples**2).sum(axis=1) - 2 * descriptors @ samples.T
    rank = min(4, len(samples) - 1)
    nearest = np.partition(squared_distances, rank)[..., rank]
    return np.sqrt((nearest + (descriptors**2).sum(axis=2)).clip(0))


class _Solver:
    """Alpha expansion on the pixels of `domain`, which are the nodes."""

    def __init__(self, colors: Weights, texture: Weights, mask: Mask, known: Mask) -> None:
        self.mask, self.known = mask, known
        self.radius = max(compute_inscribed_radius(mask), 2)
        self.domain = mask | dilate_mask(mask, RING_WIDTH) & known
        self.border = dilate_mask(mask, RING_WIDTH + 1) & known
        self.positions, self.edges = np.argwhere(self.domain), list_grid_edges(self.domain)
        self.nodes, self.is_masked = np.arange(len(self.positions)), mask[self.domain]
        self.features = np.dstack([colors - colors[self.border].mean(axis=0), texture])
        smooth = apply_blur(self.features[..., :3], 1)
        self.descriptors = np.dstack([smooth, GUIDE_TEXTURE_WEIGHT * texture])
        self.rarity = _compute_rarity(np.dstack([smooth, texture]), self.border)
        self.guide_features = self.features[self.domain]
        self.guide_descriptors = self.descriptors[self.domain]

        self.offsets = [np.zeros(2, int)]
        self.label_features = np.zeros((PROPOSAL_COUNT + 1, *self.guide_features.shape), np.float32)
        self.label_features[0, :, :3] = self.guide_features[:, :3]
        lost_texture = compute_norm(texture[self.domain])
        self.costs = lost_texture + np.minimum(4 * lost_texture, MAX_BLUR_COST)
        self.label_costs, self.labels = [self.costs.copy()], np.zeros(len(self.nodes), np.intp)

        padding = int(3 * self.radius) + 8
        self.fft_shape = [fft.next_fast_len(side + padding, real=True) for side in mask.shape]
        planes = [(self.features**2).sum(axis=2), np.ones_like(self.rarity), self.rarity]
        self.spectra = self._compute_spectra(np.dstack([self.features, *planes]) * known[..., None])

    def _compute_spectra(self, planes: np.ndarray) -> np.ndarray:
        return fft.rfft2(np.moveaxis(planes, 2, 0).astype(np.float32), self.fft_shape)

    def propose_offset(self, node: int, radius: int) -> NDArray[np.intp]:
        """Return the untried offset that best matches the window of `radius` around `node`."""
        corner = np.maximum(self.positions[node] - radius, 0)
        window = tuple(map(slice, corner, self.positions[node] + radius + 1, strict=True))
        current = self.features.copy()
        current[self.mask] += self.label_features[self.labels, self.nodes][self.is_masked]
        current[self.mask] /= 2
        template, mask = current[window], self.mask[window]
        weights = self.border[window] + 0.3 * mask
        weights /= weights.sum()
        unknown_error = 40**2
        planes = [weights, ((template**2).sum(axis=2) - unknown_error) * weights, mask / mask.sum()]
        kernels = self._compute_spectra(np.dstack([-2 * template * weights[..., None], *planes]))
        kernels = kernels.conj()
        source_costs = (
            2 * RARITY_WEIGHT * self.spectra[-1] - UNCOVERED_WINDOW_COST * self.spectra[-2]
        )
        errors, costs = fft.irfft2(
            [(self.spectra[:-1] * kernels[:-1]).sum(axis=0), source_costs * kernels[-1]],
            self.fft_shape,
        )
        shifts_y, shifts_x = (
            (np.arange(side) + radius) % side - radius - start
            for side, start in zip(self.fft_shape, corner, strict=True)
        )
        costs += np.sqrt((errors + unknown_error).clip(0))
        costs += 2 * VERTICAL_SHIFT_COST * np.abs(shifts_y)[:, None] / self.radius
        for y, x in self.offsets:
            costs[(y - shifts_y[0]) % len(shifts_y), np.abs(shifts_x - x) < 2] = np.inf
        row, column = np.unravel_index(costs.argmin(), costs.shape)
        return np.array([shifts_y[row], shifts_x[column]])

    def add_label(self, offset: NDArray[np.intp]) -> int:
        sources = self.positions + offset
        clipped = sources.clip(0, np.subtract(self.mask.shape, 1))
        index = tuple(clipped.T)
        features = self.features[index]
        masked_costs = (
            GUIDE_WEIGHT * compute_norm(self.descriptors[index] - self.guide_descriptors)
            + RARITY_WEIGHT * self.rarity[index]
            + VERTICAL_SHIFT_COST * abs(offset[0]) / self.radius
        )
        ring_costs = RING_WEIGHT * compute_norm(features - self.guide_features)
        self.label_features[len(self.offsets)] = features
        self.label_costs.append(
            np.where(
                self.known[index] & (sources == clipped).all(axis=1),
                np.where(self.is_masked, masked_costs, ring_costs),
                np.where(self.is_masked, UNKNOWN_SOURCE_COST, UNKNOWN_RING_COST),
            )
        )
        self.offsets.append(offset)
        return len(self.offsets) - 1

    def expand_label(self, label: int) -> None:
        """Give `label` to the set of nodes for which that lowers the energy the most."""
        features = self.label_features
        distances = compute_norm(features[self.labels, self.nodes] - features[label])
        first, second = self.labels[self.edges]
        pair_costs = np.zeros((3, len(first)))
        pair_costs[1:] = (distances[self.edges].sum(axis=0) + MIN_SEAM_COST) * (first != label)
        seams = np.flatnonzero(first != second)
        first, second, edges = first[seams], second[seams], self.edges[:, seams]
        pair_costs[:, seams] = [
            self._compute_edge_costs(start, end, edges)
            for start, end in ((first, second), (first, label), (label, second))
        ]
        costs = self.label_costs[label]
        is_switched = solve_binary_labeling(costs - self.costs, self.edges, pair_costs)
        self.labels[is_switched], self.costs[is_switched] = label, costs[is_switched]

    def compute_seam_costs(self) -> np.ndarray:
        """Return each node's share of the cost of the seams beside it."""
        edges = self.edges[:, np.not_equal(*self.labels[self.edges])]
        costs = self._compute_edge_costs(self.labels[edges[0]], self.labels[edges[1]], edges)
        return np.bincount(edges.ravel(), np.tile(costs / 2, 2), len(self.nodes))

    def _compute_edge_costs(
        self, first: np.ndarray | int, second: np.ndarray | int, edges: NDArray[np.intp]
    ) -> np.ndarray:
        """Return the cost of the labels `first` and `second` at the two ends of `edges`."""
        differences = self.label_features[first, edges] - self.label_features[second, edges]
        return (compute_norm(differences).sum(axis=0) + MIN_SEAM_COST) * np.not_equal(first, second)
