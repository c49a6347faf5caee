"""Executes a call to the LangChain tool or the MCP server under the access policy."""

import asyncio
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from redraft.errors import BudgetError, InputError, StoppedError
from redraft.graph.policy import AccessPolicy
from redraft.imaging.io import load_image
from redraft.interfaces.agents.arguments import MAX_RANKED_IMAGES, ToolCall
from redraft.interfaces.agents.responses import format_line, format_object, format_summary
from redraft.interfaces.approval import Approver, request_decision
from redraft.interfaces.runner import start_run
from redraft.nodes.approval import ANSWER_HINT
from redraft.nodes.proposal import Decision, Proposal
from redraft.nodes.run_context import RunContext
from redraft.runs.image_sources import get_result_prompt, open_image_path, resolve_image_source
from redraft.runs.request import validate_prompt
from redraft.runs.result import Result, Task
from redraft.scene.grammar import parse_prompt
from redraft.settings import Settings, override_settings
from redraft.tools.editing.target_parsing import is_mask_path
from redraft.tools.memory import translate_memory_errors
from redraft.tools.meter import (
    ProgressCallback,
    intercept_payments,
    track_usage,
    watch_cancellation,
)
from redraft.tools.questions import answer_question, detect_objects
from redraft.tools.registry import create_backends

MAX_LISTED_OBJECTS = 100


class ToolOutcome(NamedTuple):
    text: str
    artifact: Any  # A Result, a ranking's Results, or the detected SceneObjects.


@dataclass
class ToolExecutor:
    policy: AccessPolicy
    progress: ProgressCallback | None
    approver: Approver | None = None

    def execute_call(self, call: ToolCall) -> ToolOutcome:
        overrides = call.model_dump(include={"rounds", "seed", "deadline"})
        settings = override_settings(self.policy.settings, overrides)
        self.policy.check_settings(settings)
        (task, prompt), images = call.resolve_task(), call.list_images()
        max_count = MAX_RANKED_IMAGES if task == "rank" else 1
        if task != "generate" and not 1 <= len(images) <= max_count:
            expected = f"1 to {max_count} `images`" if task == "rank" else "one `image`"
            raise InputError(f"task={task} takes {expected}, not {len(images)}.")
        if task == "rank":
            return self._rank_images(images, prompt, settings)
        if task in ("list_objects", "ask"):
            return self._inspect_image(images[0], prompt, settings, is_question=task == "ask")
        result = self._run_task(task, prompt, settings, next(iter(images), None), call.target)
        return ToolOutcome(format_summary(result), result)

    async def execute_call_async(self, call: ToolCall) -> ToolOutcome:
        """Run `call` in a thread. Cancellation returns immediately.

        The cancelled run stops before its next forward pass, and keeps its files.
        """
        event = Event()

        def execute_with_cancellation() -> ToolOutcome:
            with watch_cancellation(event):
                return self.execute_call(call)

        try:
            return await asyncio.to_thread(execute_with_cancellation)
        finally:
            event.set()

    def _resolve_image(self, image: Any) -> Path | bytes:
        source = resolve_image_source(image)
        return self.policy.resolve_readable_path(source) if isinstance(source, Path) else source

    def _run_task(
        self, task: Task, prompt: str | None, settings: Settings, image: Any, target: str | None
    ) -> Result:
        resolve_path = self.policy.resolve_readable_path
        return start_run(
            task,
            prompt or get_result_prompt(image, task),
            settings,
            None if image is None else self._resolve_image(image),
            resolve_path(target) if target and is_mask_path(target) else target,
            progress=self.progress,
            approver=self.approver,
            is_caller=True,
            resolve_path=resolve_path,
        )

    def _rank_images(
        self, images: list[Any], prompt: str | None, settings: Settings
    ) -> ToolOutcome:
        """Check each image. All checks share the call's `max_paid_calls` and `deadline`."""
        results: list[Result] = []
        failures: dict[int, Exception] = {}
        start_time = time.monotonic()
        for index, image in enumerate(images):
            paid_calls = sum(result.cost.paid_calls for result in results)
            limits: dict[str, float] = {"max_paid_calls": settings.max_paid_calls - paid_calls}
            if settings.deadline:
                limits["deadline"] = settings.deadline - (time.monotonic() - start_time)
            if limits.get("deadline", 1) <= 0:
                failures[index] = BudgetError("The deadline passed. Rank fewer `images` in a call.")
                continue
            try:
                result = self._run_task(
                    "check", prompt, settings.model_copy(update=limits), image, None
                )
            except InputError as error:
                failures[index] = error
            else:
                source = self._resolve_image(image)
                path = source if isinstance(source, Path) else None
                results.append(result.replace_fields(input_index=index, source=path))
        if not results:
            raise next(iter(failures.values()))
        results.sort(key=lambda result: -result.score)
        lines = [
            f"{rank}. images[{result.input_index}] {result.source or result.image}: "
            + format_line(
                "; not met: ".join([f"{result.status}, score {result.score:.2f}", *result.faults])
            )
            for rank, result in enumerate(results, start=1)
        ]
        lines += [format_line(f"not ranked: images[{i}]: {error}") for i, error in failures.items()]
        return ToolOutcome("\n".join(lines), results)

    def _inspect_image(
        self, image: Any, prompt: str | None, settings: Settings, is_question: bool
    ) -> ToolOutcome:
        """Answer the question `prompt`, or list the objects, including those that it names."""
        prompt = validate_prompt(prompt or "", allow_empty=not is_question)
        with open_image_path(self._resolve_image(image)) as path:
            pixels = load_image(path).opaque_rgb
        backends = create_backends(settings, is_user_image=True)
        tracker = RunContext(settings, on_progress=self.progress).create_usage_tracker()
        approval = intercept_payments(self._approve_payment) if settings.approve else nullcontext()
        with track_usage(tracker), translate_memory_errors(), approval:
            if is_question:
                text, layout = answer_question(pixels, prompt, backends)
                return ToolOutcome(text, layout.likely if layout else [])
            nouns = [requirement.noun for requirement in parse_prompt(prompt).objects]
            objects = detect_objects(pixels, backends, nouns).things[:MAX_LISTED_OBJECTS]
        lines = [*map(format_object, objects)] or ["Found no objects. Name the nouns to detect."]
        return ToolOutcome("\n".join([f"size: {pixels.width} x {pixels.height}", *lines]), objects)

    def _approve_payment(self) -> None:
        summary = "Make a paid call to inspect the image."
        proposal = Proposal(kind="pay", summary=summary, answers=ANSWER_HINT)
        if Decision.model_validate(request_decision(proposal, self.approver)).action == "stop":
            raise StoppedError("The call was stopped at a pause for approval.")
