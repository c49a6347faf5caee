"""Finds the prompt in a ComfyUI graph in API format: {id: {"class_type": ..., "inputs": ...}}."""

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import shorten
from typing import Any, Literal

from redraft.errors import InputError

Polarity = Literal["positive", "negative"]

# The inputs that hold a node's text, by precedence: SDXL and FLUX encoders have several.
TEXT_INPUTS = (
    *("populated_text", "t5xxl", "text", "text_g", "prompt", "clip_g", "clip_l", "text_l"),
    *("string", "value"),
)
MAX_STRING_DEPTH = 32
MAX_STRING_LENGTH = 100_000
MAX_SAMPLERS = 100
MAX_LISTED_PROMPTS = 3


@dataclass(frozen=True)
class _Node:
    id: str
    class_type: str
    inputs: dict[str, Any]


def is_comfyui_graph(record: dict[str, Any]) -> bool:
    return any(isinstance(node, dict) and "class_type" in node for node in record.values())


def find_graph_prompts(record: dict[str, Any]) -> tuple[str, str]:
    """Return the prompt and the negative prompt. Raise InputError unless one prompt is certain."""
    graph = _Graph(record)
    samplers_by_prompt: dict[str, _Node] = {}
    for sampler in graph.find_samplers():
        if prompt := graph.trace_conditioning(sampler, "positive"):
            samplers_by_prompt.setdefault(prompt, sampler)
    if not samplers_by_prompt:
        raise InputError("its ComfyUI graph has no sampler that is linked to a text prompt")
    if len(samplers_by_prompt) > 1:
        listing = [
            f"{shorten(prompt, 60)!r} (node {sampler.id})"
            for prompt, sampler in samplers_by_prompt.items()
        ]
        raise InputError(
            f"its ComfyUI graph is ambiguous, because its samplers have {len(listing)} different "
            f"prompts: {', '.join(listing[:MAX_LISTED_PROMPTS])}"
        )
    [(prompt, sampler)] = samplers_by_prompt.items()
    try:
        return prompt, graph.trace_conditioning(sampler, "negative")
    except InputError:  # A negative prompt is never verified, so the prompt is usable without it.
        return prompt, ""


class _Graph:
    def __init__(self, record: dict[str, Any]) -> None:
        self._nodes = {
            node_id: _Node(node_id, str(node.get("class_type")), node["inputs"])
            for node_id, node in record.items()
            if isinstance(node, dict) and isinstance(node.get("inputs"), dict)
        }
        self._strings: dict[str, str] = {}

    def find_samplers(self) -> list[_Node]:
        """Return the samplers that feed a saved image. A detailer counts only if there is none."""
        nodes = list(self._nodes.values())
        if outputs := [node for node in nodes if "save" in node.class_type.lower()]:
            nodes = list(self._walk_inputs(outputs))
        consumers = [node for node in nodes if node.inputs.keys() & {"positive", "guider"}]
        samplers = [node for node in consumers if "sampler" in node.class_type.lower()] or consumers
        if len(samplers) > MAX_SAMPLERS:
            raise InputError(f"its ComfyUI graph has more than {MAX_SAMPLERS} samplers")
        return samplers

    def trace_conditioning(self, sampler: _Node, polarity: Polarity) -> str:
        """Follow the `polarity` conditioning of `sampler` to its text encoders, and join them."""
        start = self._get_source(sampler.inputs.get("guider")) or sampler
        if polarity == "negative" and polarity not in start.inputs:
            return ""
        texts, visited_ids, stack = [], set(), [start]
        while stack:
            node = stack.pop()
            if node.id in visited_ids or node.class_type == "ConditioningZeroOut":
                continue
            visited_ids.add(node.id)
            names = [name for name in node.inputs if name.startswith("cond")]
            values = [
                node.inputs[name] for name in ([polarity] if polarity in node.inputs else names)
            ]
            if sources := list(filter(None, map(self._get_source, values))):
                stack += reversed(sources)
            else:
                texts.append(self._read_text(node, (polarity, *TEXT_INPUTS)).strip())
        return ", ".join(dict.fromkeys(filter(None, texts)))

    def _get_source(self, value: Any) -> _Node | None:
        """Return the node that `value` links to. A link is [node id, output index]."""
        return self._nodes.get(str(value[0])) if isinstance(value, list) and value else None

    def _walk_inputs(self, nodes: list[_Node]) -> Iterator[_Node]:
        visited_ids, stack = set(), list(nodes)
        while stack:
            if (node := stack.pop()).id not in visited_ids:
                visited_ids.add(node.id)
                yield node
                stack += filter(None, map(self._get_source, node.inputs.values()))

    def _read_text(self, node: _Node, names: tuple[str, ...], depth: int = 0) -> str:
        texts = (self._resolve_string(node.inputs.get(name), depth) for name in names)
        return next(filter(str.strip, texts), "")

    def _resolve_string(self, value: Any, depth: int) -> str:
        if (node := self._get_source(value)) is None:
            return value if isinstance(value, str) else ""
        if node.id not in self._strings:
            self._strings[node.id] = self._evaluate_string_node(node, depth + 1)[:MAX_STRING_LENGTH]
        return self._strings[node.id]

    def _evaluate_string_node(self, node: _Node, depth: int) -> str:
        """Evaluate a constant or a concatenation. The graph stores no other node's output."""
        inputs = node.inputs
        if depth <= MAX_STRING_DEPTH and "concat" in node.class_type.lower():
            names = sorted(name for name in inputs if name.startswith(("text", "string")))
            parts = (self._resolve_string(inputs[name], depth) for name in names)
            delimiter = self._resolve_string(
                inputs.get("delimiter", inputs.get("separator")), depth
            )
            return delimiter.join(filter(None, parts))
        names = [name for name in inputs if name.lower() in TEXT_INPUTS]
        is_constant = len(inputs) == 1 or "populated_text" in names or "Show" in node.class_type
        if depth <= MAX_STRING_DEPTH and names and is_constant:
            return self._read_text(node, ("populated_text", *names), depth)
        raise InputError(
            f"its ComfyUI graph computes the prompt in node {node.id} "
            f"({shorten(node.class_type, 60)}), whose output is not stored"
        )
