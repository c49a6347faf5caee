"""Reads an image's own prompt, from a sidecar file or from the image's metadata."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from PIL import Image
from PIL.ExifTags import IFD, Base

from redraft.errors import InputError
from redraft.imaging.io import (
    FORMATS,
    MAX_TEXT_BYTES,
    convert_decoder_errors,
    is_tiff,
    validate_pixel_count,
)
from redraft.imaging.prompt_formats import ImagePrompt, parse_generation_text, parse_text_chunks

CAPTION_SUFFIXES = (".txt", ".caption", ".TXT")
JSON_SUFFIXES = (".json", ".swarm.json")
EXIF_CHARSET_LENGTH = 8

# Returns the path to read, or raises InputError if the caller may not read it.
PathResolver = Callable[[Path], Path]


def read_image_prompt(image: Path | Image.Image, resolve_path: PathResolver = Path) -> ImagePrompt:
    """Return the prompt in a sidecar file of `image`, or else in its metadata.

    Raise InputError, with the cause, if there is none or it is ambiguous.
    """
    if isinstance(image, Image.Image):
        name, advice = "The image", ""
        with convert_decoder_errors(name):
            image_prompt = _read_embedded_prompt(image, name)
    else:
        name, advice = image.name, f", or write it in {image.stem}.txt beside the image"
        image_prompt = read_sidecar_prompt(image, resolve_path) or _read_file_prompt(image)
    if not (image_prompt and image_prompt.prompt):
        cause = "an empty embedded prompt" if image_prompt else "no caption and no embedded prompt"
        raise InputError(f"{name} has {cause}. Give a prompt{advice}.")
    return image_prompt


def read_sidecar_prompt(image: Path, resolve_path: PathResolver = Path) -> ImagePrompt | None:
    """Return the prompt in the first sidecar file of `image` that has one."""
    for path, text in read_sidecars(image, resolve_path):
        with _name_source(path.name):
            image_prompt = parse_generation_text(text, path.name)
        if image_prompt is None and path.suffix in CAPTION_SUFFIXES:
            image_prompt = ImagePrompt(" ".join(text.split()))
        if image_prompt and image_prompt.prompt.strip():
            return _clean_prompt(image_prompt)
    return None


def read_sidecars(image: Path, resolve_path: PathResolver) -> Iterator[tuple[Path, str]]:
    """Yield the path and text of each of NAME.EXT.txt, NAME.txt, ... that exists."""
    for suffixes in (CAPTION_SUFFIXES, JSON_SUFFIXES):
        for name, suffix in product((image.name, image.stem), suffixes):
            path = image.parent / (name + suffix)
            # A symlink is resolved first, so that a refusal does not reveal if its target exists.
            if (path.is_symlink() or path.is_file()) and (file := resolve_path(path)).is_file():
                with _name_source(path.name):
                    text = _read_sidecar_text(file)
                yield path, text


def _read_sidecar_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"it is larger than {MAX_TEXT_BYTES >> 20} MiB")
        if "\0" not in (text := path.read_text(encoding="utf-8-sig")):
            return text
    except OSError as error:
        raise InputError(str(error.strerror)) from None
    except UnicodeDecodeError:
        pass
    raise InputError("it is not UTF-8 text")


def _read_file_prompt(path: Path) -> ImagePrompt | None:
    with convert_decoder_errors(path):
        if is_tiff(path):  # No supported tool writes one, and Pillow cannot open every TIFF.
            return None
        with Image.open(path, formats=FORMATS) as image:
            return _read_embedded_prompt(image, path.name)


def _read_embedded_prompt(image: Image.Image, name: str) -> ImagePrompt | None:
    with _name_source(name):
        image_prompt = parse_text_chunks(_get_text_chunks(image))
    if image_prompt is None:
        validate_pixel_count(image, name)
        exif_chunks = _read_exif_chunks(image)
        if image.format == "PNG":
            image.load()  # Text chunks may follow the pixels.
        with _name_source(name):
            image_prompt = parse_text_chunks(exif_chunks | _get_text_chunks(image))
    return image_prompt and _clean_prompt(image_prompt)


def _get_text_chunks(image: Image.Image) -> dict[str, str]:
    chunks = {str(key): value for key, value in image.info.items() if isinstance(value, str)}
    if isinstance(comment := image.info.get("comment"), bytes):  # JPEG and GIF.
        chunks["comment"] = comment.decode(errors="replace")
    return chunks


def _read_exif_chunks(image: Image.Image) -> dict[str, str]:
    """Return the EXIF tags that hold generation metadata, under their PNG keywords."""
    exif, chunks = image.getexif(), {}
    for value in exif.values():
        if isinstance(value, str) and (match := re.match("(prompt|workflow):", value, re.I)):
            chunks[match[1].lower()] = value[match.end() :]
    comment = exif.get_ifd(IFD.Exif).get(Base.UserComment, exif.get(Base.UserComment))
    if isinstance(comment, bytes):
        comment = _decode_user_comment(comment)
    return chunks | ({"UserComment": comment} if isinstance(comment, str) else {})


def _decode_user_comment(comment: bytes) -> str:
    charset, payload = comment[:EXIF_CHARSET_LENGTH], comment[EXIF_CHARSET_LENGTH:]
    if charset == b"UNICODE\0":
        # Writers disagree on the byte order, and the parameter labels are ASCII.
        is_big_endian = payload[::2].count(0) >= payload[1::2].count(0)
        text = payload.decode("utf-16-be" if is_big_endian else "utf-16-le", errors="replace")
    else:
        has_charset = charset.rstrip(b"\0") in (b"ASCII", b"")
        text = (payload if has_charset else comment).decode(errors="replace")
    return text.strip("\0\ufeff")


def _clean_prompt(image_prompt: ImagePrompt) -> ImagePrompt:
    """Remove the null characters and lone surrogates that JSON escapes can express."""
    return ImagePrompt(*(re.sub("[\0\ud800-\udfff]", "", text).strip() for text in image_prompt))


@contextmanager
def _name_source(name: str) -> Generator[None]:
    """Complete the bare cause in an InputError with the file's `name` and the remedy."""
    try:
        yield
    except InputError as cause:
        raise InputError(f"Cannot read a prompt from {name}: {cause}. Give a prompt.") from None
