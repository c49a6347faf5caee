"""Converts runs and batches to the JSON that the page displays."""

from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from redraft.errors import InputError
from redraft.imaging.embedded_prompts import read_image_prompt
from redraft.imaging.io import load_image
from redraft.interfaces.batch.results import RESULTS_FILE
from redraft.interfaces.culling import list_items
from redraft.interfaces.gallery import PREVIEW_FILE
from redraft.interfaces.web.workspace import Workspace
from redraft.runs.result import Candidate, Result
from redraft.runs.storage import RUN_FILE, open_run
from redraft.scene.checks import MIN_DISPLAY_SCORE

RUNS_PER_PAGE = 60
BATCH_PATTERNS = (RESULTS_FILE, f"*/{RESULTS_FILE}", f"*/*/{RESULTS_FILE}")

Json = dict[str, Any]


def get_candidate_index(result: Result, image: Path) -> int:
    names = [candidate.image for candidate in result.candidates]
    return names.index(image.name) if image.name in names else result.chosen


def is_declined(result: Result) -> bool:
    """Return whether `result` is an edit that left its input unchanged."""
    return result.task == "edit" and result.changed is None and result.status != "met"


def describe_history(workspace: Workspace, name: str) -> list[Json]:
    """Describe the image `name`, preceded by the images that it was derived from."""
    steps = [describe_step(workspace, name)]
    with suppress(InputError):  # The history starts after a deleted or unreadable image.
        while (request := steps[0]["request"]) and request["image"]:
            steps.insert(0, describe_step(workspace, request["image"]))
    return steps


def describe_step(workspace: Workspace, name: str) -> Json:
    image = workspace.resolve_readable_path(name)
    step: Json = {"image": str(image), "name": image.name, "thumbnail": str(image), "request": None}
    if (result := workspace.find_result(image)) is None:
        step |= {"size": read_image_size(image), "prompt": "", "run": None}
        with suppress(InputError):  # Most photos have no prompt.
            step["prompt"] = read_image_prompt(image, workspace.resolve_readable_path).prompt
        return step
    index, request = get_candidate_index(result, image), workspace.load_request(result.run_dir)
    layout = result.candidates[index].layout
    return step | {
        "size": (layout.width, layout.height) if layout else read_image_size(image),
        "prompt": "" if result.task == "edit" else result.prompt,
        "thumbnail": _get_thumbnail(result.image if index == result.chosen else image),
        "request": request and request.model_dump(mode="json"),
        "run": {
            **_summarize_run(result),
            "seed": str(result.settings.get("seed", 0)),  # A double cannot hold every seed.
            "notes": result.notes,
            "unchecked": result.spec.unchecked,
            "chosen": result.chosen,
            "index": index,
            "candidates": [_describe_candidate(result, each) for each in result.candidates],
        },
    }


def read_image_size(path: Path) -> tuple[int, int]:
    return _read_cached_size(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=256)
def _read_cached_size(path: Path, mtime_ns: int) -> tuple[int, int]:
    return load_image(path).rgb.size


def _describe_candidate(result: Result, candidate: Candidate) -> Json:
    return {
        "image": str(result.run_dir / candidate.image),
        "changed": candidate.changed and str(result.run_dir / candidate.changed),
        "action": candidate.action,
        "status": candidate.status,
        "score": candidate.score,
        "objects": [
            each.model_dump(include={"noun", "box"})
            for each in (candidate.layout.likely if candidate.layout else [])
        ],
        "findings": [
            finding.model_dump(include={"requirement", "status", "evidence"})
            | {
                "boxes": [
                    e.box.model_dump() for e in finding.things if e.score >= MIN_DISPLAY_SCORE
                ]
            }
            for finding in candidate.findings
        ],
    }


def _summarize_run(result: Result) -> Json:
    operations = [operation for each in result.rounds[:1] for operation in each.operations]
    moves = "; ".join(f"{each.kind} the {each.scene_object.noun}" for each in operations)
    return {
        "title": result.prompt or moves or "move an object",
        "task": result.task,
        "status": result.status,
        "score": result.score,
        "is_declined": is_declined(result),
    }


def _get_thumbnail(image: Path) -> str:
    """Return a run's small preview if it has one, since its final `image` may be slow to decode."""
    preview = image.with_name(PREVIEW_FILE)
    return str(preview if preview.exists() else image)


def list_runs(workspace: Workspace, offset: int, active_directories: Collection[str]) -> Json:
    """Describe one page of the readable runs in `out`, newest first."""
    directories = [
        path
        for path in workspace.out.iterdir()
        if str(path) not in active_directories and workspace.is_readable_directory(path)
        if (path / RUN_FILE).exists() or workspace.is_page_run(path)
    ]
    times = {path: path.stat().st_mtime for path in directories}
    end, runs = offset + RUNS_PER_PAGE, []
    for path in sorted(times, key=times.__getitem__, reverse=True)[offset:end]:
        entry = {"path": str(path), "time": times[path]}
        if not (path / RUN_FILE).exists() and (request := workspace.load_request(path)):
            runs.append(entry | {"title": request.prompt, "task": request.task})
            continue
        with suppress(InputError):
            result = open_run(path)
            files = {"image": str(result.image), "thumbnail": _get_thumbnail(result.image)}
            runs.append(entry | _summarize_run(result) | files)
    return {"runs": runs, "next_offset": end if end < len(times) else None}


def list_batches(workspace: Workspace) -> list[Json]:
    """List the batches and rankings in the allowed directories, newest first."""
    times = {
        path.parent: path.stat().st_mtime
        for directory in workspace.allowed_directories
        for pattern in BATCH_PATTERNS
        for path in directory.glob(pattern)
        if workspace.is_readable_directory(path.parent)
    }
    return [
        {"path": str(path), "name": path.name, "time": times[path]}
        for path in sorted(times, key=times.__getitem__, reverse=True)
    ]


def describe_batch(workspace: Workspace, directory: Path) -> Json:
    """Describe the items in `directory`. `items` is None if it is not a batch or a ranking."""
    batch = {"path": str(directory), "name": directory.name, "items": None}
    if not (directory / RESULTS_FILE).exists():
        return batch
    workspace.resolve_readable_path(directory / RESULTS_FILE)
    marks = workspace.load_marks(directory)
    items = [
        item.row.model_dump(include={"status", "score", "prompt", "faults"})
        | {
            "key": item.key,
            "name": item.name,
            "mark": marks.get(item.key),
            "error": item.row.error and workspace.shorten_upload_paths(item.row.error),
            "image": item.image and str(item.image),
            "thumbnail": item.image and _get_thumbnail(item.image),
        }
        for item in list_items(directory)
    ]
    prompts = {item["prompt"] for item in items if item["prompt"]}
    return batch | {"items": items, "prompt": prompts.pop() if len(prompts) == 1 else None}
