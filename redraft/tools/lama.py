"""An editor that erases with LaMa, from an ONNX file, on the CPU."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from redraft.errors import AccessError, InputError, ModelError
from redraft.files import expand_home
from redraft.imaging.masks import resize_mask
from redraft.tools.hub_files import find_model_file, is_cached_locally
from redraft.tools.loading import once
from redraft.tools.meter import announce, in_model
from redraft.tools.roles import Capabilities, Patch

REPOSITORY = "opencv/inpainting_lama"
FILE_NAME = "inpainting_lama_2025jan.onnx"
DOWNLOAD_SIZE = "93 MB"
INPUT_SIDE = 512


class LamaEditor:
    """`name` is lama, lama:FILE, or the path of a .onnx file.

    The graph maps `image` (1, 3, 512, 512), RGB from 0 to 1, and `mask` (1, 1, 512, 512), with 1
    where to erase, to an image from 0 to 255.
    """

    capabilities = Capabilities(paints=False, size=INPUT_SIDE)

    def __init__(self, name: str) -> None:
        self._path = _get_local_path(name)

    def require_editing_support(self) -> None:
        _load_session(self._path)

    def blend(self, patch: Patch) -> Image.Image:
        # LaMa never sees the masked pixels, so it would erase a seam's detail.
        if patch.is_seam_pass or not patch.holes.any():
            return patch.image
        session = _load_session(self._path)
        # Padding to a square keeps the aspect ratio of textures.
        side = max(patch.image.size)
        padding = [(0, side - patch.image.height), (0, side - patch.image.width)]
        square = Image.fromarray(np.pad(np.asarray(patch.image), [*padding, (0, 0)], "symmetric"))
        size_wh = (INPUT_SIDE, INPUT_SIDE)
        # A box filter, since a wider one would spread the object's color outside the mask.
        pixels = np.asarray(square.resize(size_wh, Image.Resampling.BOX), np.float32) / 255
        mask = resize_mask(np.pad(patch.holes, padding, "symmetric"), size_wh)
        inputs = {"image": pixels.transpose(2, 0, 1)[None], "mask": np.float32(mask)[None, None]}
        with in_model():
            output = _run_session(session, inputs)
        result = Image.fromarray(output[0].transpose(1, 2, 0).clip(0, 255).round().astype(np.uint8))
        return result.resize(square.size, Image.Resampling.BICUBIC).crop((0, 0, *patch.image.size))


def describe_source(role: str, name: str) -> str:
    is_available = _get_local_path(name) or is_cached_locally(REPOSITORY)
    return "on this machine" if is_available else f"downloads {DOWNLOAD_SIZE} from {REPOSITORY}"


def _get_local_path(name: str) -> Path | None:
    if name == "lama":
        return None
    if not (path := expand_home(name.removeprefix("lama:"))).is_file():
        raise InputError(f"There is no ONNX file at {path}. Correct `editor`, or use editor=lama.")
    return path


@once
def _load_session(path: Path | None) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    path = path or _download_model()
    announce(f"Loading the editor, {path.name}", "load")
    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's exceptions have no common base class.
        raise AccessError(f"Cannot load the editor {path} as an ONNX model: {error}") from error
    if (input_names := sorted(node.name for node in session.get_inputs())) != ["image", "mask"]:
        raise AccessError(f"{path} is not LaMa: its inputs are {input_names}, not image and mask.")
    return session


def _download_model() -> Path:
    if not is_cached_locally(REPOSITORY):
        announce(f"Downloading the editor, {REPOSITORY} ({DOWNLOAD_SIZE})", "download")
    try:
        return find_model_file(REPOSITORY, FILE_NAME)
    except (OSError, ValueError) as error:
        raise AccessError(
            f"Cannot download {FILE_NAME} from {REPOSITORY}: {str(error).strip().splitlines()[0]}\n"
            "Check your connection, or set `editor` to lama:FILE.onnx."
        ) from error


def _run_session(session: Any, inputs: dict[str, np.ndarray]) -> np.ndarray:
    try:
        output: np.ndarray = session.run(None, inputs)[0]
    except Exception as error:
        raise ModelError(f"The editor (LaMa) failed: {error}") from error
    if output.shape != inputs["image"].shape or not np.isfinite(output).all():
        raise ModelError(
            f"The editor (LaMa) returned NaN or the shape {output.shape}; expected finite values "
            f"of shape {inputs['image'].shape}."
        )
    return output
