"""Builds the application, and serves it on loopback."""

import mimetypes
import socket
from pathlib import Path

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from redraft.errors import InputError, RedraftError, format_validation_error
from redraft.graph.policy import AccessPolicy
from redraft.interfaces.web import api_routes, file_routes
from redraft.interfaces.web.jobs import JobRegistry
from redraft.interfaces.web.security import LOOPBACK_HOSTS, SameOriginMiddleware
from redraft.interfaces.web.workspace import Workspace

STATIC_DIRECTORY = Path(__file__).with_name("static")
MAX_JSON_BYTES = 4 * 2**20

# The Windows registry may map it to text/plain, which browsers refuse for a module.
mimetypes.add_type("text/javascript", ".js")


def create_app(policy: AccessPolicy) -> Starlette:
    read_endpoints = {
        "configuration": api_routes.get_configuration,
        "history": api_routes.get_history,
        "runs": api_routes.list_runs,
        "batches": api_routes.list_batches,
        "batch": api_routes.get_batch,
        "jobs": api_routes.list_jobs,
        "jobs/{job_id}": api_routes.stream_job,
        "preview": file_routes.send_preview,
        "image": file_routes.send_image,
        "report": file_routes.send_report,
        "archive": file_routes.send_archive,
    }
    write_endpoints = {
        "runs": api_routes.start_run,
        "resume": api_routes.start_resume,
        "detections": api_routes.start_detection,
        "follow-ups": api_routes.start_follow_up,
        "rankings": api_routes.start_ranking,
        "marks": api_routes.update_marks,
        "jobs/{job_id}/answer": api_routes.answer_proposal,
        "jobs/{job_id}/cancel": api_routes.cancel_job,
    }
    upload_limit = api_routes.MAX_UPLOAD_BYTES
    routes = [
        *(Route(f"/api/{path}", endpoint) for path, endpoint in read_endpoints.items()),
        *(
            Route(f"/api/{path}", endpoint, methods=["POST"], max_body_size=MAX_JSON_BYTES)
            for path, endpoint in write_endpoints.items()
        ),
        Route(
            "/api/uploads", file_routes.receive_upload, methods=["POST"], max_body_size=upload_limit
        ),
        Mount("/theme", StaticFiles(packages=[("redraft.runs", "templates/theme")])),
        Mount("/", StaticFiles(directory=STATIC_DIRECTORY, html=True)),
    ]
    app = Starlette(
        routes=routes,
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=LOOPBACK_HOSTS),
            Middleware(SameOriginMiddleware),
        ],
        exception_handlers=dict.fromkeys(
            [RedraftError, ValidationError, HTTPException, OSError], _create_error_response
        ),
    )
    app.state.workspace, app.state.jobs = Workspace.from_policy(policy), JobRegistry()
    return app


def _create_error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return api_routes.create_response({"error": error.detail}, error.status_code)
    if isinstance(error, ValidationError):
        error = format_validation_error(error, "request")
    message = file_routes.get_workspace(request).shorten_upload_paths(str(error))
    return api_routes.create_response({"error": message}, 400)


def open_listener(port: int) -> socket.socket:
    """Listen on loopback. With `port` 0, the system selects a free one."""
    try:
        return socket.create_server((LOOPBACK_HOSTS[0], port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None


def create_server(app: Starlette) -> uvicorn.Server:
    """Create the server, which `app` watches so that its event streams end at shutdown."""
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5)
    app.state.server = uvicorn.Server(config)
    return app.state.server
