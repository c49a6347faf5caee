"""The functions that jobs execute. Each passes a request through the policy to a shared module."""

from functools import cache
from pathlib import Path
from typing import Any

from PIL.Image import Image

from redraft.errors import InputError, StoppedError
from redraft.files import expand_home
from redraft.imaging.io import load_image
from redraft.interfaces.batch.readers import find_images
from redraft.interfaces.direct_edits import draw_stroke_mask, list_objects
from redraft.interfaces.gallery import write_preview
from redraft.interfaces.ranking import run_ranking
from redraft.interfaces.ranking_checks import RankingInput
from redraft.interfaces.runner import resume, start_run
from redraft.interfaces.web.jobs import Job
from redraft.interfaces.web.requests import FollowUpRequest, RankingRequest, RunRequest
from redraft.interfaces.web.views import get_candidate_index, is_declined
from redraft.interfaces.web.workspace import RANKINGS, Workspace
from redraft.nodes.proposal import Decision, Proposal
from redraft.runs.directories import create_run_directory
from redraft.runs.request import validate_prompt
from redraft.runs.result import Result
from redraft.scene.box import Box
from redraft.scene.layout import Layout
from redraft.tools.intent import CLARIFICATION, classify_message
from redraft.tools.meter import UsageTracker, intercept_payments, track_usage
from redraft.tools.questions import answer_question
from redraft.tools.registry import create_backends


def execute_run(workspace: Workspace, request: RunRequest, job: Job) -> dict[str, Any]:
    settings = workspace.resolve_settings(request.settings)
    image = workspace.resolve_readable_path(request.image) if request.image else None
    target: Box | Image | None = request.target
    if image and request.strokes:
        target = draw_stroke_mask(request.strokes, load_image(image).rgb.size)

    def record_run(directory: Path) -> None:
        workspace.save_request(directory, request.replace_fields(image=image and str(image)))
        job.update_state(run_directory=str(directory))

    result = start_run(
        request.task,
        request.prompt or None,
        settings,
        image,
        target,
        request.layout,
        approver=job.approver,
        resolve_path=workspace.resolve_readable_path,
        on_start=record_run,
    )
    return _summarize_run(result)


def resume_run(workspace: Workspace, path: str, job: Job) -> dict[str, Any]:
    """Resume a run that the page started, with the owner's present models and limits."""
    directory = workspace.resolve_readable_directory(path)
    if (request := workspace.load_request(directory)) is None:
        raise InputError(f"The page did not start {path}. Use `redraft resume`.")
    settings = workspace.resolve_settings(request.settings)
    job.update_state(run_directory=str(directory))
    approve = job.approver if settings.approve else False
    overrides: dict[str, Any] = settings.explicit_values | {"approve": approve}
    return _summarize_run(resume(directory, **overrides))


def execute_detection(workspace: Workspace, path: str, job: Job) -> list[dict[str, Any]]:
    image = workspace.resolve_readable_path(path)
    objects = list_objects(image, workspace.settings, _find_layout(workspace, image))
    return [each.model_dump(include={"noun", "box"}) for each in objects]


def execute_follow_up(workspace: Workspace, request: FollowUpRequest, job: Job) -> dict[str, Any]:
    """Classify a typed message, and answer it if it needs no run."""
    settings = workspace.resolve_settings({"approve": request.approve})
    image, text = workspace.resolve_readable_path(request.image), validate_prompt(request.text)
    backends = create_backends(settings, is_user_image=True)

    @cache
    def require_approval() -> None:
        proposal = Proposal(kind="pay", summary="Make a paid call for this message.", answers="")
        if settings.approve and Decision.model_validate(job.approver(proposal)).action == "stop":
            raise StoppedError("The paid call was not approved.")

    tracker = UsageTracker(settings.max_paid_calls, settings.deadline)
    with track_usage(tracker), intercept_payments(require_approval):
        intent = classify_message(text, backends)
        reply = CLARIFICATION if intent.kind == "unclear" else None
        if intent.kind == "question":
            pixels, layout = load_image(image).opaque_rgb, _find_layout(workspace, image)
            reply = answer_question(pixels, intent.text, backends, layout).text
    return {"kind": intent.kind, "text": intent.text, "reply": reply}


def execute_ranking(workspace: Workspace, request: RankingRequest, job: Job) -> None:
    prompt = validate_prompt(request.prompt, allow_empty=True) or None
    inputs = [
        RankingInput(path, workspace.resolve_readable_path)
        for name in request.images
        for path in _expand_images(workspace, name)
    ]
    directory = create_run_directory(workspace.get_directory(RANKINGS), prompt or "")
    job.update_state(path=str(directory), image_count=len(inputs))
    run_ranking(inputs, prompt, workspace.settings, directory, job.approver)


def _find_layout(workspace: Workspace, image: Path) -> Layout | None:
    result = workspace.find_result(image)
    return result.candidates[get_candidate_index(result, image)].layout if result else None


def _expand_images(workspace: Workspace, name: str) -> list[Path]:
    if workspace.is_readable_directory(path := expand_home(name)):
        return sorted(find_images(path.resolve(), workspace.out, lambda message: None))
    return [workspace.resolve_readable_path(name)]


def _summarize_run(result: Result) -> dict[str, Any]:
    write_preview(result)
    return {
        "image": str(result.image),
        "is_declined": is_declined(result),
        "stop_reason": result.stop_reason,
        "reasons": result.notes or [finding.evidence for finding in result.findings],
    }
