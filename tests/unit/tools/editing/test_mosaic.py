import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from redraft.imaging.masks import create_box_mask, extrapolate_pixels
from redraft.scene.box import Box
from redraft.tools.editing.mosaic import measure_unmatched_detail, plan_mosaic, render_mosaic

SHAPE = (80, 120)
EMPTY_MASK = np.zeros(SHAPE, bool)
MASK = create_box_mask(Box.of(48, 28, 72, 52), SHAPE)


def create_image(pixels, mask=MASK):
    """Return the gray `pixels` with a blurry fill in `mask`."""
    filled = extrapolate_pixels(pixels[..., None], ~mask)[..., 0]
    return Image.fromarray(filled.round().clip(0, 255).astype(np.uint8)).convert("RGB")


def test_render_mosaic_restores_a_periodic_pattern():
    stripes = 120.0 + 30 * (np.indices(SHAPE).sum(axis=0) // 3 % 2)
    image = create_image(stripes)
    mosaic = plan_mosaic(image, MASK, EMPTY_MASK, 0)
    assert np.abs(np.asarray(render_mosaic(image, mosaic))[..., 0] - stripes)[MASK].mean() < 3
    assert measure_unmatched_detail(mosaic, EMPTY_MASK) == 0


def test_render_mosaic_copies_grain_at_a_higher_resolution_than_the_plan():
    mask = MASK.repeat(3, 0).repeat(3, 1)
    image = create_image(np.random.default_rng(0).normal(120, 15, mask.shape), mask)
    mosaic = plan_mosaic(image.reduce(3), MASK, EMPTY_MASK, 0)
    pixels = np.asarray(render_mosaic(image, mosaic), float)[..., 0]
    assert (pixels - ndimage.uniform_filter(pixels, 9))[mask].std() == pytest.approx(15, rel=0.2)


def test_plan_mosaic_copies_no_pixel_of_keep_out():
    keep_out = create_box_mask(Box.of(0, 0, 50, 80), SHAPE) & ~MASK
    image = create_image(np.random.default_rng(0).normal(120, 15, SHAPE))
    labels, offsets = plan_mosaic(image, MASK, keep_out, 0).shift_map
    sources = np.argwhere(MASK) + offsets[labels[MASK]]
    assert not (keep_out | MASK)[tuple(sources.T)].any()


def test_measure_unmatched_detail_counts_only_visible_pixels_when_there_is_no_source():
    image = create_image(200.0 * (np.indices(SHAPE)[1] // 6 % 2), EMPTY_MASK)
    mosaic = plan_mosaic(image, MASK, ~MASK, 0)
    assert render_mosaic(image, mosaic) == image
    assert measure_unmatched_detail(mosaic, EMPTY_MASK) > 2
    assert measure_unmatched_detail(mosaic, MASK) == 0
