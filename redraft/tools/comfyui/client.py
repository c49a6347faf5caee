"""ComfyUI's HTTP API: uploads an image, queues a job, polls it and fetches its output."""

import ssl
import time
from contextlib import suppress
from functools import cache, partial
from hashlib import blake2b
from io import BytesIO
from typing import Any
from uuid import uuid4

import httpx
from PIL import Image

from redraft.errors import AccessError, ModelError
from redraft.imaging.encoding import encode_without_metadata
from redraft.tools.hosted.endpoint import format_host, format_server_text, read_base_url
from redraft.tools.timeouts import call_with_timeout, sleep_within_limits

DEFAULT_URL = "http://127.0.0.1:8188"
# In seconds.
POLL_INTERVAL = 0.25
CANCEL_TIMEOUT = 2.0


def get_server_url() -> str:
    return read_base_url("COMFYUI_URL", DEFAULT_URL) or DEFAULT_URL


_create_ssl_context = cache(ssl.create_default_context)


class ComfyJob:
    """One execution of a workflow. `timeout` covers all of it, including its time in the queue."""

    def __init__(self, timeout: float) -> None:
        self._url, self._timeout = get_server_url(), timeout
        self._server_name = f"ComfyUI at {format_host(self._url)}"
        self._end_time = time.monotonic() + timeout
        # Chosen here, so that the job can be cancelled even if the response to /prompt is lost.
        self._prompt_id = str(uuid4())
        # HTTP_PROXY is ignored: it would receive the images that are meant for a local server.
        self._client = httpx.Client(
            base_url=self._url, timeout=timeout, trust_env=False, verify=_create_ssl_context()
        )

    def close(self) -> None:
        self._client.close()

    def upload_image(self, image: Image.Image) -> str:
        """Upload `image` to the server's input directory, and return its name for LoadImage."""
        content = encode_without_metadata(image)
        file_name = f"redraft-{blake2b(content, digest_size=8).hexdigest()}.png"
        response = self._send_request(
            "POST", "/upload/image", files={"image": (file_name, content, "image/png")}
        )
        match self._parse_json(response):
            case {"name": str(name), **fields}:
                return "/".join(filter(None, [fields.get("subfolder"), name]))
        raise self._create_protocol_error(response)

    def run_prompt(self, prompt: dict[str, Any], output_node_ids: list[str]) -> Image.Image:
        """Return the image of the first of `output_node_ids` that has one."""
        try:
            self._queue_prompt(prompt)
            history = self._wait_for_history()
        except BaseException:  # Including KeyboardInterrupt: the job would keep the GPU busy.
            self._cancel_job()
            raise
        self._require_success(history)
        for node_id in output_node_ids:
            match history.get("outputs", {}).get(node_id):
                case {"images": [dict(file_reference), *_]}:
                    return self._fetch_image(file_reference)
        raise ModelError(f"{self._server_name} returned no image. Add a SaveImage node.")

    def _queue_prompt(self, prompt: dict[str, Any]) -> None:
        body = {"prompt": prompt, "prompt_id": self._prompt_id, "client_id": self._prompt_id}
        response = self._send_request("POST", "/prompt", json=body)
        reply = self._parse_json(response, httpx.codes.BAD_REQUEST)
        # An older server assigns its own id.
        self._prompt_id = str(reply.get("prompt_id", self._prompt_id))
        # With HTTP 200 and `node_errors`, only the valid outputs would run.
        if response.is_error or reply.get("node_errors"):
            raise AccessError(
                f"{self._server_name} rejected the workflow: {_describe_rejection(reply)}. "
                "Check that the server has its models and custom nodes."
            )
        if "prompt_id" not in reply:
            raise self._create_protocol_error(response)

    def _wait_for_history(self) -> dict[str, Any]:
        was_queued = True
        while True:
            history = self._parse_json(self._send_request("GET", f"/history/{self._prompt_id}"))
            if isinstance(entry := history.get(self._prompt_id), dict):
                return entry
            # The history is read after the queue, so a job that has just finished is not missed.
            if not was_queued:
                raise ModelError(
                    f"{self._server_name} lost the job: it was deleted from the queue, or the "
                    "server restarted."
                )
            sleep_within_limits(POLL_INTERVAL)
            queue = self._parse_json(self._send_request("GET", "/queue"))
            was_queued = self._is_listed(queue, "queue_running", "queue_pending")

    def _is_listed(self, queue: dict[str, Any], *keys: str) -> bool:
        return any(self._prompt_id in entry[1:2] for key in keys for entry in queue.get(key, []))

    def _require_success(self, history: dict[str, Any]) -> None:
        status = history.get("status") or {}
        if status.get("status_str") != "error":
            return
        for message in status.get("messages", []):
            match message:
                case ["execution_error", dict(error)]:
                    cause = format_server_text(
                        f"{error.get('node_id')} ({error.get('node_type')}): "
                        f"{error.get('exception_type')}: {error.get('exception_message')}"
                    )
                    raise ModelError(f"{self._server_name} failed in node {cause}")
                case ["execution_interrupted", _]:
                    raise ModelError(f"The job was interrupted on {self._server_name}.")
        raise ModelError(f"{self._server_name} failed to run the job. See its log.")

    def _fetch_image(self, file_reference: dict[str, Any]) -> Image.Image:
        parameters = {key: file_reference.get(key, "") for key in ("filename", "subfolder", "type")}
        response = self._send_request("GET", "/view", params=parameters)
        self._require_status(response)
        try:
            image = Image.open(BytesIO(response.content)).convert("RGB")
        except OSError, ValueError, Image.DecompressionBombError:
            raise ModelError(
                f"{self._server_name} returned an unreadable image: "
                f"{format_server_text(parameters['filename'])}."
            ) from None
        image.info.clear()  # The PNG's text chunks hold the workflow, with any key in its nodes.
        return image

    def _cancel_job(self) -> None:
        """Remove this job from the queue, or interrupt it. Other clients' jobs are not affected."""
        self._client.timeout = httpx.Timeout(CANCEL_TIMEOUT)
        with suppress(httpx.HTTPError, ModelError):
            self._client.post("/queue", json={"delete": [self._prompt_id]})
            # An older server ignores `prompt_id`, and interrupts whichever job is running.
            if self._is_listed(self._parse_json(self._client.get("/queue")), "queue_running"):
                self._client.post("/interrupt", json={"prompt_id": self._prompt_id})

    def _send_request(self, method: str, path: str, **options: Any) -> httpx.Response:
        remaining_seconds = self._end_time - time.monotonic()
        send_request = partial(self._client.request, method, path, **options)
        try:
            if remaining_seconds <= 0:
                raise TimeoutError
            return call_with_timeout(send_request, remaining_seconds)
        except TimeoutError, httpx.TimeoutException:
            raise ModelError(
                f"{self._server_name} timed out: timeout={self._timeout:g} s, including the time "
                "in its queue. Increase `timeout` to wait longer."
            ) from None
        except httpx.ConnectError:
            raise AccessError(
                f"{self._server_name} is unreachable. Start it, or set COMFYUI_URL to its address."
            ) from None
        except httpx.HTTPError as error:
            raise ModelError(
                f"{self._server_name} closed the connection ({type(error).__name__}). See its log."
            ) from None

    def _require_status(self, response: httpx.Response, *accepted_codes: int) -> None:
        if not (response.is_success or response.status_code in accepted_codes):
            is_transient = response.is_server_error or response.status_code in (400, 413)
            raise (ModelError if is_transient else AccessError)(
                f"{self._server_name} answered {response.request.url.path} with HTTP "
                f"{response.status_code} {response.reason_phrase}. Check COMFYUI_URL and its log."
            )

    def _parse_json(self, response: httpx.Response, *accepted_codes: int) -> dict[str, Any]:
        self._require_status(response, *accepted_codes)
        with suppress(ValueError):
            if isinstance(body := response.json(), dict):
                return body
        raise self._create_protocol_error(response)

    def _create_protocol_error(self, response: httpx.Response) -> AccessError:
        return AccessError(
            f"The response of {format_host(self._url)} to {response.request.url.path} is not "
            "ComfyUI's JSON. Check COMFYUI_URL."
        )


def _describe_rejection(reply: dict[str, Any]) -> str:
    causes = [_describe_error(reply["error"])] if "error" in reply else []
    if isinstance(node_errors := reply.get("node_errors"), dict):
        causes += [
            f"node {node_id} ({node.get('class_type')}): {_describe_error(error)}"
            for node_id, node in node_errors.items()
            for error in node.get("errors", [])
        ]
    return "; ".join(map(format_server_text, causes[:4]))


def _describe_error(error: object) -> str:
    if isinstance(error, dict):
        return ": ".join(str(error[key]) for key in ("message", "details") if error.get(key))
    return str(error)
