"""Runs the graph for every interface, in its own run directory, with a checkpoint per node."""

import shutil
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command
from PIL.Image import Image

from redraft.errors import RecoverableError, RedraftError
from redraft.files import expand_home, restrict_permissions
from redraft.graph.builder import create_builder
from redraft.graph.checkpointing import delete_checkpoints, open_checkpointer
from redraft.graph.middleware import RunnerMiddleware
from redraft.imaging.embedded_prompts import PathResolver
from redraft.imaging.io import decode_image, save_decoded_image
from redraft.interfaces.approval import Approver, request_decision, split_approver
from redraft.interfaces.recovery import convert_recoverable_errors
from redraft.nodes.proposal import Proposal
from redraft.nodes.run_context import RunContext
from redraft.runs.directories import create_directory, create_run_directory, mark_caller_run
from redraft.runs.image_sources import (
    ImageSource,
    get_result_prompt,
    open_image_path,
    resolve_image_source,
)
from redraft.runs.inputs import copy_inputs, load_own_prompt, validate_inputs
from redraft.runs.request import OWN_PROMPT_TASKS, Request, parse_request, validate_prompt
from redraft.runs.result import Result, Task
from redraft.runs.storage import REQUEST_FILE, RUN_FILE, load_request, open_run, save_request
from redraft.settings import Settings, restore_settings
from redraft.tools.editing.target_parsing import TargetInput, parse_target
from redraft.tools.meter import ProgressCallback

# For a run inside another graph's node, the thread id keeps its state out of that graph's
# checkpoints, and the tag keeps its chat calls out of that graph's message stream.
THREAD_CONFIG: RunnableConfig = {"configurable": {"thread_id": "run"}, "tags": ["nostream"]}

_graph = create_builder(RunnerMiddleware(), RunContext).compile(name="redraft")


def start_run(
    task: Task,
    prompt: str | None,
    settings: Settings,
    image: ImageSource | Image | None = None,
    target: TargetInput | None = None,
    layout: Sequence[Any] | None = None,
    progress: ProgressCallback | None = None,
    run_directory: Path | None = None,
    approver: Approver | None = None,
    is_caller: bool = False,
    resolve_path: PathResolver = Path,
    on_start: Callable[[Path], None] | None = None,
) -> Result:
    """Run in a new directory under `settings.out`, or from the start in `run_directory`.

    `is_caller` marks the run as an agent's, so that other agent calls may read its images.
    With `prompt` None, the image's own is used, and `resolve_path` guards its sidecar files.
    `on_start` receives the run directory as soon as the run is resumable.
    """
    if prompt is None:
        prompt = get_result_prompt(image, task)
    with _open_input_image(image) as source:
        if prompt is None and task in OWN_PROMPT_TASKS and source is not None:
            prompt, settings = load_own_prompt(source, settings, resolve_path)
        prompt = validate_prompt(prompt or "", allow_empty=layout is not None)
        with _open_run_directory(run_directory, settings, prompt, source is not None) as directory:
            if is_caller:
                mark_caller_run(directory)
            if isinstance(source, Image):
                source = _save_input_image(source, directory)
            request = parse_request(
                {
                    "task": task,
                    "prompt": prompt,
                    "image": source,
                    "target": None if target is None else parse_target(target, directory),
                    "layout": layout,
                }
            )
            validate_inputs(request)
            request = copy_inputs(request, directory)
            save_request(directory, request, settings.dump_settings())
            if on_start:
                on_start(directory)
            request = request.map_paths(directory.joinpath)
            return _invoke_graph(request, RunContext(settings, directory, progress), approver)


@contextmanager
def _open_run_directory(
    run_directory: Path | None, settings: Settings, prompt: str, has_input_image: bool
) -> Generator[Path]:
    """Yield `run_directory` without its previous run's records, or else a new directory."""
    directory = (
        create_directory(run_directory)
        if run_directory
        else create_run_directory(settings.out, prompt)
    )
    try:
        with convert_recoverable_errors(directory):
            for name in (REQUEST_FILE, RUN_FILE):
                (directory / name).unlink(missing_ok=True)
            delete_checkpoints(directory)
            yield directory
    except RedraftError as error:
        # A rejected request leaves no directory, but a generated or edited image is never deleted.
        has_output = any(directory.glob("round-[1-9]*" if has_input_image else "round-*"))
        if not (run_directory or has_output or isinstance(error, RecoverableError)):
            shutil.rmtree(directory)
        raise


@contextmanager
def _open_input_image(image: ImageSource | Image | None) -> Generator[Path | Image | None]:
    if image is None or isinstance(image, Image):
        yield image
    else:
        with open_image_path(resolve_image_source(image)) as path:
            yield expand_home(path)


def _save_input_image(image: Image, run_directory: Path) -> Path:
    """Save `image`, with no wider permissions than the file that it was opened from, if any."""
    if (source := Path(fsdecode(getattr(image, "filename", "")))).is_file():
        restrict_permissions(run_directory, source)
    return run_directory / save_decoded_image(decode_image(image), run_directory, "round-0")


def resume(
    folder: str | PathLike[str], progress: ProgressCallback | None = None, **settings: Any
) -> Result:
    """Continue the run in `folder` from its last checkpoint, or return its stored Result.

    `settings` override the stored ones. Model objects and import paths must be passed again.
    """
    directory = expand_home(folder).resolve()
    if (directory / RUN_FILE).exists():
        return open_run(directory)
    request, stored_settings = load_request(directory)
    approver, overrides = split_approver(settings)
    restored_settings = restore_settings(stored_settings, overrides, "the run directory")
    with convert_recoverable_errors(directory):
        return _invoke_graph(request, RunContext(restored_settings, directory, progress), approver)


def is_resumable(run_directory: Path) -> bool:
    """Return whether `start_run` has stored enough in `run_directory` for `resume`."""
    return (run_directory / REQUEST_FILE).exists() or (run_directory / RUN_FILE).exists()


def _invoke_graph(request: Request, context: RunContext, approver: Approver | None) -> Result:
    """Run to the end from the last checkpoint, if any, and answer interrupts with `approver`."""
    directory = context.run_directory
    assert directory
    with open_checkpointer(directory) as checkpointer:
        graph = _graph.copy({"checkpointer": checkpointer})
        graph_input: Any = None if "request" in graph.get_state(THREAD_CONFIG).values else request
        while True:
            output = graph.invoke(graph_input, THREAD_CONFIG, context=context, durability="sync")
            if "__interrupt__" not in output:
                break
            [interrupt] = output["__interrupt__"]
            decision = request_decision(Proposal(**interrupt.value), approver)
            graph_input = Command(resume={interrupt.id: decision})
        # A format-1 request.json may name the source files. The state names their copies.
        state_request = Request.model_validate(graph.get_state(THREAD_CONFIG).values["request"])
        if state_request.map_paths(directory.joinpath) != request:
            save_request(directory, state_request, output["result"].settings)
    delete_checkpoints(directory)
    return output["result"]
