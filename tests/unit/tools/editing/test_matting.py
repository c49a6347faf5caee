import numpy as np

from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.editing.matting import fill_opaque_holes
from tests.support.synthetic_images import BACKGROUND_RGB, draw_scene


def test_fill_opaque_holes_fills_label_but_not_gap():
    image = draw_scene(("box", "red", 128, 128), radius=50)
    image.paste(BASIC_COLOR_RGB["blue"], (90, 110, 115, 140))
    image.paste(BACKGROUND_RGB, (140, 110, 165, 140))
    filled = fill_opaque_holes(image, (np.asarray(image) == BASIC_COLOR_RGB["red"]).all(axis=2))
    assert filled[125, 100] and not filled[125, 150]
