"""An edited copy keeps the source's text chunks, resolution and bit depth."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

import redraft
from redraft.errors import InputError
from redraft.imaging.io import load_image
from redraft.imaging.samples import apply_orientation
from tests.support.color_profiles import RGB_PROFILE
from tests.support.fake_backends import ShapeDetector
from tests.support.synthetic_images import draw_apples

INSTRUCTION = "remove the left apple"


def create_levels(mode):
    """Return three apples as 16-bit levels, with noise in the low byte."""
    high = np.atleast_3d(draw_apples(3).convert(mode)).astype(np.uint16)
    return high << 8 | np.random.default_rng(0).integers(256, size=high.shape, dtype=np.uint16)


def save_levels(path, levels, **options):
    if path.suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(levels))
        return path
    channel_count = levels.shape[2]
    options = {"extrasamples": ["unassalpha"] * (channel_count in (2, 4))} | options
    if options.get("planarconfig") == "separate":
        levels = np.moveaxis(levels, 2, 0)
    photometric = "rgb" if channel_count > 2 else "minisblack"
    tifffile.imwrite(path, levels.squeeze(), photometric=photometric, **options)
    return path


def read_levels(path):
    return np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))


@pytest.mark.parametrize("bit_depth", [8, 16])
def test_edit_keeps_text_chunks_and_dpi_of_png(tmp_path, fake_settings, bit_depth):
    text = {
        "parameters": "林檎\nSteps: 20",
        "workflow": '{"a": "IDAT"}',
        "Author": "é",
    }
    info = PngInfo()
    for keyword, value in text.items():
        info.add_text(keyword, value, zip=keyword == "workflow")
    image = draw_apples(3) if bit_depth == 8 else Image.fromarray(create_levels("L")[..., 0])
    image.save(path := tmp_path / "a.png", pnginfo=info, dpi=(300, 300))
    result = redraft.edit(path, INSTRUCTION, **fake_settings)
    with Image.open(result.image) as edited:
        assert result.changed and edited.text == text
        assert edited.info["dpi"] == pytest.approx((300, 300), abs=0.02)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_edit_keeps_dpi_of_other_formats(tmp_path, fake_settings, suffix):
    draw_apples(3).save(path := tmp_path / f"a.{suffix}", dpi=(300, 150))
    with Image.open(redraft.edit(path, INSTRUCTION, **fake_settings).image) as edited:
        assert edited.format == "PNG" and edited.info["dpi"] == pytest.approx((300, 150), abs=0.02)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_edit_keeps_16_bit_levels_outside_changed_mask(tmp_path, fake_settings, mode, suffix):
    levels = create_levels(mode)
    result = redraft.edit(
        save_levels(tmp_path / f"a.{suffix}", levels), INSTRUCTION, **fake_settings
    )
    edited, unchanged = read_levels(result.image), ~np.asarray(Image.open(result.changed))
    assert (result.status, edited.dtype, edited.shape) == ("met", np.uint16, levels.shape)
    assert np.array_equal(edited[unchanged], levels[unchanged])
    assert len(ShapeDetector().detect(load_image(result.image).opaque_rgb, [])) == 2


def test_edit_writes_16_bit_rgb_when_gray_image_gains_color(tmp_path, fake_settings):
    levels = create_levels("L")
    path = save_levels(tmp_path / "a.png", levels)
    result = redraft.edit(path, "make the left apple blue", **fake_settings)
    edited, unchanged = read_levels(result.image), ~np.asarray(Image.open(result.changed))
    assert (edited[unchanged] == levels[unchanged]).all()
    assert edited[70, 40, 2] > 1.5 * edited[70, 40, 0]


def test_edit_keeps_profile_and_dpi_of_compressed_planar_tiff(tmp_path, fake_settings):
    levels = create_levels("RGB")
    options = {"compression": "lzw", "planarconfig": "separate", "byteorder": ">"}
    metadata = {"iccprofile": RGB_PROFILE, "resolution": (100, 100), "resolutionunit": "centimeter"}
    path = save_levels(tmp_path / "a.tif", levels, **options, **metadata)
    result = redraft.edit(path, INSTRUCTION, **fake_settings)
    assert np.array_equal(read_levels(result.image)[150:], levels[150:])
    with Image.open(result.image) as edited:
        assert edited.info["icc_profile"] == RGB_PROFILE
        assert edited.info["dpi"] == pytest.approx((254, 254), abs=0.02)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_apply_orientation_matches_pillow(orientation):
    levels = np.arange(6, dtype=np.uint16).reshape(2, 3)
    image = Image.fromarray(levels)
    image.getexif()[0x0112] = orientation
    assert np.array_equal(apply_orientation(levels, orientation), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    ("dtype", "white_level"),
    [("f4", 1), ("f2", 1), ("f4", 255), ("f8", 65535), ("i4", 255), ("u4", 2**32 - 1)],
)
def test_load_image_scales_tiff_from_its_white_level(tmp_path, mode, dtype, white_level):
    expected = np.atleast_3d(draw_apples(3).convert(mode))
    path = save_levels(tmp_path / "a.tif", (expected / 255 * white_level).astype(dtype))
    assert np.abs(np.asarray(load_image(path).rgb, int) - expected).max() <= 1


def test_edit_and_fix_refuse_multi_page_tiff(tmp_path, fake_settings):
    draw_apples(3).save(
        path := tmp_path / "a.tif", save_all=True, append_images=[draw_apples(1), draw_apples(2)]
    )
    for function, prompt in [(redraft.edit, INSTRUCTION), (redraft.fix, "two apples")]:
        with pytest.raises(InputError, match=r"a\.tif has 3 pages"):
            function(path, prompt, **fake_settings)
    assert redraft.check(path, "three apples", **fake_settings).status == "met"


def test_edit_accepts_tiff_with_thumbnail(tmp_path, fake_settings):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        writer.write(np.asarray(draw_apples(3)))
        writer.write(np.asarray(draw_apples(3).reduce(4)), subfiletype=1)
    assert redraft.edit(path, INSTRUCTION, **fake_settings).status == "met"
