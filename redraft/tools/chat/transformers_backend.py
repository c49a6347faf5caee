"""Chat backend on a transformers vision-language model in this process."""

from typing import Any

import torch

from redraft.errors import ModelError
from redraft.tools.chat.structured_output import Completion, Message
from redraft.tools.memory import translate_memory_errors
from redraft.tools.meter import check_limits, in_model, record_usage
from redraft.tools.residency import pin_models
from redraft.tools.vlm import load_vlm

MAX_NEW_TOKENS = 1536
JSON_VALUE_PREFIXES = {"string": ' "', "array": " ["}


class TransformersBackend:
    def __init__(self, name: str, device: str | None) -> None:
        self.name, self.device = name, device

    def complete(self, messages: list[Message], schema: dict[str, Any]) -> Completion:
        model, processor, lock = load_vlm(self.name, self.device, role="chat")
        # Prefilling the response keeps a small model to JSON and skips any reasoning block.
        first_key, first_field = next(iter(schema["properties"].items()))
        prefill = f'{{"{first_key}":' + JSON_VALUE_PREFIXES.get(first_field["type"], "")
        conversation = [*messages, {"role": "assistant", "content": prefill}]
        with pin_models(), lock, in_model(llm_calls=1), torch.inference_mode():
            try:
                with translate_memory_errors():
                    inputs = processor.apply_chat_template(
                        [_convert_message(message) for message in conversation],
                        continue_final_message=True,
                        tokenize=True,
                        return_dict=True,
                        return_tensors="pt",
                    ).to(model.device, dtype=model.dtype)
                    sequences = model.generate(
                        **inputs,
                        max_new_tokens=MAX_NEW_TOKENS,
                        do_sample=False,
                        eos_token_id=_list_stop_token_ids(model, processor),
                        stopping_criteria=[_check_run_limits],
                    )
            except (RuntimeError, ValueError) as error:
                raise ModelError(
                    f"The chat model ({self.name}) failed: {error}\n"
                    "Set `chat` to a vision model that fits this machine, or to none."
                ) from error
            input_token_count = inputs["input_ids"].shape[1]
            output_ids = sequences[0, input_token_count:]
            text = processor.decode(output_ids, skip_special_tokens=True)
        record_usage(input_tokens=input_token_count, output_tokens=len(output_ids))
        return Completion(prefill + text, is_truncated=len(output_ids) >= MAX_NEW_TOKENS)


def _list_stop_token_ids(model: Any, processor: Any) -> list[int] | None:
    """Add the tokenizer's end-of-turn token: Qwen3.5's configuration has only end-of-text."""
    configured = model.generation_config.eos_token_id
    token_ids = configured if isinstance(configured, list) else [configured]
    token_ids = [*token_ids, processor.tokenizer.eos_token_id]
    return [token_id for token_id in token_ids if token_id is not None] or None


def _convert_message(message: Message) -> Message:
    """Convert an OpenAI message to the content-part format of transformers' chat templates."""
    content = message["content"]
    parts: list[Any] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {
        "role": message["role"],
        "content": [
            {"type": "image", "url": part["image_url"]["url"]} if "image_url" in part else part
            for part in parts
        ],
    }


def _check_run_limits(input_ids: torch.Tensor, scores: object, **_: object) -> bool:
    """Raise if the run is cancelled or past its deadline. Used as a stopping criterion."""
    check_limits()
    return False
