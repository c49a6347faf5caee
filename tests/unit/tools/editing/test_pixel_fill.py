import numpy as np
from PIL import Image

from redraft.imaging.canvas import Canvas
from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import create_box_mask, feather_mask
from redraft.scene.box import Box
from redraft.tools.editing.pixel_fill import paste_clean_fill

GREEN = (40, 160, 60)


def fill_box(box, keeps_out_surroundings):
    image, mask = Image.new("RGB", (64, 64), GREEN), create_box_mask(box, (64, 64))
    image.paste("red", box.pixel_xyxy)
    canvas, keep_out = Canvas(DecodedImage(image), box), ~mask & keeps_out_surroundings
    is_clean = paste_clean_fill(canvas, mask, keep_out, feather_mask(mask, 2), mask & False, 0)
    return is_clean, np.asarray(canvas.image)


def test_paste_clean_fill_copies_keep_out_when_it_encloses_the_mask():
    is_clean, pixels = fill_box(Box.of(20, 20, 40, 40), keeps_out_surroundings=True)
    assert is_clean and (pixels == GREEN).all()


def test_paste_clean_fill_changes_nothing_when_the_mask_covers_the_image():
    is_clean, pixels = fill_box(Box.of(0, 0, 64, 64), keeps_out_surroundings=False)
    assert not is_clean and (pixels == (255, 0, 0)).all()
