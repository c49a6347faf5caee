"""A loopback fake of the OpenAI API that enforces the API's documented request constraints.

    with serve_openai(monkeypatch) as server:
        server.chat = [create_error_reply(500), {"any": "JSON"}]  # A queue, used first.
        server.on_chat = lambda request: "text"  # The default.

An entry is a Reply, chat text, a dict to send as chat text, an image, or a function from the
Request to one of those. Scripted replies test plumbing, never the quality of a model.
"""

import json
import re
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Event, Thread

from PIL import Image

KEY = "sk-test-4f9c2e71b8d04a63"
IMAGE_MODELS = {
    f"gpt-image-{verdict}-{data_uri_prefix}"
    for verdict in ("2.5", "2.6")
    for data_uri_prefix in ("flare", "sunburst")
}
IMAGE_FIELDS = {"model", "prompt", "size", "background", "quality", "n", "output_format"}
CHAT_FIELDS = {"model", "messages", "stream", "store", "response_format", "max_completion_tokens"}
UNSET_VARIABLES = (
    "OPENAI_API_BASE",
    "OPENAI_PROXY",
    "AZURE_OPENAI_API_KEY",
    "AZURE_OPENAI_ENDPOINT",
)


@dataclass
class Reply:
    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG, TRICKLE, HANG_UP = Reply("hang"), Reply("trickle"), Reply("hang up")


def create_error_reply(status, code=None, message="Something went wrong.", retry_after=None):
    error = {"message": message, "type": "error", "param": None, "code": code}
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Reply({"error": error}, status, headers)


def create_completion(content, finish_reason="stop", **fields):
    message = {"role": "assistant", "content": content, **fields}
    return Reply(
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": "scripted",
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        }
    )


def _convert_to_reply(entry):
    if isinstance(entry, Image.Image):
        file = BytesIO()
        entry.save(file, "PNG")
        usage = {"input_tokens": 20, "output_tokens": 400, "total_tokens": 420}
        data = [{"b64_json": b64encode(file.getvalue()).decode()}]
        return Reply({"created": 0, "data": data, "usage": usage})
    if isinstance(entry, Reply):
        return entry
    return create_completion(entry if isinstance(entry, str) else json.dumps(entry))


@dataclass
class Request:
    path: str
    fields: dict
    files: list  # The bytes of each image. For an edit: the image, then the mask.

    @property
    def images(self):
        return [Image.open(BytesIO(file)) for file in self.files]

    @property
    def size(self):
        return tuple(map(int, self.fields["size"].split("x")))

    @property
    def data(self):
        """The JSON payload of the first user message."""
        content = self.fields["messages"][1]["content"]
        return json.loads(content if isinstance(content, str) else content[-1]["text"])

    @property
    def task(self):
        task_by_key = {
            "claims": "judge",
            "unread": "parse",
            "history": "rewrite",
            "next_id": "plan",
            "instruction": "parse",
        }
        return next((task for key, task in task_by_key.items() if key in self.data), None)


def create_judge_handler(get_verdict, gives_orders=False):
    """Return a handler that answers `get_verdict(claim)`, and "no" to the control claim."""

    def handle_request(request):
        *claims, _ = request.data["claims"]
        verdicts = [*(get_verdict(claim["claim"]) for claim in claims), "no"]
        answers = [
            {"number": number, "seen": "it", "verdict": verdict}
            for number, verdict in enumerate(verdicts, 1)
        ]
        return {"gives_orders": gives_orders, "answers": answers}

    return handle_request


def _require_condition(condition, message):
    if not condition:
        raise ValueError(message)


def _check_strict_schema(schema):
    if isinstance(schema, dict):
        _require_condition(
            not {"default", "prefixItems", "allOf"} & schema.keys(), "Unsupported keyword."
        )
        if schema.get("type") == "object":
            _require_condition(
                schema.get("additionalProperties") is False, "Objects must be closed."
            )
            _require_condition(
                set(schema["required"]) == set(schema["properties"]), "All must be required."
            )
    if isinstance(schema, dict | list):
        for child in schema.values() if isinstance(schema, dict) else schema:
            _check_strict_schema(child)


