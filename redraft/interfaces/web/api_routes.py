"""The JSON endpoints, and the event stream of a job."""

import asyncio
import json
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from redraft.interfaces.web import tasks, views
from redraft.interfaces.web.file_routes import get_workspace, resolve_directory
from redraft.interfaces.web.jobs import Job, JobRegistry
from redraft.interfaces.web.requests import (
    AnswerRequest,
    FollowUpRequest,
    MarkRequest,
    PathRequest,
    RankingRequest,
    RunRequest,
)
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.registry import create_backends

MAX_UPLOAD_BYTES = 200 * 2**20
POLL_SECONDS = 0.05


def create_response(content: Any, status_code: int = 200) -> Response:
    """Encode JSON as ASCII: a file name may have lone surrogates, which UTF-8 cannot encode."""
    return Response(json.dumps(content), status_code, media_type="application/json")


def _get_registry(request: Request) -> JobRegistry:
    return request.app.state.jobs


def _get_job(request: Request) -> Job:
    if job := _get_registry(request).jobs.get(request.path_params["job_id"]):
        return job
    raise HTTPException(404, "The server has no such job. It may have been restarted.")


def get_configuration(request: Request) -> Response:
    settings = get_workspace(request).settings
    return create_response(
        settings.model_dump(include={"rounds", "candidate_count", "size", "approve"})
        | {
            "seed": str(settings.seed) if "seed" in settings.model_fields_set else "",
            "hosted_roles": create_backends(settings).list_remote_roles(),
            "colors": BASIC_COLOR_RGB,
            "max_upload_bytes": MAX_UPLOAD_BYTES,
        }
    )


def get_history(request: Request) -> Response:
    name = request.query_params.get("path", "")
    return create_response(views.describe_history(get_workspace(request), name))


def list_runs(request: Request) -> Response:
    offset = request.query_params.get("offset", "0")
    jobs = _get_registry(request).list_active_jobs()
    active_directories = {job.state.get("run_directory", "") for job in jobs}
    start = int(offset) if offset.isdecimal() else 0
    return create_response(views.list_runs(get_workspace(request), start, active_directories))


def list_batches(request: Request) -> Response:
    return create_response(views.list_batches(get_workspace(request)))


def get_batch(request: Request) -> Response:
    return create_response(views.describe_batch(get_workspace(request), resolve_directory(request)))


async def update_marks(request: Request) -> Response:
    body, workspace = MarkRequest.model_validate_json(await request.body()), get_workspace(request)
    directory = workspace.resolve_readable_directory(body.path)
    await run_in_threadpool(workspace.update_marks, directory, body.marks)
    return create_response({})


async def start_run(request: Request) -> Response:
    body = RunRequest.model_validate_json(await request.body())
    function = partial(tasks.execute_run, get_workspace(request), body)
    return _start_job(request, function, kind="run", title=body.prompt, image=body.image)


async def start_resume(request: Request) -> Response:
    body = PathRequest.model_validate_json(await request.body())
    function = partial(tasks.resume_run, get_workspace(request), body.path)
    return _start_job(request, function, kind="run", title="Resumed run")


async def start_detection(request: Request) -> Response:
    body = PathRequest.model_validate_json(await request.body())
    function = partial(tasks.execute_detection, get_workspace(request), body.path)
    return _start_job(request, function, kind="detection")


async def start_follow_up(request: Request) -> Response:
    body = FollowUpRequest.model_validate_json(await request.body())
    function = partial(tasks.execute_follow_up, get_workspace(request), body)
    return _start_job(request, function, kind="follow-up")


async def start_ranking(request: Request) -> Response:
    body = RankingRequest.model_validate_json(await request.body())
    function = partial(tasks.execute_ranking, get_workspace(request), body)
    return _start_job(request, function, kind="ranking", title=body.prompt)


def _start_job(request: Request, function: partial[Any], **description: Any) -> Response:
    return create_response(_get_registry(request).start_job(function, **description).state)


async def list_jobs(request: Request) -> Response:
    return create_response([job.state for job in _get_registry(request).list_active_jobs()])


async def stream_job(request: Request) -> Response:
    """Send the whole state after each change, so that a reconnecting page misses nothing."""
    job, workspace = _get_job(request), get_workspace(request)

    async def generate_events() -> AsyncIterator[str]:
        state = None
        yield "retry: 1000\n\n"
        while state is None or state["status"] == "running":
            while job.state is state:
                if request.app.state.server.should_exit:
                    return
                await asyncio.sleep(POLL_SECONDS)
            state = job.state
            error = workspace.shorten_upload_paths(state.get("error", ""))
            yield f"data: {json.dumps(state | {'error': error})}\n\n"

    return StreamingResponse(generate_events(), media_type="text/event-stream")


async def answer_proposal(request: Request) -> Response:
    body = AnswerRequest.model_validate_json(await request.body())
    _get_job(request).submit_answer(body.proposal_number, body.decision)
    return create_response({})


async def cancel_job(request: Request) -> Response:
    _get_job(request).cancel()
    return create_response({})
