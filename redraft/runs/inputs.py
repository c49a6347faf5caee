"""Validates a request's image and mask, and copies them into the run directory."""

from pathlib import Path

from PIL.Image import Image

from redraft.errors import InputError
from redraft.files import restrict_permissions
from redraft.imaging.embedded_prompts import PathResolver, read_image_prompt
from redraft.imaging.io import ImageFile, copy_image, read_image_file
from redraft.imaging.mask_file import read_mask
from redraft.runs.request import Request
from redraft.settings import Settings, override_settings

# Edits are computed on a downscaled copy, which beyond these limits has too few pixels.
MIN_EDIT_SIDE = 8
MAX_EDIT_ASPECT_RATIO = 100


def load_own_prompt(
    image: Path | Image, settings: Settings, resolve_path: PathResolver = Path
) -> tuple[str, Settings]:
    """Return the prompt of `image`, and `settings` with its negative prompt if they have none."""
    prompt, negative_prompt = read_image_prompt(image, resolve_path)
    if negative_prompt and not settings.negative_prompt:
        settings = override_settings(settings, {"negative_prompt": negative_prompt})
    return prompt, settings


def validate_inputs(request: Request) -> None:
    """Raise InputError if the task cannot use `request.image` or the target's mask."""
    if not request.image:
        return
    file = read_image_file(Path(request.image))
    if request.task != "check":
        _validate_editable(file, request.image)
    if request.target and request.target.mask:
        read_mask(Path(request.target.mask), file.image)


def _validate_editable(file: ImageFile, name: str | Path) -> None:
    if file.page_count > 1:
        raise InputError(
            f"{name} has {file.page_count} pages, and an edited copy would keep only "
            "the first. Save the page to edit as a file of its own."
        )
    width, height = file.image.rgb.size
    if min(width, height) < max(MIN_EDIT_SIDE, max(width, height) / MAX_EDIT_ASPECT_RATIO):
        raise InputError(
            f"Cannot edit a {width} x {height} image. `fix` and `edit` need at least "
            f"{MIN_EDIT_SIDE} pixels a side, and an aspect ratio of at most "
            f"{MAX_EDIT_ASPECT_RATIO}."
        )


def copy_inputs(request: Request, run_directory: Path) -> Request:
    """Return `request` with its paths replaced by the file names of the copies.

    The copies hold no GPS metadata, and `run_directory` gets no wider permissions than the sources.
    """

    def copy_input(path: Path) -> Path:
        if path.parent == run_directory:
            return Path(path.name)
        restrict_permissions(run_directory, path)
        stem = "round-0" if path == Path(request.image or "") else "target"
        return Path(copy_image(path, run_directory, stem))

    return request.map_paths(copy_input)
