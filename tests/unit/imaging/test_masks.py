import numpy as np
import pytest
from scipy import ndimage

from redraft.imaging.masks import dilate_mask


@pytest.mark.parametrize("radius", [0, 1, 1.5, 2.5, 4, 7])
def test_dilate_mask_matches_distance_transform(radius):
    mask = np.random.default_rng(0).random((40, 50)) > 0.99
    assert (dilate_mask(mask, radius) == (ndimage.distance_transform_edt(~mask) <= radius)).all()
