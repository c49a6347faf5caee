"""Describes a Result in a sentence or two."""

from collections.abc import Iterable

from redraft.runs.result import Result
from redraft.scene.free_form import is_free_form
from redraft.scene.operations import Operation

MAX_LISTED_ITEMS = 3


def list_applied_operations(result: Result) -> list[Operation]:
    """Return the operations of the edits that led to the chosen candidate, in order."""
    candidate, operations = result.candidates[result.chosen], list[Operation]()
    while candidate.source is not None:
        operations = candidate.operations + operations
        candidate = result.candidates[candidate.source]
    return operations


def describe_result(result: Result) -> str:
    """State what changed, and which requirements are unmet or unverified."""
    operations = list_applied_operations(result)
    if result.task == "generate":
        sentences = ["Generated an image" + (" that matches." if result.status == "met" else ".")]
    elif operations:
        text = join_items(map(_describe_operation, operations))
        sentences = [f"{text[0].upper()}{text[1:]}."]
    elif result.status == "met":
        return "The image already matches, so nothing was changed."
    elif result.task == "edit":
        reasons = result.notes[-1:] or ["No edit passed verification."]
        return " ".join(["The image is unchanged.", *reasons])
    else:
        sentences = ["The image is unchanged."]
    for status, label in [("unmet", "Still unmet"), ("uncertain", "Not verified")]:
        if requirements := [f.requirement for f in result.findings if f.status == status]:
            sentences.append(f"{label}: {join_items(requirements)}.")
    if result.halt:
        sentences.append(result.halt.message)
    return " ".join(sentences)


def join_items(items: Iterable[str]) -> str:
    """Join the first MAX_LISTED_ITEMS distinct `items`, and count the rest."""
    distinct_items = list(dict.fromkeys(items))
    omitted_count = len(distinct_items) - MAX_LISTED_ITEMS
    suffix = f"; and {omitted_count} more" if omitted_count > 0 else ""
    return "; ".join(distinct_items[:MAX_LISTED_ITEMS]) + suffix


def _describe_operation(operation: Operation) -> str:
    before, after = operation.before, operation.scene_object
    if is_free_form(operation):
        return f'applied "{after.repaint}"'
    if before is None:
        return f"added {after.label}"
    match operation.kind:
        case "delete":
            return f"removed {before.label}"
        case "replace" | "repaint":
            return f"replaced {before.label} with {after.repaint or after.phrase}"
        case "change":
            shade = ["lighter" if after.lightness_shift > 0 else "darker"]
            attributes = operation.added_attributes + (shade if after.lightness_shift else [])
            return f"made {before.label} {' and '.join(attributes)}"
    if after.flip:
        return f"flipped {before.label}"
    is_resized = abs(after.box.area / before.box.area - 1) > 0.1
    return f"{'resized' if is_resized else 'moved'} {before.label}"
