"""Formats the outcome of an agent's call."""

from base64 import b64encode

from redraft.errors import RecoverableError, shorten_message
from redraft.imaging.thumbnails import encode_thumbnail
from redraft.runs.result import Result
from redraft.runs.summary import list_applied_operations
from redraft.scene.layout import SceneObject
from redraft.scene.operations import Operation

PREVIEW_SIDE = 1024
MAX_SUMMARY_LINES = 8
MAX_LINE_LENGTH = 300
_ROUTINE_STOP_REASONS = ("checked", "layout_unchanged")


def get_result_objects(result: Result) -> list[SceneObject]:
    layout = result.candidates[result.chosen].layout
    return layout.likely if layout else []


def format_object(scene_object: SceneObject) -> str:
    return f"found: {scene_object.label} at {scene_object.box}"


def format_line(line: str) -> str:
    return " ".join(line.split())[:MAX_LINE_LENGTH]


def format_summary(result: Result) -> str:
    """Format the status, violations, changes, notes, detected objects and image path."""
    repairs = ", ".join(candidate.action for candidate in result.repairs) or "none"
    lines = [
        f"{finding.status}: {finding.requirement}. {finding.evidence}"
        for finding in result.findings
        if finding.status != "met"
    ]
    lines += [f"changed: {_format_change(each)}" for each in list_applied_operations(result)]
    lines += [f"note: {note}" for note in result.notes]
    if not result.findings:
        lines.append("Nothing could be checked.")
    if result.status != "met" or result.task == "check":
        lines += map(format_object, get_result_objects(result))
    summary_lines = [format_line(line) for line in lines[:MAX_SUMMARY_LINES]]
    if len(lines) > MAX_SUMMARY_LINES:
        summary_lines.append(f"({len(lines) - MAX_SUMMARY_LINES} more in {result.report})")
    stop = "" if result.stop_reason in _ROUTINE_STOP_REASONS else f"; stopped: {result.stop_reason}"
    status = f"status: {result.status} (repairs: {repairs}{stop})"
    return "\n".join([status, *summary_lines, f"image: {result.image}"])


def _format_change(operation: Operation) -> str:
    has_box = operation.is_box_changed or not (operation.before and operation.after)
    return str(operation) if has_box else f"{operation} at {operation.scene_object.box}"


def format_error(error: Exception) -> str:
    """Return the message of `error`, without the resume command that an agent cannot run."""
    return shorten_message(error.cause if isinstance(error, RecoverableError) else str(error))


def encode_preview(result: Result) -> str:
    """Return the selected image as a base64 JPEG of at most PREVIEW_SIDE pixels per side."""
    path = result.run_dir / result.candidates[result.chosen].image
    return b64encode(encode_thumbnail(path, PREVIEW_SIDE)).decode()
