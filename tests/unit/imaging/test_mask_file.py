"""Mask files in the conventions of common image editors."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from redraft.errors import InputError
from redraft.imaging.io import DecodedImage
from redraft.imaging.mask_file import read_mask

SIZE = (160, 120)
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)).resize(SIZE)
MASK = Image.new("L", SIZE)
ImageDraw.Draw(MASK).ellipse((20, 30, 70, 90), 255)
ImageDraw.Draw(MASK).rectangle((130, 100, 159, 119), 255)


def add_alpha(rgb, alpha):
    layer = Image.new("RGB", SIZE, rgb) if isinstance(rgb, str) else rgb
    return Image.merge("RGBA", (*layer.split(), alpha))


def draw_rectangle(image, xyxy, fill):
    image = image.copy()
    ImageDraw.Draw(image).rectangle(xyxy, fill)
    return image


def save_and_read(image, path, source=None):
    image.save(path)
    return np.asarray(read_mask(path, source or DecodedImage(PHOTO))) > 0


FORMATS = {
    "white.png": MASK,
    "black.png": ImageOps.invert(MASK),
    "labels.png": MASK.point([0] * 255 + [1]),
    "inverted-labels.png": MASK.point([1] * 255 + [0]),
    "labels-16-bit.png": Image.fromarray((np.asarray(MASK) > 0).astype(np.uint16)),
    "blue-on-black.png": ImageOps.colorize(MASK, "black", "navy"),
    "yellow-on-white.png": ImageOps.colorize(MASK, "white", "yellow"),
    "black-strokes.png": add_alpha("black", MASK),
    "translucent-strokes.png": add_alpha("red", MASK.point([0] * 255 + [100])),
    "opaque-alpha.png": MASK.convert("RGBA"),
    "erased.png": add_alpha(PHOTO, ImageOps.invert(MASK)),
    "cutout.png": add_alpha(PHOTO, MASK),
    "hole.png": add_alpha("black", ImageOps.invert(MASK)),
    "stray-pixel.png": draw_rectangle(MASK, (150, 5, 150, 5), 255),
    "soft-brush.png": MASK.filter(ImageFilter.GaussianBlur(2)),
    "white.jpg": MASK,
    "black.jpg": ImageOps.invert(MASK),
}


@pytest.mark.parametrize("name", FORMATS)
def test_read_mask_returns_marked_region_for_each_convention(name, tmp_path):
    mask = save_and_read(FORMATS[name], tmp_path / name)
    assert (mask != (np.asarray(MASK) > 0)).sum() <= (20 if "soft" in name else 0)


def test_read_mask_accepts_colored_strokes_on_background_color_of_source(tmp_path):
    source = DecodedImage(ImageOps.colorize(MASK, "white", "navy"))
    mask = save_and_read(FORMATS["yellow-on-white.png"], tmp_path / "mask.png", source)
    assert np.array_equal(mask, np.asarray(MASK) > 0)


def test_read_mask_excludes_transparency_of_source(tmp_path):
    source_alpha = draw_rectangle(Image.new("L", SIZE), (10, 10, 120, 95), 255)
    erased = add_alpha(PHOTO, draw_rectangle(source_alpha, (30, 30, 49, 49), 0))
    mask = save_and_read(erased, tmp_path / "mask.png", DecodedImage(PHOTO, source_alpha))
    assert mask[30:50, 30:50].all() and mask.sum() == 400


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (Image.new("L", SIZE), "is empty"),
        (Image.new("RGBA", SIZE), "is empty"),
        (draw_rectangle(Image.new("L", SIZE), (9, 9, 9, 9), 255), "is empty"),
        (MASK.resize((80, 60)), r"is \(80, 60\)"),
        (draw_rectangle(PHOTO, (9, 9, 30, 30), "red"), "copy of the image"),
        (Image.linear_gradient("L").resize(SIZE), "neither black nor white"),
        (draw_rectangle(Image.new("L", SIZE), (0, 0, 140, 119), 255), "72% of the border"),
    ],
)
def test_read_mask_raises_input_error_with_cause(image, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        save_and_read(image, tmp_path / "mask.png")
