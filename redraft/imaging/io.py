"""Reads image files, and writes a run's images under content-addressed names."""

import struct
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import blake2b, file_digest, sha256
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageCms, ImageOps, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base
from pillow_heif import register_heif_opener
from tifffile import TiffFile

from redraft.errors import InputError
from redraft.files import write_atomically
from redraft.imaging import tiff
from redraft.imaging.encoding import PNG_HEADER_SIZE, encode_png, encode_png_levels
from redraft.imaging.metadata import (
    VIDEO_LOCATION,
    Metadata,
    has_location,
    read_metadata,
    strip_jpeg_metadata,
)
from redraft.imaging.samples import MAX_LEVEL, Samples, apply_orientation, convert_to_uint16

MAX_PIXELS = 80_000_000
MAX_TEXT_BYTES = 16 * 2**20  # Of one decompressed PNG text chunk, or one sidecar file.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".avif"),
    *(".heic", ".heif", ".hif", ".tif", ".tiff", ".gif", ".bmp"),
}
# Pillow scales these PNG modes' pixels to 8 bits, but not their transparent color key.
TRANSPARENCY_KEY_SCALES = {"L;2": 85, "L;4": 17, "RGB;16B": 1 / 256}
PNG_DEPTH_OFFSET = 24
JPEG_SIGNATURE = b"\xff\xd8\xff"
SRGB = ImageCms.createProfile("sRGB")
# The AVIF and HEIC decoders raise RuntimeError, and tifffile the last four on damaged tags.
DECODER_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
    *(LookupError, TypeError, ArithmeticError, struct.error),
)

register_heif_opener()
# Pillow's default of 1 MiB rejects large ComfyUI workflows, and it has no per-file option.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, MAX_TEXT_BYTES)


@dataclass(frozen=True)
class DecodedImage:
    """An upright 8-bit image. Its Pillow images are cached: copy one before modifying it.

    Derive an edited image with `dataclasses.replace`, which keeps `metadata` and `samples`.
    """

    rgb: Image.Image
    alpha: Image.Image | None = None
    profile: bytes | None = None  # The ICC profile of `rgb`.
    metadata: Metadata = field(default_factory=Metadata, compare=False)
    samples: Samples | None = field(default=None, compare=False)  # Of a 16-bit source, unedited.

    @cached_property
    def opaque_rgb(self) -> Image.Image:
        """The image composited over white, which is the input to every model."""
        if self.alpha is None:
            return self.rgb
        return Image.composite(self.rgb, Image.new("RGB", self.rgb.size, "white"), self.alpha)


@dataclass(frozen=True)
class ImageFile:
    image: DecodedImage
    page_count: int = 1
    has_location: bool = False


def load_image(path: Path) -> DecodedImage:
    return read_image_file(path).image


def read_image_file(path: Path) -> ImageFile:
    """Decode the file at `path`, or raise InputError if it is missing, invalid or too large."""
    with convert_decoder_errors(path):
        file_stat = path.stat()
        return _decode_file(
            _FileKey(
                _compute_digest(path.resolve(), file_stat.st_mtime_ns, file_stat.st_size), path
            )
        )


