"""Refuses requests from other sites, and adds the headers that confine the page."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_HOSTS = ("127.0.0.1", "localhost")
RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-cache",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SameOriginMiddleware:
    """Must follow TrustedHostMiddleware, which validates the Host header."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in RESPONSE_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        app = self.app
        if scope["type"] == "http" and not _is_same_origin(scope):
            app = PlainTextResponse("Requests from another origin are refused.", 403)
        await app(scope, receive, send_with_headers)


def _is_same_origin(scope: Scope) -> bool:
    """Browsers omit Origin from images and links, which Sec-Fetch-Site covers."""
    headers = Headers(scope=scope)
    own_origin = f"http://{headers['host']}"
    is_own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    return headers.get("origin", own_origin) == own_origin and (is_own_site or scope["path"] == "/")
