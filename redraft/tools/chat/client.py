"""The chat role: requests a validated, structured response from any chat model."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Protocol

from PIL import Image

from redraft.errors import InputError
from redraft.imaging.encoding import encode_data_uri, encode_without_metadata
from redraft.imaging.io import downscale_image
from redraft.schema import FrozenModel
from redraft.tools.chat.structured_output import (
    Completion,
    InvalidResponseError,
    Message,
    build_json_schema,
    format_schema_outline,
    parse_response,
)
from redraft.tools.hosted.endpoint import is_hosted
from redraft.tools.roles import Capabilities

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

MAX_IMAGE_SIDE = 1024
MAX_ECHO_LENGTH = 4000  # Characters of an invalid response that the repair request includes.
TRUNCATION_ADVICE = (
    "Increase the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), or choose a model "
    "without a reasoning phase."
)


class ChatBackend(Protocol):
    def complete(self, messages: list[Message], schema: dict[str, Any]) -> Completion: ...


class ChatClient:
    """`model` is a backend name or a LangChain chat model.

    A name is openai[:MODEL], azure:DEPLOYMENT, a hub id or a directory. Nothing is loaded or called
    before the first request. `wrap_backend` is applied to a paid backend only.
    """

    def __init__(
        self,
        model: str | BaseChatModel,
        timeout: float,
        device: str | None = None,
        wrap_backend: Callable[[ChatBackend], ChatBackend] | None = None,
    ) -> None:
        if not (isinstance(model, str) or hasattr(model, "invoke")):
            raise InputError(
                f"`chat` must be a name or a LangChain chat model, not {type(model).__name__}."
            )
        self.model, self.timeout, self.device = model, timeout, device
        self._wrap_backend = wrap_backend
        self.name = model if isinstance(model, str) else type(model).__name__
        # A local server counts as paid, because it may be a proxy for a paid service.
        is_remote = is_hosted(model) or not isinstance(model, str)
        self.capabilities = Capabilities(paid=is_remote, remote=is_remote)

    @cached_property
    def _backend(self) -> ChatBackend:
        if self.capabilities.remote:
            from redraft.tools.chat.langchain_backend import LangChainBackend

            backend = LangChainBackend(self.model, self.timeout)
            return self._wrap_backend(backend) if self._wrap_backend else backend
        from redraft.tools.chat.transformers_backend import TransformersBackend

        return TransformersBackend(self.name, self.device)

    def request_structured[R: FrozenModel, T](
        self,
        prompt_names: Sequence[str],
        data: Mapping[str, object],
        response_model: type[R],
        convert_response: Callable[[R], T],
        images: Sequence[Image.Image] = (),
    ) -> T:
        """Request a `response_model` and return `convert_response` applied to it.

        `prompt_names` are files in prompts/, which hold all instructions. User text belongs in
        `data`. A malformed response, or a `ValueError` from `convert_response`, triggers one repair
        request that includes the error text. A second failure raises `InvalidResponseError`.
        """
        schema = build_json_schema(response_model)
        system_prompt = "\n".join(
            map(_load_prompt, [*prompt_names, "rules"])
        ) + format_schema_outline(schema)
        content_parts = [
            *map(_create_image_part, images),
            {"type": "text", "text": _encode_json(data)},
        ]
        messages: list[Message] = [
            {"role": "system", "content": system_prompt},
            {"role": "user", "content": content_parts if images else _encode_json(data)},
        ]
        for _ in ("initial request", "repair request"):
            completion = self._backend.complete(messages, schema)
            try:
                return convert_response(parse_response(completion, response_model))
            except ValueError as error:
                error_message = str(error)
            messages = [
                *messages,
                # Some providers reject an empty message.
                {
                    "role": "assistant",
                    "content": completion.text.strip()[:MAX_ECHO_LENGTH] or "...",
                },
                {
                    "role": "user",
                    "content": _load_prompt("repair") + _encode_json({"problem": error_message}),
                },
            ]
        is_server_truncation = completion.is_truncated and self.capabilities.remote
        advice = TRUNCATION_ADVICE if is_server_truncation else "Choose a more capable model."
        raise InvalidResponseError(
            f"The chat model ({self.name}) returned no valid response in 2 attempts: "
            f"{error_message}. {advice}"
        )


@cache
def _load_prompt(name: str) -> str:
    # Small models copy example responses, so a prompt has one only if validation rejects the copy.
    return files("redraft.tools.chat").joinpath("prompts", f"{name}.md").read_text("utf-8")


def _encode_json(data: object) -> str:
    """Encode `data` with "<" escaped, so that text cannot form a token such as <|im_end|>."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _create_image_part(image: Image.Image) -> dict[str, Any]:
    downscaled_image = downscale_image(image.convert("RGB"), MAX_IMAGE_SIDE)
    jpeg = encode_without_metadata(downscaled_image, "JPEG", quality=92, subsampling=0)
    return {"type": "image_url", "image_url": {"url": encode_data_uri(jpeg)}}