@contextmanager
def convert_decoder_errors(path: Path | str) -> Generator[None]:
    """Convert the errors of reading the image at `path` to InputError."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no image at {path}. Check the path.") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{path} is not an image, or is truncated. Use one of: {', '.join(FORMATS)}."
        ) from None
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise _create_size_error(path) from None
    except DECODER_ERRORS as error:
        cause = str(error).strip().rstrip(".")
        cause = cause.replace(
            "PngImagePlugin.MAX_TEXT_CHUNK", f"a PNG text chunk (limit: {MAX_TEXT_BYTES >> 20} MiB)"
        )
        raise InputError(f"Cannot read the image {path}: {cause}. Save it again.") from error


@dataclass(frozen=True)
class _FileKey:
    """A cache key that compares by content, so a copy in the run directory is not decoded again."""

    digest: bytes
    path: Path = field(compare=False)
    decoded: DecodedImage | None = field(default=None, compare=False)


@lru_cache(maxsize=16)
def _compute_digest(path: Path, mtime_ns: int, size: int) -> bytes:
    validate_image_header(path)  # Rejects a large non-image before it is hashed.
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()


def validate_image_header(path: Path) -> None:
    """Raise InputError if `path` is missing, not an image or too large. Decode no pixels."""
    with convert_decoder_errors(path):
        if not is_tiff(path):
            with Image.open(path, formats=FORMATS) as image:
                validate_pixel_count(image, path)
            return
        with TiffFile(path) as file:
            page = file.pages.first
            if page.imagewidth * page.imagelength > MAX_PIXELS or page.size > 5 * MAX_PIXELS:
                raise _create_size_error(path)


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(PNG_HEADER_SIZE)


def is_tiff(path: Path) -> bool:
    return _read_header(path)[:4] in TiffImagePlugin.PREFIXES


@lru_cache(maxsize=2)
def _decode_file(file: _FileKey) -> ImageFile:
    if file.decoded:
        return ImageFile(file.decoded)
    if is_tiff(file.path):
        return _read_tiff(file.path)
    with Image.open(file.path, formats=FORMATS) as image:
        decoded = decode_image(image, file.path)
        if image.format == "PNG" and _read_header(file.path)[PNG_DEPTH_OFFSET] == 16:
            levels = np.atleast_3d(imagecodecs.png_decode(file.path.read_bytes()))
            upright = apply_orientation(levels, image.getexif().get(Base.Orientation, 1))
            samples = Samples(upright, image.info.get("icc_profile"))
            decoded = _convert_samples(samples, decoded.metadata)
        return ImageFile(decoded, has_location=has_location(image))


def _read_tiff(path: Path) -> ImageFile:
    with TiffFile(path) as file:
        page = file.pages.first
        if tiff.is_high_depth(page):
            decoded = _convert_samples(tiff.read_tiff_samples(page), tiff.read_tiff_metadata(page))
        else:
            with Image.open(path, formats=["TIFF"]) as image:
                decoded = decode_image(image, path)
        return ImageFile(decoded, tiff.count_pages(file), tiff.has_tiff_location(file))


def _convert_samples(samples: Samples, metadata: Metadata) -> DecodedImage:
    profile = None if samples.is_gray else samples.profile
    return DecodedImage(*samples.to_images(), profile, metadata, samples)


def _create_size_error(name: Path | str) -> InputError:
    return InputError(f"{name} has over {MAX_PIXELS // 10**6} megapixels. Scale it down.")


def validate_pixel_count(image: Image.Image, name: Path | str) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise _create_size_error(name)


def decode_image(image: Image.Image, name: Path | str = "The image") -> DecodedImage:
    validate_pixel_count(image, name)
    # In these formats, additional frames are previews, depth maps or pages.
    if getattr(image, "is_animated", False) and image.format not in ("MPO", "HEIF", "TIFF"):
        raise InputError(f"{name} is animated. Save one frame as a still image.")
    key = _read_transparency_key(image)
    metadata = read_metadata(image)
    image = ImageOps.exif_transpose(image)
    if key is not None:
        image.info["transparency"] = key
    profile = image.info.get("icc_profile") or b""
    if image.mode.startswith(("I", "F")):
        return _convert_samples(_read_gray_samples(image), metadata)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    image.info = {}
    color_space = profile[16:20]
    rgb = _convert_to_rgb(image, profile, color_space)
    return DecodedImage(rgb, alpha, profile if color_space == b"RGB " else None, metadata)


def _read_transparency_key(image: Image.Image) -> int | tuple[int, ...] | None:
    tiles, key = getattr(image, "tile", None), image.info.get("transparency")
    if (
        image.format != "PNG"
        or not tiles
        or key is None
        or tiles[0].args not in TRANSPARENCY_KEY_SCALES
    ):
        return None
    factor = TRANSPARENCY_KEY_SCALES[tiles[0].args]
    if isinstance(key, tuple):
        return tuple(int(channel * factor) for channel in key)
    # Newer Pillow versions already scale it.
    return int(key * factor) if key * factor < 256 else None


def _read_gray_samples(image: Image.Image) -> Samples:
    """Read 16-bit samples. Pillow's own conversion would clip levels above 255 to white."""
    levels = np.asarray(image)
    channels = [convert_to_uint16(levels)]
    if (key := image.info.get("transparency")) is not None:
        channels.append((levels != key).astype(np.uint16) * MAX_LEVEL)
    return Samples(np.dstack(channels), image.info.get("icc_profile"))


