"""Encodes an image file at reduced size, for reports and previews."""

from math import ceil
from pathlib import Path

from redraft.imaging.encoding import encode_jpeg
from redraft.imaging.io import load_image

MAX_REPORT_IMAGE_SIDE = 1400


def encode_thumbnail(path: Path, side: int = MAX_REPORT_IMAGE_SIDE) -> bytes:
    """Encode the image at `path` as a JPEG whose longer side is at most `side` pixels."""
    image = load_image(path)
    # Reduction by an integer factor is several times faster than resampling a large photo.
    factor = ceil(max(image.opaque_rgb.size) / side)
    return encode_jpeg(image.opaque_rgb.reduce(factor), image.profile)
