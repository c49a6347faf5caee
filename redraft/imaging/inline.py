"""Decodes images that arrive as data: bytes, data URIs, base64 and chat content blocks."""

import re
from base64 import b64decode
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

from PIL import Image, TiffImagePlugin

from redraft.errors import InputError
from redraft.imaging.io import FORMATS, convert_decoder_errors

MAX_INLINE_BYTES = 50 * 10**6
MAX_PATH_LENGTH = 4096
URL_ERROR = "Addresses are not fetched. Give the path of a local file, or the image's data."
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_DATA_URI_HEADER = re.compile(r"data:[^,]{0,200},", re.IGNORECASE)
# The base64 signatures of PNG, JPEG, WebP, GIF, TIFF, BMP and HEIF or AVIF. Base64 has no ".".
_BASE64_IMAGE = re.compile(
    r"(?:iVBORw0KGg|/9j/|UklGR|R0lGOD|SUk[qr]A|TU0A|Qk[0-3]|AAAA\w{2}Z0eXB)[\w+/=\r\n-]{32,}",
    re.ASCII,
)
_SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "HEIF": ".heic"}


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def is_inline_text(text: str) -> bool:
    """Return whether `text` is a data URI or base64, as opposed to a path."""
    if len(text) > MAX_PATH_LENGTH:
        return True
    return bool(_DATA_URI_HEADER.match(text.strip()) or _BASE64_IMAGE.fullmatch(text.strip()))


def decode_inline_text(text: str) -> bytes:
    """Decode a data URI or base64, which may be wrapped, unpadded or URL-safe."""
    if is_url(text):
        raise InputError(URL_ERROR)
    _require_size_limit(len(text) * 7 // 10)  # A lower bound, which allows for line breaks.
    text = text.strip()
    if header := _DATA_URI_HEADER.match(text):
        text = unquote(text[header.end() :])
    payload = "".join(text.split()).rstrip("=")
    try:
        return b64decode(payload + "=" * (-len(payload) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise InputError(
            f"The image data {payload[:24]!r}... ({len(payload)} characters) is not valid base64. "
            "Give a path, a base64 data URI or base64."
        ) from None


def decode_content_block(block: Mapping[str, Any]) -> bytes:
    """Decode a chat content block that has its image in `data`, `base64` or `image_url`."""
    value = next(filter(None, map(block.get, ("data", "base64", "image_url", "url"))), None)
    if isinstance(value, Mapping):
        value = value.get("url")
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise InputError(
            f"The content block of type={block.get('type')!r:.40} has no image data. Put base64 in "
            "`data` or `base64`, or a data URI in `image_url`."
        )
    return decode_inline_text(value)


@contextmanager
def write_temporary_image(content: bytes) -> Generator[Path]:
    """Write the image file `content` in a private temporary directory, with its format's suffix."""
    _require_size_limit(len(content))
    suffix = ".tif"  # Pillow cannot open every TIFF that tifffile can.
    if content[:4] not in TiffImagePlugin.PREFIXES:
        with (
            convert_decoder_errors("The image data"),
            Image.open(BytesIO(content), formats=FORMATS) as image,
        ):
            suffix = _SUFFIXES.get(str(image.format), f".{image.format}".lower())
    with TemporaryDirectory() as directory:
        path = Path(directory, f"upload{suffix}")
        path.write_bytes(content)
        yield path


def _require_size_limit(byte_count: int) -> None:
    if byte_count > MAX_INLINE_BYTES:
        raise InputError(
            f"The image data exceeds the limit of {MAX_INLINE_BYTES // 10**6} MB. Scale it down, "
            "or give the path of a file."
        )
