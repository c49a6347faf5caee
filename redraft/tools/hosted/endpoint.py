"""Resolves a name such as "openai:MODEL" to a base URL, an API key and a model id."""

import os
from textwrap import shorten
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import SecretStr

from redraft.errors import AccessError, InputError

# The model of each role for the name "openai". A test fails when the SDK deprecates one.
DEFAULT_MODELS = {
    "chat": "gpt-5.5",
    "generator": "gpt-image-2.6-flare",
    "editor": "gpt-image-2.6-sunburst",
}
OPENAI_URL = "https://api.openai.com/v1"


class Endpoint(NamedTuple):
    model: str
    url: str
    key: SecretStr
    key_variable: str

    def __str__(self) -> str:
        return f"{self.model} at {format_host(self.url)}"


def format_host(url: str) -> str:
    """Return only the host and port: the rest of `url` may hold a password or a token."""
    return urlsplit(url).netloc.rpartition("@")[2]


def format_server_text(text: str) -> str:
    """Return `text` as one printable line of at most 300 characters."""
    return shorten("".join(c if c.isprintable() else " " for c in text), 300)


def is_hosted(name: object) -> bool:
    return isinstance(name, str) and name.partition(":")[0] in ("openai", "azure")


def find_endpoint(role: str, name: str) -> Endpoint:
    """Resolve `name` for `role` from environment variables, without sending a request."""
    provider, _, model = name.partition(":")
    if provider == "azure":
        if not model:
            raise InputError(f"{role}={name} has no deployment name. Use azure:DEPLOYMENT.")
        resource_url = read_base_url("AZURE_OPENAI_ENDPOINT").partition("/openai/")[0].rstrip("/")
        if not resource_url:
            raise AccessError(f"Set AZURE_OPENAI_ENDPOINT to use {name}.")
        variable = "AZURE_OPENAI_API_KEY"
        return Endpoint(model, f"{resource_url}/openai/v1", _read_api_key(variable, name), variable)
    # LangChain reads OPENAI_API_BASE. Ignoring it would send a local user's images to OpenAI.
    url = read_base_url("OPENAI_BASE_URL") or read_base_url("OPENAI_API_BASE") or OPENAI_URL
    # The clients require a key even if the server does not.
    key = _read_api_key("OPENAI_API_KEY", name, default="" if url == OPENAI_URL else "none")
    return Endpoint(
        model or DEFAULT_MODELS["chat" if role == "judge" else role], url, key, "OPENAI_API_KEY"
    )


def read_base_url(variable: str, example: str = "http://localhost:11434/v1") -> str:
    url = os.environ.get(variable, "").strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if url and not is_valid:
        raise AccessError(f"{variable} is not an HTTP(S) URL such as {example}.")
    return url


def _read_api_key(variable: str, name: str, default: str = "") -> SecretStr:
    key = os.environ.get(variable, "").strip() or default
    if not key:
        raise AccessError(f"Set {variable} to use {name}, or choose a local model.")
    if not (key.isascii() and key.isprintable()):
        raise AccessError(
            f"{variable} contains non-ASCII or control characters. Copy the key again."
        )
    return SecretStr(key)
