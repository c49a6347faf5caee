"""Selects the metadata that a copy of an image keeps, and detects and removes location data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO

from PIL import Image, ImageSequence
from PIL.ExifTags import Base
from PIL.PngImagePlugin import PngInfo

# XMP properties of EXIF, IPTC, Photoshop and drone vendors that give coordinates or an address.
XMP_LOCATION = re.compile(
    rb":(GPS\w*|\w*L(at|ong?t?)itude|(Sub)?Location\w*|City|State|Country\w*)\s*[=>/ ]", re.I
)
# IPTC's location datasets, and the Photoshop resource that holds a copy of the EXIF data.
IPTC_LOCATION = re.compile(rb"\x1c\x02[\x1a\x1b\x5a\x5c\x5f\x64\x65]|8BIM\x04[\x22\x23]")
# ImageMagick and exiv2 store EXIF, IPTC and XMP in PNG text chunks with these keywords.
EMBEDDED_METADATA_KEYWORD = re.compile(r"exif\b|Raw profile type (?!ic[cm])", re.I)
LOCATION_KEYWORD = re.compile(r"gps|latitude|longitude|location", re.I)
XMP_KEYWORD = "XML:com.adobe.xmp"
# The ISO 6709 coordinates of the video that a motion photo appends.
VIDEO_LOCATION = re.compile(rb"\xa9xyz.{4}[+-]\d", re.S)

JPEG_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
JPEG_END, JPEG_COMMENT = 0xD9, 0xFE
JPEG_APPLICATION_MARKERS = range(0xE0, 0xF0)
# The application segments that determine how the pixels are decoded and displayed.
JPEG_DISPLAY_SEGMENTS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")


@dataclass(frozen=True)
class Metadata:
    """The metadata that an edited copy keeps. It holds no location."""

    text: Mapping[str, str] = field(default_factory=dict)  # PNG text chunks, by keyword.
    dpi: tuple[float, float] | None = None  # Of the upright image.

    def to_png_info(self) -> PngInfo:
        info = PngInfo()
        for keyword, value in self.text.items():
            info.add_text(keyword, value)
        return info


def read_metadata(image: Image.Image) -> Metadata:
    orientation = image.getexif().get(Base.Orientation, 1)
    text = {
        keyword: value
        for keyword, value in getattr(image, "text", {}).items()
        if not _is_location_text(keyword, value)
        # The pixels are stored upright, so a viewer must not rotate them again.
        if keyword != XMP_KEYWORD or orientation == 1
    }
    return Metadata(text, normalize_dpi(image.info.get("dpi"), orientation))


def normalize_dpi(dpi: tuple[float, float] | None, orientation: int) -> tuple[float, float] | None:
    """Return `dpi` along the upright axes, or None if it is invalid or TIFF's default of 1."""
    if not dpi or not all(1 < float(value) < 1e8 for value in dpi):
        return None
    x, y = map(float, dpi)
    return (y, x) if orientation in (5, 6, 7, 8) else (x, y)


def has_location(image: Image.Image) -> bool:
    """Test whether any frame's metadata may hold a location. This seeks through `image`."""
    try:
        return any(map(_has_frame_location, ImageSequence.Iterator(image)))
    except ValueError, SyntaxError:  # A damaged preview frame, whose metadata is unknown.
        return True


def has_block_location(block: bytes) -> bool:
    """Test whether an XMP, IPTC or Photoshop `block` holds a location."""
    return bool(XMP_LOCATION.search(block) or IPTC_LOCATION.search(block))


def _has_frame_location(frame: Image.Image) -> bool:
    blocks = [
        frame.info.get("xmp") or b"",
        *(data for _, data in getattr(frame, "applist", [])),
    ]
    return (
        Base.GPSInfo in frame.getexif()
        or any(map(has_block_location, blocks))
        or any(_is_location_text(*chunk) for chunk in getattr(frame, "text", {}).items())
    )


def _is_location_text(keyword: str, value: str) -> bool:
    if keyword == XMP_KEYWORD:
        return has_block_location(value.encode())
    return bool(EMBEDDED_METADATA_KEYWORD.match(keyword) or LOCATION_KEYWORD.search(keyword))


def _encode_display_exif(image: Image.Image) -> bytes:
    exif = Image.Exif()
    if (orientation := image.getexif().get(Base.Orientation, 1)) in range(1, 9):
        exif[Base.Orientation] = int(orientation)
    if dpi := normalize_dpi(image.info.get("dpi"), orientation=1):
        exif.update({Base.XResolution: dpi[0], Base.YResolution: dpi[1], Base.ResolutionUnit: 2})
    return exif.tobytes()


def strip_jpeg_metadata(content: bytes) -> bytes:
    """Return the first frame of `content`, not recompressed, with only its display metadata."""
    with Image.open(BytesIO(content)) as image:
        payload = _encode_display_exif(image)
    parts, offset = [], 2
    while match := JPEG_MARKER.search(content, offset):
        parts.append(content[offset : match.start()])  # Entropy-coded data, if any.
        marker, start = match[1][0], match.end()
        if marker == JPEG_END:
            break
        offset = start + int.from_bytes(content[start : start + 2])
        is_metadata = marker in JPEG_APPLICATION_MARKERS or marker == JPEG_COMMENT
        if not is_metadata or content.startswith(JPEG_DISPLAY_SEGMENTS, start + 2):
            parts.append(content[match.start() : offset])
    else:
        parts.append(content[offset:])
    header = b"\xff\xd8\xff\xe1" + (len(payload) + 2).to_bytes(2) + payload
    return b"".join([header, *parts, b"\xff\xd9"])
