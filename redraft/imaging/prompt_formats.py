"""Parses the generation metadata of A1111, ComfyUI, Fooocus, InvokeAI, NovelAI and SwarmUI."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from redraft.errors import InputError
from redraft.imaging.comfyui_graph import find_graph_prompts, is_comfyui_graph

NEGATIVE_LABEL = re.compile(r"^Negative prompt:", re.M)
PARAMETER_LINE = re.compile(r"^(Steps: \d+(,|\s*$)|Postprocess [\w ]+: )", re.M)
JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')  # Not an alternation such as {red|green}.
BRACKETED_TEXT = re.compile(r"\[([^][]*)\]")
PROMPT_KEYS = ("positive_prompt", "prompt", "Prompt")
NEGATIVE_PROMPT_KEYS = ("negative_prompt", "negativeprompt", "Negative Prompt", "uc")


class ImagePrompt(NamedTuple):
    prompt: str
    negative_prompt: str = ""


def parse_text_chunks(chunks: Mapping[str, str]) -> ImagePrompt | None:
    """Return the prompt in `chunks`, by PNG keyword, or None if no known tool wrote them.

    A stated prompt takes precedence over a graph. An InputError's message is a bare cause.
    """
    for keyword in ("parameters", "invokeai_metadata", "sd-metadata"):
        if text := chunks.get(keyword, "").strip():
            if image_prompt := parse_generation_text(text, keyword):
                return image_prompt
            if keyword == "parameters" and not JSON_OBJECT.match(text):
                return ImagePrompt(text)
    if match := re.match(r'"(.*)"', chunks.get("Dream", ""), re.S):
        return _split_bracketed_negatives(match[1])
    description = chunks.get("Description", "")
    if "Job ID:" in description:  # Midjourney.
        return ImagePrompt(description.rpartition("Job ID:")[0])
    for keyword in ("prompt", "UserComment", "Comment", "comment"):
        text = chunks.get(keyword, "")
        if keyword == "Comment" and description and chunks.get("Software") == "NovelAI":
            return ImagePrompt(description, _get_text(_load_json(text, keyword), ("uc",)))
        if image_prompt := parse_generation_text(text, keyword):
            return image_prompt
        if keyword == "prompt" and text.strip() and not JSON_OBJECT.match(text):
            return ImagePrompt(text)
    if "workflow" in chunks:
        raise InputError("it has a ComfyUI `workflow`, but not the executed graph, `prompt`")
    return None


def parse_generation_text(text: str, name: str) -> ImagePrompt | None:
    """Parse a tool's JSON or A1111's parameter text. Return None for any other `text`."""
    if JSON_OBJECT.match(text):
        return _parse_record(_load_json(text, name))
    body, *parameters = PARAMETER_LINE.split(text, maxsplit=1)
    prompt, *negative_prompt = NEGATIVE_LABEL.split(body, maxsplit=1)
    return ImagePrompt(prompt, *negative_prompt) if parameters or negative_prompt else None


def _load_json(text: str, name: str) -> dict[str, Any]:
    try:
        return json.loads(text) if JSON_OBJECT.match(text) else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"`{name}` is not valid JSON ({error})") from None


def _parse_record(record: dict[str, Any]) -> ImagePrompt | None:
    for graph in (record, record.get("prompt")):
        if isinstance(graph, dict) and is_comfyui_graph(graph):
            return ImagePrompt(*find_graph_prompts(graph))
    if isinstance(image := record.get("image"), dict) and "prompt" in image:  # InvokeAI 2.
        parts = image["prompt"] if isinstance(image["prompt"], list) else [image]
        texts = [_get_text(part, PROMPT_KEYS) for part in parts if isinstance(part, dict)]
        return _split_bracketed_negatives(", ".join(texts))
    if isinstance(parameters := record.get("sui_image_params"), dict):
        record = parameters
    if not any(isinstance(record.get(key), str) for key in PROMPT_KEYS):
        return None
    return ImagePrompt(_get_text(record, PROMPT_KEYS), _get_text(record, NEGATIVE_PROMPT_KEYS))


def _get_text(record: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((record[key] for key in keys if isinstance(record.get(key), str)), "")


def _split_bracketed_negatives(text: str) -> ImagePrompt:
    prompt = " ".join(BRACKETED_TEXT.sub(" ", text).split())
    return ImagePrompt(prompt, ", ".join(BRACKETED_TEXT.findall(text)))
