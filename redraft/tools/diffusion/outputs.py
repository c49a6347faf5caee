"""Converts a pipeline's float output to an image, and rejects the outputs of a failed inference."""

from typing import Any

import numpy as np
from PIL.Image import Image, fromarray

from redraft.errors import ModelError


def convert_pipeline_output(output: Any, model_name: str, source: Image | None) -> Image:
    """Return the first image of `output`. `source` is the pipeline's input image, if any."""
    # Only the outputs of pipelines that have a safety checker contain this key.
    if any(output.get("nsfw_content_detected") or ()):
        raise ModelError(
            f"The safety checker of {model_name} blocked its output. Change the prompt or `seed`."
        )
    values = np.asarray(output.images[0])
    if not np.isfinite(values).all():
        raise ModelError(
            f"{model_name} returned NaN or infinite values, as an overflow in float16 does. Use a "
            "GPU with bfloat16, set `device` to cpu, or choose another model."
        )
    pixels = (255 * values).round().astype(np.uint8)
    # A removal from a pure black or white background may be constant.
    if values.min() == values.max() and (source is None or pixels.max() not in np.asarray(source)):
        raise ModelError(
            f"{model_name} returned an image whose values are all {pixels.max()}. Check its "
            "weights and `loras`, or try another `seed`."
        )
    return fromarray(pixels)
