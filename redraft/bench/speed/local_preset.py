"""Times the `local` preset's models with random weights, within a limit on GPU memory."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL.Image import Image

from redraft.bench.speed import random_models
from redraft.bench.speed.full_size import BALL, generate_images
from redraft.bench.timing import Table, measure_cost
from redraft.errors import InputError
from redraft.imaging.masks import create_box_mask
from redraft.settings import load_settings
from redraft.tools.devices import select_device
from redraft.tools.diffusion.instruction_editor import InpaintingInstructionEditor
from redraft.tools.hardware import measure_memory
from redraft.tools.loading import unload_models
from redraft.tools.meter import ProgressCallback
from redraft.tools.presets import PRESETS, SMALL_VISION_MODEL, select_default_backend
from redraft.tools.registry import BackendSet, create_backends
from redraft.tools.roles import Drawing, EditRequest, Patch, Question

# In GiB. None is the whole GPU.
MEMORY_LIMITS = (None, 24, 12)
LOCAL_MODELS = PRESETS["local"]
MODEL_WRITERS: dict[str, Callable[[Path], None]] = {
    LOCAL_MODELS["generator"]: random_models.save_klein,
    LOCAL_MODELS["detector"]: random_models.save_owlv2,
    LOCAL_MODELS["segmenter"]: random_models.save_sam2,
    LOCAL_MODELS["scorer"]: random_models.save_siglip2,
    LOCAL_MODELS["judge"]: partial(random_models.save_qwen, parameter_count="4B"),
    SMALL_VISION_MODEL: partial(random_models.save_qwen, parameter_count="2B"),
}
CLAIMS = ("a red ball", "a gray floor", "a photograph", "a ball on the floor")


def bench_local_preset(progress: ProgressCallback, device_name: str | None) -> Table:
    """Return each stage's seconds under each of `MEMORY_LIMITS`, after one untimed pass."""
    device = select_device(device_name)
    if device.type != "cuda":
        raise InputError(f"The part `local-preset` needs a CUDA GPU, but the device is {device}.")
    table: Table = {}
    with TemporaryDirectory() as directory:
        progress("Creating the models with random weights (31 GB)")
        for name, save_model in MODEL_WRITERS.items():
            with device:
                save_model(Path(directory, name))
        total_gigabytes = measure_memory(device).device_gigabytes
        for limit in MEMORY_LIMITS:
            gigabytes = min(limit or total_gigabytes, total_gigabytes)
            progress(f"Timing within {gigabytes:.0f} GiB")
            unload_models()
            torch.cuda.set_per_process_memory_fraction(gigabytes / total_gigabytes, device.index)
            torch.cuda.reset_peak_memory_stats(device)
            row = time_stages(create_local_backends(Path(directory), device_name), progress)
            peak_gigabytes = round(torch.cuda.max_memory_reserved(device) / 2**30, 1)
            table[f"{gigabytes:.0f} GiB"] = row | {"peak GiB": peak_gigabytes}
    return table


def create_local_backends(directory: Path, device_name: str | None) -> BackendSet:
    """Select the models that the preset would, from their random copies in `directory`."""
    memory = measure_memory(select_device(device_name))
    paths = {
        role: str(directory / select_default_backend(role, "local", lambda: memory))
        for role in ("generator", "detector", "segmenter", "scorer", "judge")
    }
    settings = load_settings(preset="local", device=device_name, **paths)
    return create_backends(settings, is_user_image=True)


def time_stages(backends: BackendSet, progress: ProgressCallback) -> dict[str, object]:
    images = generate_images()
    editor, scorer, judge = backends.get_editor(is_user_image=True), backends.scorer, backends.judge
    assert isinstance(editor, InpaintingInstructionEditor) and scorer and judge
    stages: dict[str, Callable[[Image], object]] = {
        "detect": lambda image: backends.detector.detect(image, ["ball"]),
        "generate": lambda image: backends.generator.generate(Drawing(CLAIMS[0], 0)),
        "score": lambda image: scorer.score_texts([image], [*CLAIMS]),
        "judge": lambda image: judge.ask(image, [*map(Question, CLAIMS)]),
        "segment": lambda image: backends.segmenter.segment(image, [BALL.box]),
        "edit": lambda image: editor.edit_image(EditRequest(image, "Remove the ball.", 0)),
        "inpaint": lambda image: editor.blend(
            Patch(image, create_box_mask(BALL.box, image.size[::-1]), CLAIMS[0], 0, strength=0.6)
        ),
    }
    seconds = {}
    for label in ("first call", "second call"):
        for name, stage in stages.items():
            seconds[name] = round(measure_cost(partial(stage, next(images))).seconds, 2)
        progress(f"Seconds for the {label}: {seconds}")
    return {**seconds}
