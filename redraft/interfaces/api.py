"""The Python API. `settings` are the fields of `Settings`."""

from collections.abc import Sequence
from typing import Any

from PIL.Image import Image

from redraft.interfaces.approval import split_approver
from redraft.interfaces.runner import start_run
from redraft.runs.image_sources import ImageSource
from redraft.runs.request import validate_prompt
from redraft.runs.result import Result, Task
from redraft.scene.layout import SceneObject
from redraft.scene.spec import Spec
from redraft.settings import load_settings
from redraft.tools.editing.target_parsing import TargetInput
from redraft.tools.meter import ProgressCallback, UsageTracker, track_usage
from redraft.tools.parsing import build_spec
from redraft.tools.registry import create_backends

ImageInput = ImageSource | Image


def generate(prompt: str, *, progress: ProgressCallback | None = None, **settings: Any) -> Result:
    """Generate an image, verify it against `prompt`, and repair it."""
    return _run_task("generate", prompt, settings, progress=progress)


def fix(
    image: ImageInput,
    prompt: str | None = None,
    *,
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> Result:
    """Edit a copy of `image` until it matches `prompt`, by default the image's own."""
    return _run_task("fix", prompt, settings, image=image, progress=progress)


def edit(
    image: ImageInput,
    instruction: str = "",
    *,
    target: TargetInput | None = None,
    layout: Sequence[SceneObject | dict[str, Any]] | None = None,
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> Result:
    """Apply an `instruction` such as "remove the left apple" to a copy of `image`.

    `target` selects the object: an id, (x, y) or (left, top, right, bottom) in pixels, or a mask.
    `layout` replaces the instruction, and lists the objects of the target layout.
    """
    return _run_task(
        "edit", instruction, settings, image=image, target=target, layout=layout, progress=progress
    )


def check(
    image: ImageInput,
    prompt: str | None = None,
    *,
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> Result:
    """Report which requirements of `prompt` the image meets, without editing it.

    The default `prompt` is the image's own, from a sidecar file or its metadata.
    """
    return _run_task("check", prompt, settings, image=image, progress=progress)


def parse(prompt: str, **settings: Any) -> Spec:
    """Parse `prompt` into its requirements."""
    loaded_settings = load_settings(**settings)
    with track_usage(UsageTracker(loaded_settings.max_paid_calls, loaded_settings.deadline)):
        return build_spec(validate_prompt(prompt), create_backends(loaded_settings))


def _run_task(task: Task, prompt: str | None, settings: dict[str, Any], **inputs: Any) -> Result:
    approver, settings = split_approver(settings)
    return start_run(task, prompt, load_settings(**settings), approver=approver, **inputs)
