import numpy as np
from PIL import Image

from redraft.imaging.blending import paste_back
from redraft.imaging.canvas import Canvas
from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import create_box_mask
from redraft.scene.box import Box


def test_paste_back_removes_drift_and_keeps_unmasked_pixels_when_whole_image_was_edited():
    source, box = Image.new("RGB", (128, 128), (100, 100, 100)), Box.of(40, 40, 80, 80)
    canvas = Canvas(DecodedImage(source), box)
    edited = Image.new("RGB", source.size, (110, 110, 110))
    edited.paste((210, 40, 40), box.pixel_xyxy)
    edited.paste((0, 0, 255), (0, 0, 10, 10))

    paste_back(canvas, edited, create_box_mask(box, canvas.shape), canvas.image_bounds)

    pixels, changed = np.asarray(canvas.get_result().rgb), np.asarray(canvas.changed)
    assert pixels[60, 60].tolist() == [200, 30, 30]
    assert (pixels[~changed] == 100).all()
    assert not changed[~create_box_mask(box.pad_by(3), canvas.shape)].any()
