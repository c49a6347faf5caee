"""The endpoints that receive or send files. Every path passes through the access policy."""

from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from threading import Semaphore

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    Response,
    StreamingResponse,
)

from redraft.errors import InputError
from redraft.imaging.io import SUFFIXES
from redraft.imaging.thumbnails import encode_thumbnail
from redraft.interfaces.culling import list_items, write_archive
from redraft.interfaces.gallery import PREVIEW_SIDE
from redraft.interfaces.web.views import read_image_size
from redraft.interfaces.web.workspace import Workspace
from redraft.runs.report import render_report

DISPLAY_SIDE = 2048
CHUNK_BYTES = 2**20
ATTACHMENT = {"Content-Disposition": "attachment"}  # The link's `download` attribute names it.

_decoder_slots = Semaphore(2)  # One decoded image may take several hundred megabytes.


def get_workspace(request: Request) -> Workspace:
    return request.app.state.workspace


def _resolve_file(request: Request) -> Path:
    return get_workspace(request).resolve_readable_path(request.query_params.get("path", ""))


def resolve_directory(request: Request) -> Path:
    return get_workspace(request).resolve_readable_directory(request.query_params.get("path", ""))


async def receive_upload(request: Request) -> Response:
    name = request.query_params.get("name", "")
    path = await get_workspace(request).save_upload(name, request.stream())
    return JSONResponse({"path": str(path)})


def send_preview(request: Request) -> Response:
    """Send an upright JPEG, since browsers do not display every input format."""
    path = _resolve_file(request)
    mtime_ns = path.stat().st_mtime_ns
    headers = {"ETag": f'"{mtime_ns}"'}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    side = PREVIEW_SIDE if "thumbnail" in request.query_params else DISPLAY_SIDE
    return Response(_encode_preview(path, side, mtime_ns), headers=headers, media_type="image/jpeg")


@lru_cache(maxsize=32)
def _encode_preview(path: Path, side: int, mtime_ns: int) -> bytes:
    with _decoder_slots:
        return encode_thumbnail(path, side)


def send_image(request: Request) -> Response:
    path = _resolve_file(request)
    read_image_size(path)  # Refuses the other files of an allowed directory.
    return FileResponse(path, headers=ATTACHMENT)


def send_report(request: Request) -> Response:
    """Render the report again, since a stored HTML file could hold anything."""
    workspace, image = get_workspace(request), _resolve_file(request)
    if (result := workspace.find_result(image)) is None:
        raise InputError(f"{image} is not an image of a finished run.")
    for candidate in result.candidates:
        for name in filter(None, [candidate.image, candidate.overlay]):
            workspace.resolve_readable_path(result.run_dir / name)
    headers = {"Content-Security-Policy": "sandbox allow-scripts; frame-ancestors 'none'"}
    return HTMLResponse(render_report(result), headers=headers)


def send_archive(request: Request) -> Response:
    """Send the kept images of a batch as a ZIP archive."""
    workspace, directory = get_workspace(request), resolve_directory(request)
    marks = workspace.load_marks(directory)
    items = [item for item in list_items(directory) if marks.get(item.key) == "keep"]

    def resolve_image(path: Path) -> Path:
        resolved = workspace.resolve_readable_path(path)
        if resolved.suffix.lower() not in SUFFIXES:
            raise InputError(f"{path} is not an image.")
        return resolved

    file = TemporaryFile(dir=workspace.out)  # noqa: SIM115
    write_archive(items, file, resolve_image)
    headers = ATTACHMENT | {"Content-Length": str(file.tell())}
    file.seek(0)
    chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
    return StreamingResponse(chunks, 200, headers, "application/zip", BackgroundTask(file.close))
