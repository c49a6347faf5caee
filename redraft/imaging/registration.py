"""Aligns an editor's output, which may be resized, shifted or zoomed, with the editor's input."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from redraft.imaging.masks import Mask, resize_mask
from redraft.scene.box import Box

ESTIMATION_SIDE = 384  # Pixels of the longer side at which the transform is estimated.
MIN_EDGE_GRADIENT = 16  # Of the 3 x 3 Sobel response, which is 4 at a step of one level.
IGNORED_EDGE_WEIGHT = 0.1  # On a plain background, a target may have the only edges.
MIN_MATCH_COUNT = 4
MIN_SCORE_GAIN = 0.003  # Over a simpler transform. Resampling blurs, so the identity is preferred.
FEATURE_MATCHING_SCORE = 0.6  # Below it, tracking has failed and SIFT features are matched.
SCALE_RANGE = (0.2, 5)
BORDER_TOLERANCE = 0.03  # Of the longer side. The output's border is replicated this far.
IDENTITY = np.eye(2, 3)


class Registration(NamedTuple):
    pixels: np.ndarray  # The output in the coordinates of the source, as RGB.
    covered: Mask  # The source pixels that the output has.
    bounds: Box  # The frame of the output, which may extend beyond the source.
    score: float  # The similarity of their edges: 1 if identical, near 0 if unrelated.


def register_image(output: Image.Image, source: Image.Image, ignored: Mask) -> Registration:
    """Fit an affine transform to the pixels, mainly outside `ignored`, and warp `output`."""
    scale = min(ESTIMATION_SIDE / max(source.size), 1)
    size_wh = max(round(source.width * scale), 1), max(round(source.height * scale), 1)
    stretched = output.resize(source.size, Image.Resampling.LANCZOS)
    source_gray, output_gray = (
        np.asarray(image.convert("L").resize(size_wh, Image.Resampling.BILINEAR))
        for image in (source, stretched)
    )
    estimator = _TransformEstimator(source_gray, output_gray, ~resize_mask(ignored, size_wh))
    for matrix in _list_aspect_transforms(output.size, size_wh):
        estimator.propose_transform(matrix)
    estimator.track_corners()
    if estimator.score < FEATURE_MATCHING_SCORE:
        estimator.match_features()
        estimator.track_corners()

    pixels, covered = np.asarray(stretched), np.ones(ignored.shape, bool)
    bounds = Box.of(0, 0, *source.size)
    if estimator.matrix is not IDENTITY:
        matrix = _rescale_transform(estimator.matrix, np.divide(source.size, size_wh))
        pixels = _warp_pixels(pixels, matrix, cv2.INTER_CUBIC)
        covered = _compute_coverage(matrix, source.size)
        corners = np.array([[[x, y] for x in (0, source.width) for y in (0, source.height)]], float)
        corners = cv2.transform(corners, cv2.invertAffineTransform(matrix))[0]
        bounds = Box.of(*corners.min(axis=0), *corners.max(axis=0))
    return Registration(pixels, covered, bounds, estimator.score)


def _list_aspect_transforms(
    output_size: tuple[int, int], size_wh: tuple[int, int]
) -> list[np.ndarray]:
    """Return the transforms of an editor that crops or pads centrally to its aspect ratio."""
    ratio = size_wh[0] / size_wh[1] * output_size[1] / output_size[0]
    center = (np.array(size_wh) - 1) / 2
    return [
        np.column_stack([np.diag(scales), center * (1 - scales)])
        for scales in (np.array([ratio, 1]), np.array([1, 1 / ratio]))
        if abs(ratio - 1) > 0.002
    ]


def _rescale_transform(matrix: np.ndarray, scales_xy: np.ndarray) -> np.ndarray:
    resize = np.eye(3)
    resize[:2] = np.column_stack([np.diag(scales_xy), (scales_xy - 1) / 2])
    return (resize @ np.vstack([matrix, [0, 0, 1]]) @ np.linalg.inv(resize))[:2]


def _warp_pixels(
    pixels: np.ndarray, matrix: np.ndarray, interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        pixels, matrix, pixels.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def _compute_coverage(matrix: np.ndarray, size_wh: tuple[int, int]) -> Mask:
    margin = int(BORDER_TOLERANCE * max(size_wh)) + 1
    padded = np.ones((size_wh[1] + 2 * margin, size_wh[0] + 2 * margin), np.uint8)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(padded, np.add(matrix, [0, 0, margin]), size_wh, flags=flags) > 0


def _compute_gradient(gray: np.ndarray) -> np.ndarray:
    """Return the Sobel gradient as complex numbers."""
    return cv2.Sobel(gray, cv2.CV_32F, 1, 0) + 1j * cv2.Sobel(gray, cv2.CV_32F, 0, 1)


class _TransformEstimator:
    """Keeps the best-scoring `matrix`, which maps source coordinates to output coordinates."""

    def __init__(self, source: np.ndarray, output: np.ndarray, usable: Mask) -> None:
        self._source, self._output = source, output
        gradient = _compute_gradient(source)
        self._edges = abs(gradient) > MIN_EDGE_GRADIENT
        self._edge_weights = np.where(usable[self._edges], 1, IGNORED_EDGE_WEIGHT)
        self._edge_gradient = gradient[self._edges]
        self.matrix, self.score = IDENTITY, self._score_transform(IDENTITY)

    def _score_transform(self, matrix: np.ndarray) -> float:
        if not self._edges.any():
            return 1
        expected = self._edge_gradient
        actual = _compute_gradient(_warp_pixels(self._output, matrix))[self._edges]
        energy = abs(expected) ** 2 + abs(actual) ** 2
        similarities = 2 * (expected * actual.conj()).real / energy
        return float(np.average(similarities, weights=self._edge_weights))

    def propose_transform(self, matrix: np.ndarray | None) -> None:
        if matrix is None or not np.isfinite(matrix).all():
            return
        scales = np.linalg.svd(matrix[:, :2], compute_uv=False)
        if SCALE_RANGE[0] < scales.min() and scales.max() < SCALE_RANGE[1]:
            score = self._score_transform(matrix)
            if score > self.score + MIN_SCORE_GAIN:
                self.matrix, self.score = matrix, score

    def _fit_matches(self, origins: np.ndarray, destinations: np.ndarray, tolerance: float) -> None:
        if len(origins):
            shift = np.median((destinations - origins).reshape(-1, 2), axis=0)
            self.propose_transform(np.column_stack([np.eye(2), shift]))
        if len(origins) >= MIN_MATCH_COUNT:
            for estimate in (cv2.estimateAffinePartial2D, cv2.estimateAffine2D):
                matrix, _ = estimate(origins, destinations, ransacReprojThreshold=tolerance)
                self.propose_transform(matrix)

    def track_corners(self) -> None:
        """Refine `matrix` with Lucas-Kanade optical flow."""
        corners = cv2.goodFeaturesToTrack(self._source, 150, 0.005, 7)
        if corners is None:
            return
        warped = _warp_pixels(self._output, self.matrix)
        # Optical flow assumes constant brightness.
        offset = float(np.median(cv2.subtract(self._source, warped, dtype=cv2.CV_16S)[::4, ::4]))
        warped = cv2.addWeighted(warped, 1, warped, 0, offset)
        tracked, status, _ = cv2.calcOpticalFlowPyrLK(
            self._source, warped, corners, corners.copy(), winSize=(15, 15)
        )
        is_tracked = status.ravel() > 0
        destinations = cv2.transform(tracked, self.matrix)
        self._fit_matches(corners[is_tracked], destinations[is_tracked], 0.7)

    def match_features(self) -> None:
        """Estimate `matrix` from SIFT features, which tolerate any shift and zoom."""
        sift = cv2.SIFT.create(600)
        source_points, source_features = sift.detectAndCompute(self._source, None)
        output_points, output_features = sift.detectAndCompute(self._output, None)
        if min(len(source_points), len(output_points)) < MIN_MATCH_COUNT:
            return
        matches = [
            best
            for best, second in cv2.BFMatcher().knnMatch(source_features, output_features, k=2)
            if best.distance < 0.8 * second.distance
        ]
        self._fit_matches(
            np.array([source_points[match.queryIdx].pt for match in matches], np.float32),
            np.array([output_points[match.trainIdx].pt for match in matches], np.float32),
            2,
        )
