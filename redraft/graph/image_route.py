"""The server's route for the images that chat replies link to. langgraph.json mounts `app`."""

from contextlib import suppress

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from redraft.errors import InputError
from redraft.graph.policy import AccessPolicy, load_policy
from redraft.imaging.thumbnails import encode_thumbnail
from redraft.nodes.conversation.session import IMAGE_ROUTE
from redraft.runs.conversation import VersionStore


def create_image_app(policy: AccessPolicy) -> Starlette:
    """Serve a JPEG of each image version in callers' conversations, and no other file."""

    def get_image(request: Request) -> Response:
        directory = policy.out / request.path_params["directory"]
        with suppress(InputError, OSError, ValueError):
            if policy.is_caller_run(directory.resolve()):
                store = VersionStore(directory, policy.resolve_readable_path)
                version = store.load_version(f"{request.path_params['version']}.json")
                return Response(encode_thumbnail(version.image), media_type="image/jpeg")
        return PlainTextResponse("No such image.", status_code=404)

    return Starlette(routes=[Route(IMAGE_ROUTE, get_image)])


app = create_image_app(load_policy())
