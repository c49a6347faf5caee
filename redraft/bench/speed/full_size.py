"""Times repairs on a pipeline of Stable Diffusion 1.5's size, against SLD's method."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from redraft.bench.speed.random_models import save_sam2, save_stable_diffusion
from redraft.bench.timing import Table, measure_cost
from redraft.errors import InputError
from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import Mask, create_box_mask
from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation, apply_operations
from redraft.settings import load_settings
from redraft.tools.devices import select_device
from redraft.tools.diffusion.editor import LatentEditor
from redraft.tools.editing.compositor import apply_edit_plan
from redraft.tools.editing.context import EditContext
from redraft.tools.meter import Cost, ProgressCallback
from redraft.tools.registry import create_backends
from redraft.tools.sam import SamSegmenter

IMAGE_SIDE = 512
BALL = SceneObject(id=1, noun="ball", box=Box.of(80, 280, 200, 400), attributes={"red": 1})
MOVE_TARGET = BALL.box.translate_by(220, 0)
LAYOUT = Layout(width=IMAGE_SIDE, height=IMAGE_SIDE, things=[BALL])
PLANS = {
    "delete": Operation(kind="delete", before=BALL),
    "move": Operation(kind="move", before=BALL, after=BALL.replace_fields(box=MOVE_TARGET)),
    "recolour": Operation(
        kind="change", before=BALL, after=BALL.replace_fields(attributes={"blue": 1})
    ),
}
type Repair = Callable[[Image.Image, Operation], object]


class BallSegmenter(SamSegmenter):
    """Runs SAM, whose random weights give no usable mask, and returns the red pixels instead."""

    def segment(self, image: Image.Image, boxes: list[Box]) -> list[Mask]:
        super().segment(image, boxes)
        pixels = np.asarray(image, np.int16)
        is_red = pixels[..., 0] - pixels[..., 1] > 80
        return [is_red & create_box_mask(box, is_red.shape) for box in boxes]


def bench_full_size(
    plans: Sequence[str], side: int, progress: ProgressCallback, **settings: Any
) -> Table:
    """Compare the methods with a pipeline whose native resolution is `side` pixels."""
    if not plans or set(plans) - set(PLANS):
        raise InputError(f"Bad `plan`: {', '.join(plans)}. Use: {', '.join(PLANS)}.")
    with TemporaryDirectory() as directory:
        progress("Creating a pipeline and a segmenter with random weights (4.4 GB)")
        repairs = create_repairs(
            **settings | save_models(Path(directory), side, settings.get("device"))
        )
        # On a CPU, one repetition takes minutes and its variance is small.
        repeat_count = 1 if select_device(settings.get("device")).type == "cpu" else 3
        return compare_repairs(repairs, plans, repeat_count, progress)


def save_models(directory: Path, side: int, device: str | None) -> dict[str, Any]:
    """Save the random models in `directory`, and return the settings that select them."""
    with select_device(device):
        save_stable_diffusion(directory / "generator", side)
        save_sam2(directory / "segmenter")
    return {
        "generator": str(directory / "generator"),
        "editor": "latent",
        "segmenter": BallSegmenter(str(directory / "segmenter"), device),
    }


def create_repairs(**settings: Any) -> dict[str, Repair]:
    """Return both methods, on the same weights, precision and segmenter."""
    backends = create_backends(load_settings(**settings), is_user_image=True)
    context = EditContext(backends, is_user_image=True)
    editor = context.editor
    assert isinstance(editor, LatentEditor)
    return {
        "redraft": lambda image, operation: apply_edit_plan(
            DecodedImage(image), [operation], LAYOUT, context, 0
        ),
        "SLD": lambda image, operation: editor.recompose_image(
            image, [operation], apply_operations(LAYOUT, [operation]), backends.segmenter, 0
        ),
    }


def generate_images() -> Iterator[Image.Image]:
    """Yield a red ball on a gray texture. Each texture is unique, so no model cache holds it."""
    for seed in count():
        random, size_wh = np.random.default_rng(seed), (IMAGE_SIDE, IMAGE_SIDE)
        blotches = Image.fromarray(random.normal(128, 18, (32, 32)).astype(np.float32))
        texture = np.asarray(blotches.resize(size_wh)) + random.normal(0, 6, size_wh)
        image = Image.fromarray(texture.clip(0, 255).astype(np.uint8)).convert("RGB")
        ImageDraw.Draw(image).ellipse(BALL.box.xyxy, (200, 30, 30))
        yield image


def compare_repairs(
    repairs: dict[str, Repair], plans: Sequence[str], repeat_count: int, progress: ProgressCallback
) -> Table:
    """Return each plan's median times. The methods alternate in running first.

    A declined edit raises CannotEditError, so it is never timed.
    """
    images, methods = generate_images(), list(repairs)

    def time_repair(method: str, plan: str) -> Cost:
        image = next(images)
        return measure_cost(lambda: repairs[method](image, PLANS[plan]))

    progress("Warming up")
    # SLD's operations all use the same tensor shapes, so its cheapest one is a full warm-up.
    for method, plan in [("SLD", "delete"), *(("redraft", plan) for plan in plans)]:
        time_repair(method, plan)
    table: Table = {}
    speedups = []
    for plan in plans:
        progress(f"Timing {plan}")
        costs: dict[str, list[Cost]] = {method: [] for method in methods}
        for _ in range(repeat_count):
            methods.reverse()
            for method in methods:
                costs[method].append(time_repair(method, plan))
        seconds = {method: median(cost.seconds for cost in costs[method]) for method in repairs}
        speedups.append(seconds["SLD"] / seconds["redraft"])
        last_cost = costs["redraft"][-1]
        table[plan] = {
            **{f"{method} passes": costs[method][-1].denoiser_passes for method in repairs},
            **{f"{method} seconds": round(seconds[method], 3) for method in repairs},
            "redraft in models": f"{last_cost.model_seconds / last_cost.seconds:.0%}",
            "times faster": round(speedups[-1], 1),
        }
    empty_row: dict[str, object] = dict.fromkeys(table[plans[0]], "")
    table["geometric mean"] = empty_row | {"times faster": round(geometric_mean(speedups), 1)}
    return table
