import pytest
from PIL import Image

from redraft.imaging.masks import create_box_mask
from redraft.scene.box import Box
from redraft.tools.verification.moved_objects import has_left_pedestal


@pytest.mark.parametrize(
    ("support_rgb", "support_width", "offset", "is_expected"),
    [
        pytest.param((220, 170, 90), 50, 60, True, id="beside-stand"),
        pytest.param((220, 170, 90), 50, 8, False, id="on-stand"),
        pytest.param((220, 170, 90), 300, 60, False, id="table"),
        pytest.param((10, 10, 15), 50, 60, False, id="shadow"),
    ],
)
def test_has_left_pedestal_requires_narrow_support(support_rgb, support_width, offset, is_expected):
    image, box = Image.new("RGB", (300, 200), (60, 70, 110)), Box.of(135, 50, 165, 150)
    image.paste(support_rgb, Box.from_center(150, 170, support_width, 40).pixel_xyxy)
    masks = [create_box_mask(each, (200, 300)) for each in (box, box.translate_by(offset, 0))]
    assert has_left_pedestal(image, *masks) == is_expected
