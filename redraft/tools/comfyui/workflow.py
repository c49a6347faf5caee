"""Reads a workflow in API format, and finds the inputs that a request sets."""

from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from json import detect_encoding
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from redraft.errors import InputError, extract_validation_issue

MAX_WORKFLOW_BYTES = 20 * 2**20
EXPORT_ADVICE = "In ComfyUI, save it with File > Export (API)."
TITLE_PREFIX = "redraft:"  # A node titled redraft:prompt, for example, is selected as the prompt.
TEXT_INPUTS = {"text", "prompt", "text_g", "text_l", "clip_l", "clip_g", "t5xxl"}
TITLED_TEXT_INPUTS = {*TEXT_INPUTS, "value", "string"}
SAMPLER_CLASS_WORDS = ("Sampler", "Guider")


class _NodeMetadata(BaseModel):
    title: str = ""


class Node(BaseModel):
    model_config = ConfigDict(extra="allow")

    class_type: str
    inputs: dict[str, Any] = {}
    metadata: _NodeMetadata = Field(_NodeMetadata(), alias="_meta")

    def get_links(self) -> dict[str, tuple[str, int]]:
        """Return the source node's id and output index for each linked input."""
        links = {}
        for name, value in self.inputs.items():
            match value:
                case [str(node_id), int(output_index)]:
                    links[name] = (node_id, output_index)
        return links


class InputKey(NamedTuple):
    node_id: str
    name: str


@dataclass(frozen=True)
class Workflow:
    path: Path
    nodes: dict[str, Node]  # In topological order.

    def get_value(self, key: InputKey) -> Any:
        return self.nodes[key.node_id].inputs[key.name]

    def create_prompt(self, values: dict[InputKey, Any]) -> dict[str, Any]:
        """Return the JSON graph for the server, with `values` in place of literals or links."""
        graph = {node_id: node.model_dump(by_alias=True) for node_id, node in self.nodes.items()}
        for (node_id, name), value in values.items():
            graph[node_id]["inputs"][name] = value
        return graph

    def find_inputs(self, names: set[str], node_ids: Iterable[str] | None = None) -> list[InputKey]:
        """Return the inputs with one of `names`, of `node_ids` or else of all nodes."""
        return [
            InputKey(node_id, name)
            for node_id in (self.nodes if node_ids is None else node_ids)
            for name in self.nodes[node_id].inputs
            if name in names
        ]

    def find_prompt_inputs(self) -> list[InputKey]:
        if titled_inputs := self.find_inputs(TITLED_TEXT_INPUTS, self._find_titled("prompt")):
            return titled_inputs
        inputs = self._trace_text_inputs({"positive", "conditioning", "cond1"}, "negative")
        inputs = inputs or self.find_inputs({"prompt"})  # A node that encodes and samples.
        first_values = {key.node_id: repr(self.get_value(key)) for key in reversed(inputs)}
        # A base model and its refiner repeat one text.
        if len(set(first_values.values())) != 1:
            raise self._create_selection_error("prompt", "positive text", first_values)
        return inputs

    def find_negative_inputs(self) -> list[InputKey]:
        inputs = self.find_inputs(TITLED_TEXT_INPUTS, self._find_titled("negative"))
        inputs = inputs or self._trace_text_inputs({"negative"}, "positive")
        # Distilled models pass the positive conditioning, zeroed, as the negative one.
        prompt_inputs = self.find_prompt_inputs()
        return [
            key
            for key in inputs + self.find_inputs({"negative_prompt"})
            if key not in prompt_inputs
        ]

    def find_size_nodes(self) -> list[str]:
        """Return the empty latents, then the other nodes that repeat the first one's size."""
        sizes = {
            node_id: (node.inputs["width"], node.inputs["height"])
            for node_id, node in self.nodes.items()
            if {"width", "height"} <= node.inputs.keys()
        }
        latent_ids = [node_id for node_id in sizes if "Empty" in self.nodes[node_id].class_type]
        latent_sizes = [sizes[node_id] for node_id in latent_ids[:1]]
        repeating_ids = [node_id for node_id, size in sizes.items() if size in latent_sizes]
        return list(dict.fromkeys(latent_ids + repeating_ids))

    def find_image_node(self) -> str:
        node_ids = self._find_titled("image") or self._find_class("LoadImage")
        if len(node_ids) != 1:
            raise self._create_selection_error("image", "LoadImage", node_ids)
        return node_ids[0]

    def uses_mask(self) -> bool:
        """Return whether a node reads the second output of the input image's node, its mask."""
        mask_link = (self.find_image_node(), 1)
        return any(mask_link in node.get_links().values() for node in self.nodes.values())

    def list_output_nodes(self) -> list[str]:
        """Return node ids by preference: titled, SaveImage, any other; each with the last first."""
        node_ids = self._find_titled("output") or [*self.nodes, *self._find_class("SaveImage")]
        return node_ids[::-1]

    def _find_titled(self, purpose: str) -> list[str]:
        return [
            node_id
            for node_id, node in self.nodes.items()
            if node.metadata.title.strip().lower() == TITLE_PREFIX + purpose
        ]

    def _find_class(self, class_type: str) -> list[str]:
        return [node_id for node_id, node in self.nodes.items() if node.class_type == class_type]

    def _trace_text_inputs(self, sampler_inputs: set[str], opposite: str) -> list[InputKey]:
        """Follow conditioning upstream from the samplers' `sampler_inputs` to text encoders."""
        pending_ids = [
            source_id
            for node in self.nodes.values()
            if any(word in node.class_type for word in SAMPLER_CLASS_WORDS)
            for name, (source_id, _) in node.get_links().items()
            if name in sampler_inputs
        ]
        visited_ids: set[str] = set()
        inputs = []
        while pending_ids:
            if (node_id := pending_ids.pop()) in visited_ids:
                continue
            visited_ids.add(node_id)
            if text_inputs := self.find_inputs(TEXT_INPUTS, [node_id]):
                inputs += text_inputs
                continue
            # ControlNet and inpainting nodes pass both polarities through.
            pending_ids += [
                source_id
                for name, (source_id, _) in self.nodes[node_id].get_links().items()
                if name != opposite and (name.startswith("cond") or name in sampler_inputs)
            ]
        return inputs

    def _create_selection_error(
        self, purpose: str, node_kind: str, node_ids: Iterable[str]
    ) -> InputError:
        listed_ids = ", ".join(sorted(node_ids))
        found = (
            f"several {node_kind} nodes ({listed_ids})" if listed_ids else f"no {node_kind} node"
        )
        return InputError(
            f"The workflow {self.path} has {found}. Give the node that takes the {purpose} the "
            f"title {TITLE_PREFIX}{purpose}, and export the workflow again."
        )


