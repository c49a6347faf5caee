"""Chat backend on LangChain: OpenAI, Azure, a compatible server, or a user-supplied model."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from redraft.errors import ModelError
from redraft.tools.chat.structured_output import Completion, Message
from redraft.tools.hosted.endpoint import OPENAI_URL, Endpoint, find_endpoint
from redraft.tools.hosted.errors import Service
from redraft.tools.hosted.retry import MAX_ATTEMPTS, call_with_retry
from redraft.tools.meter import record_usage

# Providers differ in the field name and the values of the finish reason.
FINISH_REASON_FIELDS = ("finish_reason", "stop_reason", "done_reason")
TRUNCATION_REASONS = {"length", "max_tokens"}
REFUSAL_REASONS = {"content_filter", "refusal", "safety"}


class LangChainBackend:
    def __init__(self, model: str | BaseChatModel, timeout: float) -> None:
        self.timeout = timeout
        self.owns_client = isinstance(model, str)
        if isinstance(model, str):
            endpoint = find_endpoint("chat", model)
            self.model = _create_chat_model(endpoint, timeout)
            self.service = Service.from_endpoint("chat", endpoint)
        else:
            secrets = [field for field in vars(model).values() if isinstance(field, SecretStr)]
            self.model = model
            self.service = Service("chat", type(model).__name__, secrets)

    def complete(self, messages: list[Message], schema: dict[str, Any]) -> Completion:
        json_schema = {"name": "reply", "strict": True, "schema": schema}
        # Sent in `extra_body`: as a regular option, the SDK raises on a truncated response, which
        # the client can repair.
        body = {"response_format": {"type": "json_schema", "json_schema": json_schema}}
        # A user-supplied model keeps its own options and retry policy.
        options: dict[str, Any] = {"extra_body": body} if self.owns_client else {}
        response = call_with_retry(
            self.service,
            lambda: self.model.invoke(messages, **options),
            "llm_calls",
            self.timeout,
            max_attempts=MAX_ATTEMPTS if self.owns_client else 1,
        )
        if usage := response.usage_metadata:
            record_usage(input_tokens=usage["input_tokens"], output_tokens=usage["output_tokens"])
        finish_reasons = {
            str(response.response_metadata.get(field)).lower() for field in FINISH_REASON_FIELDS
        }
        refusal = response.additional_kwargs.get("refusal")
        if refusal or finish_reasons & REFUSAL_REASONS:
            reason = self.service.redact_text(
                refusal or "Its moderation filter blocked the response."
            )
            raise ModelError(f"{self.service} refused: {reason} Change the prompt or the image.")
        return Completion(
            str(response.text), is_truncated=bool(finish_reasons & TRUNCATION_REASONS)
        )


def _create_chat_model(endpoint: Endpoint, timeout: float) -> BaseChatModel:
    from langchain_openai import ChatOpenAI

    # No temperature, which reasoning models reject. No token limit, which reasoning tokens would
    # exhaust and which vLLM rejects if it exceeds the context length.
    return ChatOpenAI(
        model=endpoint.model,
        base_url=endpoint.url,
        api_key=endpoint.key,
        timeout=timeout,
        max_retries=0,
        use_responses_api=False,
        disable_streaming=True,
        # Some compatible servers reject the field.
        store=False if endpoint.url == OPENAI_URL else None,
    )
