"""Validates backend outputs where they enter. An invalid output raises ModelError."""

from math import inf, isfinite
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from redraft.errors import ModelError
from redraft.imaging.masks import Mask, compute_channel_max, dilate_mask
from redraft.scene.box import Box
from redraft.tools.roles import Detection, EditRequest, Patch, Question, TextLine

# Intensities from 0 to 255, of a pixel's brightest channel.
MAX_BLACK_LEVEL = 2
MIN_BRIGHT_LEVEL = 16
BORDER_WIDTH = 4  # Pixels around the inpainted region that give the local brightness.
MIN_BOX_FRACTION_IN_FRAME = 0.5


def validate_image(output: object, role: str, size: tuple[int, int] | None = None) -> Image.Image:
    """Return `output` as RGB. If `size` (width, height) is given, `output` must have it."""
    if not isinstance(output, Image.Image):
        raise ModelError(f"The {role} returned {type(output).__name__}; expected a Pillow image.")
    if not all(output.size) or output.size != (size or output.size):
        raise ModelError(
            f"The {role} returned an image of size {output.size}; "
            f"expected {size or 'at least one pixel'}."
        )
    if output.mode == "F" and not np.isfinite(np.asarray(output)).all():
        raise ModelError(f"The {role} returned an image with NaN or infinite values.")
    return output if output.mode == "RGB" else output.convert("RGB")


def validate_edited_image(
    output: object, source: Image.Image, context: Mask | None = None
) -> Image.Image:
    """Also reject a black image, unless `source` is dark within `context` (default: all)."""
    image = validate_image(output, "editor", source.size)
    _reject_black_image(image, source, context)
    return image


def validate_instruction_edit(output: object, request: EditRequest) -> Image.Image:
    """Accept any size. Reject a black image, unless `request.image` is dark too."""
    image = validate_image(output, "editor")
    _reject_black_image(image, request.image)
    return image


def _reject_black_image(
    image: Image.Image, source: Image.Image, context: Mask | None = None
) -> None:
    if _compute_brightness(image).max() <= MAX_BLACK_LEVEL and _is_bright(source, 0.99, context):
        raise _create_black_output_error()


def validate_inpainted_image(output: object, patch: Patch) -> Image.Image:
    """Also reject black `patch.holes`, unless the prompt or the mask's border explains them."""
    image = validate_edited_image(output, patch.image, None if patch.holes.all() else ~patch.holes)
    if not patch.holes.any() or "black" in patch.prompt.lower():
        return image
    if _compute_brightness(image)[patch.holes].max() <= MAX_BLACK_LEVEL:
        border = dilate_mask(patch.holes, BORDER_WIDTH) & ~patch.holes
        if _is_bright(patch.image, 0.25, border) and _is_bright(patch.image, 0.99, patch.holes):
            raise _create_black_output_error()
    return image


def _compute_brightness(image: Image.Image) -> np.ndarray:
    return compute_channel_max(np.asarray(image))


def _is_bright(image: Image.Image, quantile: float, region: Mask | None = None) -> bool:
    levels = _compute_brightness(image)
    levels = levels if region is None else levels[region]
    return bool(levels.size and np.quantile(levels, quantile) >= MIN_BRIGHT_LEVEL)


def _create_black_output_error() -> ModelError:
    return ModelError(
        "The editor returned black pixels, as a safety checker or NaN values in float16 do. "
        "The edit was discarded."
    )


def _validate_list(output: Any, role: str, items: str, length: int | None = None) -> list[Any]:
    try:
        iterator = iter(output)
    except TypeError:
        raise ModelError(
            f"The {role} returned {type(output).__name__}; expected a list of {items}."
        ) from None
    values = list(iterator)
    if length not in (None, len(values)):
        raise ModelError(f"The {role} returned {len(values)} {items}; expected {length}.")
    return values