def load_workflow(path: Path) -> Workflow:
    """Raise InputError unless `path` holds an acyclic graph in API format."""
    document = _read_json(path)
    match document:
        case {"nodes": list()}:
            raise InputError(
                f"The workflow {path} is in UI format, not API format. {EXPORT_ADVICE}"
            )
        case {"prompt": dict(graph)} if "class_type" not in graph:  # A saved request body.
            document = graph
    try:
        nodes = TypeAdapter(dict[str, Node]).validate_python(document)
    except ValidationError as error:
        raise InputError(
            f"The workflow {path} is not in API format ({extract_validation_issue(error)}). "
            f"{EXPORT_ADVICE}"
        ) from None
    sources = {
        node_id: [source_id for source_id, _ in node.get_links().values()]
        for node_id, node in nodes.items()
    }
    try:
        return Workflow(
            path, {node_id: nodes[node_id] for node_id in TopologicalSorter(sources).static_order()}
        )
    except KeyError as error:
        raise InputError(f"The workflow {path} links to the missing node {error}.") from None
    except CycleError as error:
        raise InputError(f"The workflow {path} has a cycle: {error.args[1]}.") from None


def _read_json(path: Path) -> Any:
    try:
        if not path.is_file():
            raise InputError(f"There is no workflow file at {path}. Use comfyui:WORKFLOW.json.")
        if path.stat().st_size > MAX_WORKFLOW_BYTES:
            raise InputError(f"The workflow {path} exceeds {MAX_WORKFLOW_BYTES // 2**20} MiB.")
        content = path.read_bytes()
        return from_json(content.decode(detect_encoding(content)), allow_inf_nan=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the workflow {path} as JSON: {error}. {EXPORT_ADVICE}"
        ) from None
