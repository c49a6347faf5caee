import numpy as np
from PIL import Image
from scipy import ndimage

import redraft
from redraft.imaging.masks import create_box_mask
from redraft.tools.verification import fill_defects

EMPTY_MASK = np.zeros((200, 200), bool)
CENTER_MASK = create_box_mask(redraft.Box.of(70, 70, 130, 130), (200, 200))


def test_is_smeared_is_true_only_when_the_fill_lacks_the_surrounding_texture():
    grass = np.random.default_rng(0).normal(120, 20, (200, 200))

    def is_smeared(fill):
        image = Image.fromarray(np.where(CENTER_MASK, fill, grass).clip(0, 255).astype(np.uint8))
        return fill_defects.is_smeared(image, CENTER_MASK, EMPTY_MASK)

    assert not is_smeared(grass[::-1])
    assert is_smeared(ndimage.gaussian_filter(grass, 5))


def test_is_smeared_is_false_for_a_smooth_fill_beside_a_smooth_region():
    room = np.random.default_rng(0).normal(120, 20, (200, 200))
    room[:95] = room[CENTER_MASK] = 120
    image = Image.fromarray(room.astype(np.uint8))
    assert not fill_defects.is_smeared(image, CENTER_MASK, EMPTY_MASK)
