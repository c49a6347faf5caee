"""Encodes images as bytes and data URIs."""

import struct
from base64 import b64encode
from io import BytesIO

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from redraft.imaging.metadata import Metadata

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_HEADER_SIZE = 33  # The signature and the IHDR chunk.
PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # By channel count: L, LA, RGB and RGBA.
PNG_UP_FILTER = 2
PNG_CHUNK_BYTES = 2**20  # Some decoders refuse very large chunks.


def encode_jpeg(image: Image.Image, profile: bytes | None = None, quality: int = 88) -> bytes:
    """Encode `image` with the ICC `profile` and without chroma subsampling."""
    buffer = BytesIO()
    image.save(buffer, "JPEG", quality=quality, subsampling=0, icc_profile=profile)
    return buffer.getvalue()


def encode_png(
    image: Image.Image, profile: bytes | None = None, metadata: Metadata | None = None
) -> bytes:
    buffer = BytesIO()
    options = {"pnginfo": metadata.to_png_info(), "dpi": metadata.dpi} if metadata else {}
    image.save(buffer, "PNG", compress_level=1, icc_profile=profile, **options)
    return buffer.getvalue()


def encode_png_levels(levels: np.ndarray, profile: bytes | None, metadata: Metadata) -> bytes:
    """Encode (height, width, channels) `levels` of 8 or 16 bits, three times as fast as Pillow.

    Every row uses the Up filter, and libdeflate compresses them.
    """
    height, width, channel_count = levels.shape
    big_endian = np.ascontiguousarray(levels, levels.dtype.newbyteorder(">"))
    rows = big_endian.reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = PNG_UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    compressed = bytes(imagecodecs.deflate_encode(filtered, level=1))

    buffer, color_type = BytesIO(), PNG_COLOR_TYPES[channel_count]
    buffer.write(PNG_SIGNATURE)
    header = struct.pack(">IIBB3x", width, height, 8 * levels.itemsize, color_type)
    PngImagePlugin.putchunk(buffer, b"IHDR", header)
    # Pillow writes the chunks of the profile and the metadata.
    template = encode_png(Image.new("L" if channel_count < 3 else "RGB", (1, 1)), profile, metadata)
    buffer.write(template[PNG_HEADER_SIZE : template.rindex(b"IDAT") - 4])
    for start in range(0, len(compressed), PNG_CHUNK_BYTES):
        PngImagePlugin.putchunk(buffer, b"IDAT", compressed[start : start + PNG_CHUNK_BYTES])
    PngImagePlugin.putchunk(buffer, b"IEND")
    return buffer.getvalue()


def encode_data_uri(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


def encode_without_metadata(image: Image.Image, format: str = "PNG", **options: int) -> bytes:
    """Encode the pixels of `image` without its EXIF, XMP, comments or ICC profile."""
    buffer = BytesIO()
    Image.frombytes(image.mode, image.size, image.tobytes()).save(buffer, format, **options)
    return buffer.getvalue()
