"""Removes an editor's global color drift, fitted on the pixels that it did not edit."""

import cv2
import numpy as np

from redraft.imaging.masks import Mask, compute_channel_max

SAMPLE_SIDE = 96
ITERATION_COUNT = 8
RIDGE_PENALTY = 20  # In squared levels. It keeps colors that no sample has near their own value.
MIN_UNEDITED_FRACTION = 0.25  # Of the samples. Their largest error estimates the noise.
OUTLIER_MULTIPLE = 2
MIN_OUTLIER_LEVEL = 6


def match_colors(pixels: np.ndarray, source: np.ndarray, usable: Mask) -> np.ndarray:
    """Apply the affine color transform that best maps RGB `pixels` to `source` in `usable`."""
    step = max(max(usable.shape) // SAMPLE_SIDE, 1)
    is_sample = usable[::step, ::step]
    if not is_sample.any():
        return pixels
    actual, expected = (
        cv2.blur(image, (5, 5))[::step, ::step][is_sample].astype(np.float32)
        for image in (pixels, source)
    )
    drift = expected - actual
    residuals = drift - np.median(drift, axis=0)
    for _ in range(ITERATION_COUNT):
        errors = compute_channel_max(residuals)
        inliers = errors <= max(
            OUTLIER_MULTIPLE * np.quantile(errors, MIN_UNEDITED_FRACTION), MIN_OUTLIER_LEVEL
        )
        mean_color, mean_drift = actual[inliers].mean(axis=0), drift[inliers].mean(axis=0)
        centered = actual[inliers] - mean_color
        gains = np.linalg.solve(
            centered.T @ centered + RIDGE_PENALTY * len(centered) * np.eye(3),
            centered.T @ (drift[inliers] - mean_drift),
        )
        offset = mean_drift - mean_color @ gains
        residuals = drift - actual @ gains - offset
    return cv2.transform(pixels, np.column_stack([gains.T + np.eye(3), offset]))
