import numpy as np

from redraft.imaging.masks import create_box_mask
from redraft.scene.box import Box
from redraft.tools.editing.patch_novelty import measure_patch_novelty

MASK = create_box_mask(Box.of(45, 25, 75, 55), (80, 120))
EMPTY_MASK = np.zeros_like(MASK)


def test_measure_patch_novelty_is_high_only_for_a_visible_break_in_a_line():
    horizon = np.full((80, 120, 3), 200, np.float32)
    horizon[40:] = 80
    broken = horizon.copy()
    broken[30:40, 52:68] = 80
    assert measure_patch_novelty(horizon, MASK, EMPTY_MASK, EMPTY_MASK) < 0.1
    assert measure_patch_novelty(broken, MASK, EMPTY_MASK, EMPTY_MASK) > 5
    assert measure_patch_novelty(broken, MASK, EMPTY_MASK, MASK) == 0