def _validate_number(value: Any, role: str, name: str, maximum: float = 1) -> float:
    number = value.item() if getattr(value, "ndim", None) == 0 else value  # NumPy or PyTorch.
    if not (isinstance(number, Real) and isfinite(number) and 0 <= float(number) <= maximum):
        raise ModelError(
            f"The {role} returned the {name} {number!r:.40}; "
            f"expected a finite number from 0 to {maximum}."
        )
    return float(number)


def validate_detections(output: object, image: Image.Image) -> list[Detection]:
    return _validate_labeled_boxes(output, image, "detector", "detections", Detection)


def validate_text_lines(output: object, image: Image.Image) -> list[TextLine]:
    return _validate_labeled_boxes(output, image, "ocr", "text lines", TextLine)


def _validate_labeled_boxes[Record: (Detection, TextLine)](
    output: object, image: Image.Image, role: str, items: str, record_type: type[Record]
) -> list[Record]:
    """Clip each box to the image. Reject one mostly outside: it is in other coordinates."""
    image_bounds, records = Box.of(0, 0, *image.size), []
    for item in _validate_list(output, role, items):
        label, box, score = (getattr(item, field, None) for field in record_type._fields)
        if not (isinstance(label, str) and isinstance(box, Box)):
            raise ModelError(
                f"The {role} returned {item!r:.80}; expected {record_type.__name__}"
                f"({', '.join(record_type._fields)}) with a str and a redraft.Box."
            )
        if box.compute_containment_ratio(image_bounds) < MIN_BOX_FRACTION_IN_FRAME:
            raise ModelError(
                f"The {role} returned the box {box}, outside the {image.width} x {image.height} "
                "image; expected pixel coordinates."
            )
        score = _validate_number(score, role, "score")
        records.append(record_type(label, box.clip_to(image_bounds), score))
    return records


def validate_logits(output: object, shape: tuple[int, int]) -> NDArray[np.floating]:
    """Return the scorer's `output` as a finite float array of `shape` (images, texts)."""
    try:
        logits = np.asarray(output, dtype=float)
    except TypeError, ValueError, RuntimeError:  # PyTorch raises the last if gradients are on.
        raise ModelError(
            f"The scorer returned {output!r:.80}; expected an array of numbers of shape {shape}."
        ) from None
    if logits.shape != shape:
        raise ModelError(
            f"The scorer returned logits of shape {logits.shape}; "
            f"expected {shape}, the numbers of images and texts."
        )
    if not np.isfinite(logits).all():
        raise ModelError("The scorer returned logits with NaN or infinite values.")
    return logits


def validate_masks(output: object, image: Image.Image, boxes: list[Box]) -> list[Mask]:
    """Return boolean masks of shape (height, width). A numeric mask is thresholded at 0.5."""
    masks = [np.asarray(mask) for mask in _validate_list(output, "segmenter", "masks", len(boxes))]
    for mask in masks:
        if mask.shape != (image.height, image.width):
            raise ModelError(
                f"The segmenter returned a mask of shape {mask.shape}; "
                f"expected {(image.height, image.width)}, the image's height and width."
            )
        if mask.dtype.kind not in "biuf" or not np.isfinite(mask).all():
            raise ModelError("The segmenter returned a mask whose values are not finite numbers.")
    return [mask if mask.dtype == bool else mask > 0.5 for mask in masks]


def validate_answers(output: object, questions: list[Question]) -> list[float]:
    answers = _validate_list(output, "judge", "answers", len(questions))
    return [_validate_number(answer, "judge", "probability") for answer in answers]


def validate_count_likelihoods(output: object) -> list[float] | None:
    """Return None if the judge abstained, with None or an empty list."""
    values = [] if output is None else _validate_list(output, "judge", "count likelihoods")
    likelihoods = [_validate_number(value, "judge", "count likelihood", inf) for value in values]
    if likelihoods and not any(likelihoods):
        raise ModelError("The judge returned only zeros as count likelihoods.")
    return likelihoods or None
