"""Converts provider errors to `ModelError`s with a cause and advice, and redacts API keys."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import openai
from pydantic import SecretStr

from redraft.errors import AccessError, ModelError
from redraft.tools.hosted.endpoint import Endpoint, format_server_text

MODERATION_CODES = {
    "moderation_blocked",
    "content_policy_violation",
    "content_filter",
    "contentFilter",
}
QUOTA_CODES = {
    "insufficient_quota",
    "billing_hard_limit_reached",
    "billing_not_active",
    "credit_balance_exhausted",
    "usage_limit_exceeded",
    "organization_usage_limit_exceeded",
    "api_key_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_spend_limit_exceeded",
}
# Shorter keys are placeholders such as "x" or "ollama". Redacting them would corrupt a message.
MIN_SECRET_LENGTH = 8


@dataclass(frozen=True)
class Service:
    """The hosted service as error messages identify it, and the secrets to redact from them."""

    role: str
    name: str
    secrets: Iterable[SecretStr] = ()
    key_name: str = "its API key"

    @classmethod
    def from_endpoint(cls, role: str, endpoint: Endpoint) -> Service:
        return cls(role, str(endpoint), [endpoint.key], endpoint.key_variable)

    def __str__(self) -> str:
        return f"The {self.role} model ({self.name})"

    def redact_text(self, text: object) -> str:
        """Return `text` as one line of at most 300 characters, without keys or URL credentials."""
        line = str(text)
        for secret in self.secrets:
            if len(key := secret.get_secret_value()) >= MIN_SECRET_LENGTH:
                line = line.replace(key, "[key]")
        line = re.sub(r"\bsk-[\w*-]+|(?<=://)[^/\s]+(?=@)", "[key]", line)
        return format_server_text(line)

    def convert_error(self, error: Exception, timeout: float) -> ModelError:
        """Return an `AccessError` if a retry of the run cannot succeed, or else a `ModelError`."""
        status_code = get_status_code(error)
        body = getattr(error, "body", None)
        detail = self.redact_text(body.get("message", body) if isinstance(body, dict) else error)
        if isinstance(error, TimeoutError | openai.APITimeoutError):
            return ModelError(
                f"{self} timed out: timeout={timeout:g} s. The request was not retried, since it "
                "may have been billed. Increase `timeout` to wait longer."
            )
        if isinstance(error, openai.APIConnectionError):
            return ModelError(
                f"{self} is unreachable or closed the connection. Check the URL and the network."
            )
        if _get_error_codes(error) & MODERATION_CODES:
            return ModelError(
                f"{self} refused the request on moderation grounds: {detail} "
                "Change the prompt or the image."
            )
        if is_out_of_quota(error):
            return AccessError(
                f"{self} has no quota left (HTTP {status_code}). Check your billing."
            )
        if status_code == 401:
            return AccessError(f"{self} rejected the API key (HTTP 401). Check {self.key_name}.")
        if status_code in (403, 404):
            return AccessError(
                f"{self} is not available (HTTP {status_code}): {detail} Check the URL, and set "
                f"`{self.role}` to a model that the service offers you."
            )
        if status_code == 429:
            return ModelError(f"{self} is at its rate limit (HTTP 429): {detail} Try again later.")
        cause = f"HTTP {status_code}" if status_code else type(error).__name__
        return ModelError(f"{self} failed ({cause}): {detail} Run `redraft doctor` to test it.")


def get_status_code(error: Exception) -> int | None:
    """Return the HTTP status, which most provider SDKs store as `status_code`."""
    return getattr(error, "status_code", None)


def is_out_of_quota(error: Exception) -> bool:
    """Check for an exhausted quota, which OpenAI reports as a 429 that no retry resolves."""
    return get_status_code(error) == 402 or bool(_get_error_codes(error) & QUOTA_CODES)


def _get_error_codes(error: Exception) -> set[str]:
    return {str(getattr(error, field, None)) for field in ("code", "type")}
