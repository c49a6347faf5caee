"""Reading image files of every supported format. The tests build each file."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import redraft
from redraft.errors import InputError
from redraft.files import open_atomically
from redraft.imaging import io
from redraft.imaging.io import load_image
from tests.support.color_profiles import RGB_PROFILE
from tests.support.synthetic_images import BACKGROUND_RGB, draw_apples

QUADRANT_COLORS = [(200, 30, 30), (30, 160, 60), (40, 60, 200), (240, 220, 40)]
# The transform from the upright image to the stored one, by EXIF orientation.
TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def create_test_pattern():
    pixels = np.array(QUADRANT_COLORS, np.uint8).reshape(2, 2, 3)
    return Image.fromarray(pixels).resize((96, 64), Image.Resampling.NEAREST)


def assert_matches_test_pattern(path):
    image = load_image(path).opaque_rgb
    assert image.size == (96, 64)
    colors = [image.getpixel((x, y)) for y in (16, 48) for x in (24, 72)]
    assert np.abs(np.subtract(colors, QUADRANT_COLORS)).max() <= 6


def write_png(path, width, height, depth, color_type, rows, key=b""):
    """Write a PNG of a bit depth or color type that Pillow cannot write."""
    chunks = {
        b"IHDR": struct.pack(">2I5B", width, height, depth, color_type, 0, 0, 0),
        **({b"tRNS": key} if key else {}),
        b"IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)),
        b"IEND": b"",
    }
    encoded_chunks = (
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(encoded_chunks))
    return path


def create_linear_gray_profile():
    white = struct.pack(">3i", 63190, 65536, 54061)
    tags = struct.pack(">I4s2I4s2I", 2, b"wtpt", 156, 20, b"kTRC", 176, 12)
    body = tags + b"XYZ " + bytes(4) + white + b"curv" + bytes(8)
    header = struct.pack(">I4xI12s12x4s28x", 128 + len(body), 0x02100000, b"mntrGRAYXYZ ", b"acsp")
    return (header + white).ljust(128, b"\0") + body


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_load_image_applies_every_exif_orientation(tmp_path, suffix):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored = (
            create_test_pattern().transpose(TRANSPOSE_BY_ORIENTATION[orientation])
            if orientation > 1
            else create_test_pattern()
        )
        stored.save(path := tmp_path / f"{orientation}.{suffix}", exif=exif.tobytes())
        assert_matches_test_pattern(path)


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("CMYK", "a.jpg"),
        ("CMYK", "a.tif"),
        ("P", "a.gif"),
        ("P", "صورة 写真.png"),
        ("RGB", "a.bmp"),
    ],
)
def test_load_image_converts_mode_to_rgb(tmp_path, mode, name):
    (create_test_pattern().quantize() if mode == "P" else create_test_pattern().convert(mode)).save(
        tmp_path / name
    )
    assert_matches_test_pattern(tmp_path / name)


@pytest.mark.parametrize(
    ("levels", "name"),
    [
        (np.array([[0, 32896, 65535]], np.uint16), "a.png"),
        (np.array([[0, 32896, 65535]], ">u2"), "a.tif"),
        (np.array([[0, 0.5, 1]], np.float32), "a.tif"),
    ],
)
def test_load_image_scales_high_depth_gray_without_clipping(tmp_path, levels, name):
    Image.fromarray(levels).save(tmp_path / name)
    assert np.asarray(load_image(tmp_path / name).rgb)[0, :, 0].tolist() == [0, 128, 255]


def test_load_image_applies_valid_gray_profile_and_ignores_invalid(tmp_path):
    profile = create_linear_gray_profile()
    for name, content, level in [("a.png", profile, 188), ("b.png", profile[:40], 128)]:
        Image.new("LA", (4, 4), (128, 77)).save(tmp_path / name, icc_profile=content)
        image = load_image(tmp_path / name)
        assert image.rgb.getpixel((0, 0)) == pytest.approx((level,) * 3, abs=1)
        assert image.profile is None and image.alpha.getpixel((0, 0)) == 77


@pytest.mark.parametrize(
    ("depth", "color_type", "row", "key"),
    [
        (2, 0, b"\x60", b"\0\1"),
        (4, 0, b"\xf3", b"\0\x0f"),
        (16, 0, b"\x80\0\x80\1", b"\x80\0"),
        (16, 2, b"\x80\1" * 3 + b"\x10\0" * 3, b"\x80\1" * 3),
    ],
)
def test_load_image_applies_transparency_key_at_any_depth(tmp_path, depth, color_type, row, key):
    path = write_png(tmp_path / "a.png", 2, 1, depth, color_type, [row], key)
    assert np.asarray(load_image(path).alpha).tolist() == [[0, 255]]


def test_decode_image_keeps_profile_of_input():
    image = create_test_pattern()
    image.info["icc_profile"] = RGB_PROFILE
    assert io.decode_image(image).profile == image.info["icc_profile"] == RGB_PROFILE


@pytest.mark.parametrize("name", ["my apples.png", "яблоки.webp", "林檎.TIF", "IMG_0001.HEIC"])
def test_edit_keeps_alpha_and_icc_profile(tmp_path, fake_settings, name):
    image = draw_apples(3).convert("RGBA")
    image.paste((*BACKGROUND_RGB, 0), (0, 200, 256, 256))
    image.paste((*BACKGROUND_RGB, 120), (0, 180, 256, 200))
    image.save(tmp_path / name, icc_profile=RGB_PROFILE, lossless=True)
    before = np.asarray(Image.open(tmp_path / name))
    result = redraft.edit(tmp_path / name, "remove the left apple", **fake_settings)
    edited, untouched = Image.open(result.image), ~np.asarray(Image.open(result.changed))
    assert result.status == "met" and edited.info["icc_profile"] == RGB_PROFILE
    assert (np.asarray(edited)[untouched] == before[untouched]).all()
    assert untouched[180:].all() and edited.getextrema()[3] == (0, 255)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif"])
def test_load_image_rejects_animation(tmp_path, suffix):
    create_test_pattern().save(
        path := tmp_path / f"a.{suffix}",
        save_all=True,
        append_images=[create_test_pattern().rotate(180)],
    )
    with pytest.raises(InputError, match="animated"):
        load_image(path)


@pytest.mark.parametrize("suffix", ["mpo", "tif", "heic"])
def test_load_image_returns_first_frame_of_multi_frame_file(tmp_path, suffix):
    create_test_pattern().save(
        path := tmp_path / f"a.{suffix}",
        save_all=True,
        append_images=[create_test_pattern().rotate(180)],
    )
    assert_matches_test_pattern(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic", "gif", "bmp"])
def test_load_image_rejects_truncated_file(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(noise).save(complete_path := tmp_path / f"whole.{suffix}")
    content = complete_path.read_bytes()
    for length in (0, 20, 200, len(content) // 2, len(content) * 9 // 10):
        (path := tmp_path / f"{length}.{suffix}").write_bytes(content[:length])
        with pytest.raises(InputError, match=path.name):
            load_image(path)


def test_load_image_rejects_text_file_directory_and_missing_path(tmp_path):
    (tmp_path / "notes.png").write_text("Buy apples.")
    for name, cause in [("notes.png", "not an image"), ("", "Cannot read"), ("x", "no image")]:
        with pytest.raises(InputError, match=cause):
            load_image(tmp_path / name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [9_000, 10_000, 60_000])
def test_load_image_rejects_too_many_pixels_from_header(tmp_path, side):
    with pytest.raises(InputError, match="over 80 megapixels"):
        load_image(write_png(tmp_path / "a.png", side, side, 8, 2, rows=[]))


def test_open_atomically_keeps_old_file_when_write_fails(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="full"), open_atomically(path, "w") as file:
        file.write("new")
        raise OSError("full")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]