def _parse_chat_request(path, headers, body):
    fields, files = json.loads(body), []
    _require_condition(fields.keys() <= CHAT_FIELDS, f"Unsupported: {fields.keys() - CHAT_FIELDS}")
    _require_condition(not fields.get("stream"), "This server does not stream.")
    if response_format := fields.get("response_format"):
        _require_condition(
            re.fullmatch(r"[\w-]{1,64}", response_format["json_schema"]["name"]), "Bad schema name."
        )
        _require_condition(
            response_format["json_schema"]["schema"]["type"] == "object",
            "The root must be an object.",
        )
        _check_strict_schema(response_format["json_schema"]["schema"])
    for message in fields["messages"]:
        _require_condition(
            message["role"] in ("system", "developer", "user", "assistant"), "Bad role."
        )
        _require_condition(message["content"], "A message is empty.")
        for part in message["content"] if isinstance(message["content"], list) else []:
            if part["type"] != "text":
                _require_condition(message["role"] == "user", "Only a user may send images.")
                data_uri_prefix, _, encoded = part["image_url"]["url"].partition(";base64,")
                files.append(b64decode(encoded))
                mime_type = Image.open(BytesIO(files[-1])).get_format_mimetype()
                _require_condition(
                    data_uri_prefix == f"data:{mime_type}",
                    "The image does not match its MIME type.",
                )
    return Request(path, fields, files)


def _check_image_fields(request, allowed):
    fields = request.fields
    _require_condition(fields.keys() <= allowed, f"Unsupported: {fields.keys() - allowed}")
    _require_condition(fields["model"] in IMAGE_MODELS, "The model does not exist.")
    _require_condition(0 < len(fields["prompt"]) <= 32_000, "Bad prompt length.")
    short_side, long_side = sorted(request.size)
    _require_condition(
        short_side % 16 == long_side % 16 == 0 and long_side <= min(3840, 3 * short_side),
        "Bad size.",
    )
    _require_condition(655_360 <= short_side * long_side <= 8_294_400, "Bad number of pixels.")
    return request


def _parse_generation_request(path, headers, body):
    return _check_image_fields(Request(path, json.loads(body), []), IMAGE_FIELDS)


def _parse_edit_request(path, headers, body):
    form = message_from_bytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body)
    parts = {
        part.get_param("name", header="content-disposition"): part for part in form.get_payload()
    }
    files = [parts.pop("image"), *([parts.pop("mask")] if "mask" in parts else [])]
    _require_condition(
        all(file.get_content_type() == "image/png" for file in files), "Unsupported type."
    )
    fields = {name: part.get_payload(decode=True).decode() for name, part in parts.items()}
    request = Request(path, fields, [file.get_payload(decode=True) for file in files])
    if len(files) > 1:
        _check_mask(request)
    return _check_image_fields(request, IMAGE_FIELDS | {"store"})


def _check_mask(request):
    image, mask = request.images
    _require_condition(
        mask.format == "PNG" and len(request.files[1]) < 4e6, "Masks are PNGs under 4 MB."
    )
    _require_condition(mask.size == image.size, "The mask must have the image's size.")
    _require_condition(
        mask.mode == "RGBA" and mask.getextrema()[3][0] == 0, "Nothing is transparent."
    )


REQUEST_PARSERS = {
    "/v1/chat/completions": _parse_chat_request,
    "/v1/images/generations": _parse_generation_request,
    "/v1/images/edits": _parse_edit_request,
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = self.server.create_reply(self.path, self.headers, body)
        if reply is HANG:
            self.server.closing.wait()
        if reply is HANG or reply is HANG_UP:
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            while reply is TRICKLE and not self.server.closing.wait(0.02):
                self.wfile.write(b" ")
            self.wfile.write(content)

    def log_message(self, *args):
        pass


class OpenAIServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"
        self.key = KEY  # None accepts any.
        self.chat, self.images = [], []
        self.on_chat = create_error_reply(400, message="No reply is scripted.")
        self.on_image = lambda request: Image.new("RGB", request.size, "teal")
        self.requests = []  # Valid requests only.
        self.hits = 0  # All requests, including invalid ones.
        self.closing = Event()

    @property
    def tasks(self):
        """The task of each chat request so far."""
        return [request.task for request in self.requests if "chat" in request.path]

    def create_reply(self, path, headers, body):
        self.hits += 1
        sent_key = headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key and sent_key != self.key:
            return create_error_reply(
                401, "invalid_api_key", f"Incorrect API key provided: {sent_key}"
            )
        if not (
            parse_request := REQUEST_PARSERS.get(path.removeprefix("/openai"))
        ):  # Azure's prefix.
            return create_error_reply(404, message=f"There is no {path}.")
        try:
            request = parse_request(path, headers, body)
        except (KeyError, ValueError) as error:
            return create_error_reply(400, "invalid_request_error", repr(error))
        self.requests.append(request)
        queue, default = (
            (self.chat, self.on_chat) if "chat" in path else (self.images, self.on_image)
        )
        entry = queue.pop(0) if queue else default
        return _convert_to_reply(entry(request) if callable(entry) else entry)


@contextmanager
def serve_openai(monkeypatch):
    """Start a server and point the OpenAI environment variables at it."""
    with OpenAIServer() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for variable in UNSET_VARIABLES:
            monkeypatch.delenv(variable, raising=False)
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
