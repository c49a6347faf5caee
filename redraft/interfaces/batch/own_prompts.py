"""Gives each image of a directory batch its own prompt."""

from pathlib import Path

from redraft.errors import InputError
from redraft.imaging.embedded_prompts import (
    PathResolver,
    read_image_prompt,
    read_sidecar_prompt,
    read_sidecars,
)
from redraft.imaging.prompt_formats import ImagePrompt
from redraft.interfaces.batch.batch import Batch
from redraft.interfaces.batch.input_row import InputRow, replace_surrogates
from redraft.interfaces.source_paths import require_allowed_path
from redraft.runs.request import MAX_PROMPT_LENGTH


def add_own_prompt(batch: Batch, input_row: InputRow) -> InputRow:
    """Return `input_row` of a directory with its prompt, or with the error of reading that."""

    def resolve_sidecar(path: Path) -> Path:
        # Any other sidecar is in the image's directory, which is checked when the row runs.
        return require_allowed_path(path, batch.allowed_directories) if path.is_symlink() else path

    image = batch.source / input_row.cells["image"]
    read_prompt = _read_instruction if batch.options.task == "edit" else read_image_prompt
    try:
        prompt, negative_prompt = read_prompt(image, resolve_sidecar)
        caption = next((text for _, text in read_sidecars(image, resolve_sidecar)), "")
    except InputError as error:
        return input_row._replace(error_message=replace_surrogates(str(error)))
    cells = input_row.cells | {"prompt": prompt}
    if negative_prompt and not batch.settings.negative_prompt:
        cells["negative_prompt"] = negative_prompt
    caption = " ".join(caption.split())
    is_valid_prompt = len(caption) <= MAX_PROMPT_LENGTH
    return input_row._replace(cells=cells, format_1_caption=caption if is_valid_prompt else None)


def _read_instruction(image: Path, resolve_path: PathResolver) -> ImagePrompt:
    if instruction := read_sidecar_prompt(image, resolve_path):
        return instruction
    raise InputError(f"{image.name} has no instruction. Write one in {image.stem}.txt beside it.")