def _convert_to_rgb(image: Image.Image, profile: bytes, color_space: bytes) -> Image.Image:
    """Convert to RGB, applying a gray or CMYK `profile`, which cannot describe RGB pixels."""
    if mode := {b"GRAY": "L", b"CMYK": "CMYK"}.get(color_space):
        with suppress(ImageCms.PyCMSError):  # Viewers ignore a broken profile too.
            source = image.convert(mode)
            rgb = ImageCms.profileToProfile(source, BytesIO(profile), SRGB, outputMode="RGB")
            assert rgb is not None
            rgb.info = {}
            return rgb
    return image if image.mode == "RGB" else image.convert("RGB")


def encode_decoded_image(decoded: DecodedImage) -> bytes:
    """Encode `decoded` as a PNG with its metadata and bit depth, and with no location."""
    if decoded.samples:
        samples = decoded.samples.merge_edit(decoded.rgb, decoded.alpha)
        return encode_png_levels(samples.levels, samples.profile, decoded.metadata)
    image = decoded.rgb
    if decoded.alpha:
        image = Image.merge("RGBA", (*image.split(), decoded.alpha))
    return encode_png_levels(np.asarray(image), decoded.profile, decoded.metadata)


def save_decoded_image(image: DecodedImage, directory: Path, stem: str) -> str:
    """Save a PNG and return its name. Also cache `image`, which the next step loads."""
    content = encode_decoded_image(image)
    name = save_content_addressed(content, directory, stem, ".png")
    if not image.samples:  # Merging an edit into 16-bit samples can change its 8-bit pixels.
        _decode_file(_FileKey(sha256(content).digest(), directory / name, image))
    return name


def copy_image(path: Path, directory: Path, stem: str) -> str:
    """Copy the image at `path` without its location, and return the copy's name.

    The pixels are identical. A file with no location is copied byte for byte.
    """
    file, content = read_image_file(path), path.read_bytes()
    suffix = path.suffix.lower() if path.suffix[1:].isalnum() else ""
    if not (file.has_location or VIDEO_LOCATION.search(content)):
        return save_content_addressed(content, directory, stem, suffix)
    if not content.startswith(JPEG_SIGNATURE):
        return save_decoded_image(file.image, directory, stem)
    content = strip_jpeg_metadata(content)
    name = save_content_addressed(content, directory, stem, suffix)
    _decode_file(_FileKey(sha256(content).digest(), directory / name, file.image))
    return name


def save_image(image: Image.Image, directory: Path, stem: str, profile: bytes | None = None) -> str:
    """Save `image` as a PNG in `directory` and return the file name."""
    return save_content_addressed(encode_png(image, profile), directory, stem, ".png")


def save_content_addressed(content: bytes, directory: Path, stem: str, suffix: str) -> str:
    """Write `content` and return the file name, whose hash keeps forks of a run from colliding."""
    name = f"{stem}-{blake2b(content, digest_size=4).hexdigest()}{suffix}"
    return write_atomically(directory / name, content).name


def downscale_image(image: Image.Image, max_side: int) -> Image.Image:
    """Resize `image` so that its longer side is at most `max_side` pixels."""
    scale = max_side / max(image.size)
    if scale >= 1:
        return image
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
