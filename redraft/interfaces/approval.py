"""Answers approval interrupts, with a callback or at the terminal."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from redraft.errors import InputError
from redraft.nodes.proposal import Decision, Proposal

Approver = Callable[[Proposal], Decision | dict[str, Any] | str | bool]

ANSWER_HINTS = {
    "pay": "y to accept, n to stop",
    "draw": "y to accept, n to stop, or: prompt NEW PROMPT",
    "edit": "y to accept, n to stop, or changes such as: 2 10,40,90,120; 3 delete",
}


@dataclass(frozen=True)
class InteractiveApprover:
    """An approver that asks a person, who can correct an answer after `Proposal.problem`."""

    request_answer: Approver

    def __call__(self, proposal: Proposal) -> Decision | dict[str, Any] | str | bool:
        return self.request_answer(proposal)


def split_approver(settings: dict[str, Any]) -> tuple[Approver | None, dict[str, Any]]:
    """Return the callback in `approve`, if any, and `settings` with True in its place."""
    if callable(approver := settings.get("approve")):
        return approver, settings | {"approve": True}
    return None, settings


def request_decision(proposal: Proposal, approver: Approver | None) -> Any:
    """Return the answer as JSON. Only a person retries: a callback would repeat its error."""
    if approver is None:
        return prompt_for_decision(proposal)
    if proposal.problem and not isinstance(approver, InteractiveApprover):
        raise InputError(f"The answer from `approve` cannot be used. {proposal.problem}")
    return to_jsonable_python(approver(proposal))


def prompt_for_decision(proposal: Proposal) -> dict[str, Any] | str:
    from redraft.interfaces.console import print_message

    lines = [proposal.problem] if proposal.problem else _format_proposal(proposal)
    print_message("\n".join([*lines, f"({ANSWER_HINTS[proposal.kind]})"]), stderr=True)
    print("> ", end="", file=sys.stderr, flush=True)
    answer = input().strip()
    if answer.lower().startswith("prompt "):
        return {"prompt": answer.partition(" ")[2]}
    matches = [re.fullmatch(r"\s*#?(\d+)[\s:=]+(.+?)\s*", part) for part in answer.split(";")]
    if not all(matches):
        return answer
    boxes = {match[1]: match[2] for match in matches if match}
    return {
        "boxes": {
            object_id: None if box == "delete" else box.replace(",", " ").split()
            for object_id, box in boxes.items()
        }
    }


def _format_proposal(proposal: Proposal) -> list[str]:
    lines = [proposal.summary]
    if proposal.prompt:
        lines.append(f"  Prompt: {proposal.prompt}")
    for object_id, box in proposal.boxes.items():
        box_text = ",".join(f"{edge:.0f}" for edge in box) if box else "deleted"
        lines.append(f"  {proposal.labels[object_id]}: {box_text}")
    if proposal.preview:
        lines.append(f"  Preview: {proposal.preview}")
    return lines
