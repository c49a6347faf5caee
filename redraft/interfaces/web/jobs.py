"""Runs slow requests in threads, with progress, approval and cancellation."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue
from secrets import token_hex
from threading import Event, Thread
from typing import Any

from redraft.errors import InputError, RedraftError, StoppedError
from redraft.interfaces.approval import InteractiveApprover
from redraft.nodes.proposal import Proposal
from redraft.tools.meter import ProgressEvent, observe_progress, watch_cancellation

MAX_ACTIVE_JOBS = 8
MAX_RETAINED_JOBS = 100
MAX_MESSAGES = 50


@dataclass
class Job:
    """`state` is what the page receives. It is replaced, never mutated, so it needs no lock."""

    state: dict[str, Any]
    cancellation: Event = field(default_factory=Event)
    answers: SimpleQueue[Any] = field(default_factory=SimpleQueue)

    @property
    def is_active(self) -> bool:
        return self.state["status"] == "running"

    @property
    def approver(self) -> InteractiveApprover:
        return InteractiveApprover(self._wait_for_answer)

    def update_state(self, **changes: Any) -> None:
        self.state = self.state | changes

    def submit_answer(self, proposal_number: int, answer: Any) -> None:
        """Answer the pending proposal. A repeated request must not approve the next one."""
        if not self.state["proposal"] or proposal_number != self.state["proposal_number"]:
            raise InputError("This proposal has already been answered.")
        self.update_state(proposal=None)
        self.answers.put(answer)

    def cancel(self) -> None:
        self.cancellation.set()
        self.answers.put("stop")

    def execute(self, function: Callable[[Job], Any]) -> None:
        try:
            with watch_cancellation(self.cancellation), observe_progress(self._record_event):
                self.update_state(result=function(self), status="done", proposal=None)
        except StoppedError:
            self.update_state(status="cancelled", proposal=None)
        except (RedraftError, OSError) as error:
            self.update_state(status="failed", error=str(error))
        except Exception as error:
            logging.getLogger(__name__).exception("A job of the web page failed.")
            message = f"Unexpected {type(error).__name__}. The server's terminal has the traceback."
            self.update_state(status="failed", error=message)

    def _record_event(self, event: ProgressEvent) -> None:
        messages = [*self.state["messages"], event.message][-MAX_MESSAGES:]
        self.update_state(messages=messages, is_downloading=event.kind == "download")

    def _wait_for_answer(self, proposal: Proposal) -> Any:
        if self.cancellation.is_set():
            return "stop"
        number = self.state["proposal_number"] + 1
        self.update_state(proposal=proposal.model_dump(mode="json"), proposal_number=number)
        return self.answers.get()


class JobRegistry:
    """Its methods run in the event loop's thread."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}

    def list_active_jobs(self) -> list[Job]:
        return [job for job in list(self.jobs.values()) if job.is_active]

    def start_job(self, function: Callable[[Job], Any], **description: Any) -> Job:
        """Run `function` in a daemon thread, since a model download cannot be interrupted."""
        if len(self.list_active_jobs()) >= MAX_ACTIVE_JOBS:
            raise InputError(
                f"{MAX_ACTIVE_JOBS} jobs are already running. Wait, or cancel one under Runs."
            )
        finished_ids = [job_id for job_id, job in self.jobs.items() if not job.is_active]
        for job_id in finished_ids[:-MAX_RETAINED_JOBS]:
            del self.jobs[job_id]
        state: dict[str, Any] = {
            "id": token_hex(8),
            "status": "running",
            "messages": [],
            "proposal": None,
        }
        job = Job(state | {"proposal_number": 0} | description)
        self.jobs[job.state["id"]] = job
        Thread(target=job.execute, args=[function], daemon=True).start()
        return job
