import numpy as np
from PIL import Image

import redraft
from redraft.imaging.masks import create_box_mask
from redraft.tools.patchmatch import inpaint_patchmatch
from redraft.tools.roles import Patch


def test_inpaint_patchmatch_continues_horizontal_edge_at_image_border():
    road = np.random.default_rng(0).normal(120, 6, (200, 300, 3))
    road[90:102] += 70
    mask = create_box_mask(redraft.Box.of(170, 60, 300, 140), (200, 300))
    fill = np.asarray(
        inpaint_patchmatch(Patch(Image.fromarray(road.astype(np.uint8)), mask, "", 0))
    )
    assert np.abs(fill - road)[mask].mean() < 10 and fill[93:99, 280:].mean() > 180
