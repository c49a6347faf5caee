"""Reads users' messages, writes replies, and removes image data from both."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from redraft.errors import shorten_text
from redraft.imaging.encoding import encode_data_uri, encode_without_metadata
from redraft.imaging.io import downscale_image, load_image
from redraft.runs.request import MAX_PROMPT_LENGTH

SENDER_NAME = "redraft"
PREVIEW_SIDE = 512
PREVIEW_QUALITY = 75
ATTACHMENT_MARKER = "[attachment]"
_INLINE_IMAGE_PREFIX = "\n\n![image](data:"
_MARKDOWN_SYNTAX = re.compile(r"[\\*\[\]<>$~|&]|(?<![^\W_])_|_(?![^\W_])|^[#+=`-]")


def _list_blocks(message: BaseMessage) -> list[dict[str, Any]]:
    content = [message.content] if isinstance(message.content, str) else message.content
    return [_create_text_block(part) if isinstance(part, str) else part for part in content]


def _create_text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def get_text(message: BaseMessage) -> str:
    texts = [str(b.get("text", "")) for b in _list_blocks(message) if b.get("type") == "text"]
    return "\n".join(text for text in texts if text != ATTACHMENT_MARKER).strip()


def find_attachments(messages: Sequence[BaseMessage], only_new: bool) -> list[Mapping[str, Any]]:
    """Return the non-text blocks of the latest user message that has any.

    `only_new` ignores the messages that were answered, which a client may send again.
    """
    for message in takewhile(lambda each: not only_new or each.type != "ai", reversed(messages)):
        blocks = [block for block in _list_blocks(message) if block.get("type") != "text"]
        if blocks and message.type == "human":
            return list(blocks)
    return []


def compact_messages(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Return replacements, with the same ids, for the messages that hold image data."""
    replacements = []
    for message in messages:
        blocks = _list_blocks(message)
        if message.type == "human":
            compacted = [_compact_user_block(block) for block in blocks]
        elif message.name == SENDER_NAME:
            compacted = [
                block
                for block in blocks
                if not block.get("text", _INLINE_IMAGE_PREFIX).startswith(_INLINE_IMAGE_PREFIX)
            ]
        else:
            continue
        if compacted != blocks:
            replacements.append(message.model_copy(update={"content": compacted}))
    return replacements


def _compact_user_block(block: dict[str, Any]) -> dict[str, Any]:
    if block.get("type") != "text":
        return _create_text_block(ATTACHMENT_MARKER)
    return block | {"text": shorten_text(str(block.get("text", "")), MAX_PROMPT_LENGTH)}


def create_reply(text: str, image: Path | None, image_url: str | None) -> AIMessage:
    """Create a message with `text`, and `image` both in Markdown and as an `image_url` block.

    agent-chat-ui renders only text blocks, and drops data URIs from their Markdown, so the Markdown
    links to `image_url` if there is one. Studio renders the block.
    """
    escaped_text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
    content: list[str | dict[str, Any]] = [_create_text_block(escaped_text)]
    if image:
        preview = downscale_image(load_image(image).opaque_rgb, PREVIEW_SIDE)
        jpeg = encode_without_metadata(preview, "JPEG", quality=PREVIEW_QUALITY)
        data_uri = encode_data_uri(jpeg)
        content += [
            _create_text_block(f"\n\n![image]({image_url or data_uri})"),
            {"type": "image_url", "image_url": {"url": data_uri}},
        ]
    return AIMessage(content, name=SENDER_NAME)
