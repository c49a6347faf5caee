"""Stores each paid response on disk as it arrives.

A node may make several paid calls. When it runs again after a kill, it replays the stored
responses, and pays again only for the call that was in flight. The bytes that the `encode_*`
functions return are part of the stored format: a change makes interrupted runs pay again.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from io import BytesIO
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from redraft.files import write_atomically
from redraft.imaging.encoding import encode_png
from redraft.imaging.masks import Mask
from redraft.scene.box import Box
from redraft.tools.chat.structured_output import Completion, Message
from redraft.tools.meter import get_step_cost, record_usage
from redraft.tools.roles import (
    BackendWrapper,
    ConditionalEditor,
    CountingJudge,
    Detection,
    Drawing,
    Editor,
    EditRequest,
    InstructionEditor,
    Patch,
    Question,
    RefiningDetector,
    TextLine,
    TokenCounter,
)
from redraft.tools.validation import validate_image

RECEIPT_FILES = "receipt-*.json"


@dataclass(frozen=True)
class ResponseCache:
    run_directory: Path
    previous_paid_calls: int  # The run's paid calls before this node.

    def fetch_json(self, request: bytes, call: Callable[[], Any]) -> Any:
        """Return the stored response to `request`, or store and return that of `call`.

        The key includes the call's index in the run, since a later round may repeat a request.
        """
        cost_before = get_step_cost()
        digest = blake2b(request, digest_size=8).hexdigest()
        key = f"{self.previous_paid_calls + cost_before.paid_calls}-{digest}"
        path = self.run_directory / RECEIPT_FILES.replace("*", key)
        if path.exists():
            receipt = json.loads(path.read_bytes())
            record_usage(**receipt["cost"])
            return receipt["reply"]
        response = call()
        cost = (get_step_cost() - cost_before).model_dump(exclude={"seconds", "model_seconds"})
        write_atomically(path, json.dumps({"reply": response, "cost": cost}))
        return response

    def fetch_image(
        self, role: str, request: bytes, call: Callable[[], Image.Image]
    ) -> Image.Image:
        return _decode_image(
            self.fetch_json(request, lambda: _encode_image(validate_image(call(), role)))
        )

    def fetch_labeled_boxes[Record: (Detection, TextLine)](
        self, record_type: type[Record], request: bytes, call: Callable[[], list[Record]]
    ) -> list[Record]:
        rows = self.fetch_json(
            request, lambda: [(label, box.xyxy, score) for label, box, score in call()]
        )
        return [record_type(label, Box.of(*xyxy), score) for label, xyxy, score in rows]


def _encode_image(image: Image.Image) -> str:
    return b64encode(encode_png(image)).decode()


def _decode_image(text: str) -> Image.Image:
    return Image.open(BytesIO(b64decode(text)))


def encode_generation_request(drawing: Drawing) -> bytes:
    fields = ("prompt", "seed", "negative_prompt", "size", "steps", "guidance")
    arguments = ", ".join(f"{field}={getattr(drawing, field)!r}" for field in fields)
    return f"Drawing({arguments})".encode()


def encode_inpainting_request(patch: Patch) -> bytes:
    parameters = repr((patch.prompt, patch.negative_prompt, patch.seed, patch.strength))
    return parameters.encode() + patch.image.tobytes() + patch.holes.tobytes()


def encode_edit_request(request: EditRequest) -> bytes:
    return encode_image_query("edit_image", request.image, request.instruction, request.seed)


def encode_chat_request(messages: list[Message], schema: dict[str, Any]) -> bytes:
    return json.dumps([messages, schema]).encode()


def encode_image_query(method: str, image: Image.Image, *arguments: object) -> bytes:
    parameters = json.dumps([method, image.size, *arguments], default=lambda box: box.xyxy)
    return parameters.encode() + image.tobytes()


@dataclass
class CachedBackend(BackendWrapper):
    cache: ResponseCache


class CachedGenerator(CachedBackend):
    def generate(self, drawing: Drawing) -> Image.Image:
        request = encode_generation_request(drawing)
        return self.cache.fetch_image("generator", request, lambda: self.backend.generate(drawing))


class CachedTokenCountingGenerator(CachedGenerator):
    def count_tokens(self, text: str) -> int:
        return int(self.backend.count_tokens(text))


class CachedConditionalEditor(CachedBackend):
    def require_editing_support(self) -> None:
        if isinstance(self.backend, ConditionalEditor):
            self.backend.require_editing_support()


class CachedEditor(CachedConditionalEditor):
    def blend(self, patch: Patch) -> Image.Image:
        request = encode_inpainting_request(patch)
        return self.cache.fetch_image("editor", request, lambda: self.backend.blend(patch))


class CachedInstructionEditor(CachedConditionalEditor):
    def edit_image(self, request: EditRequest) -> Image.Image:
        return self.cache.fetch_image(
            "editor", encode_edit_request(request), lambda: self.backend.edit_image(request)
        )


@runtime_checkable
class _MaskAndInstructionEditor(Editor, InstructionEditor, Protocol):
    """An editor with both `blend` and `edit_image`."""


class CachedMaskAndInstructionEditor(CachedEditor, CachedInstructionEditor):
    pass


class CachedDetector(CachedBackend):
    def detect(self, image: Image.Image, nouns: list[str]) -> list[Detection]:
        request = encode_image_query("detect", image, nouns)
        return self.cache.fetch_labeled_boxes(
            Detection, request, lambda: self.backend.detect(image, nouns)
        )


class CachedRefiningDetector(CachedDetector):
    def refine_detections(
        self, image: Image.Image, detections: list[Detection], nouns: list[str]
    ) -> list[Detection]:
        return self.cache.fetch_labeled_boxes(
            Detection,
            encode_image_query("refine_detections", image, detections, nouns),
            lambda: self.backend.refine_detections(image, detections, nouns),
        )


class CachedSegmenter(CachedBackend):
    def segment(self, image: Image.Image, boxes: list[Box]) -> list[Mask]:
        encoded_masks = self.cache.fetch_json(
            encode_image_query("segment", image, boxes),
            lambda: [
                _encode_image(Image.fromarray(mask)) for mask in self.backend.segment(image, boxes)
            ],
        )
        return [np.asarray(_decode_image(text).convert("L")) > 0 for text in encoded_masks]


class CachedScorer(CachedBackend):
    def score_texts(self, images: list[Image.Image], texts: list[str]) -> NDArray[np.floating]:
        request = json.dumps(texts).encode() + b"".join(
            encode_image_query("score_texts", image) for image in images
        )
        rows = self.cache.fetch_json(
            request, lambda: self.backend.score_texts(images, texts).tolist()
        )
        return np.reshape(rows, (len(images), len(texts)))


class CachedTextReader(CachedBackend):
    def read_text(self, image: Image.Image) -> list[TextLine]:
        request = encode_image_query("read_text", image)
        return self.cache.fetch_labeled_boxes(
            TextLine, request, lambda: self.backend.read_text(image)
        )

    def supports_text(self, text: str) -> bool:
        return bool(self.backend.supports_text(text))


class CachedJudge(CachedBackend):
    def ask(self, image: Image.Image, questions: list[Question]) -> list[float]:
        request = encode_image_query("ask", image, questions)
        return list(self.cache.fetch_json(request, lambda: self.backend.ask(image, questions)))


class CachedCountingJudge(CachedJudge):
    def count(self, image: Image.Image, noun: str) -> list[float] | None:
        request = encode_image_query("count", image, noun)
        likelihoods = self.cache.fetch_json(request, lambda: self.backend.count(image, noun))
        return list(likelihoods) if likelihoods else None


class CachedChatBackend(CachedBackend):
    def complete(self, messages: list[Message], schema: dict[str, Any]) -> Completion:
        request = encode_chat_request(messages, schema)
        return Completion(
            *self.cache.fetch_json(request, lambda: self.backend.complete(messages, schema))
        )


# By role: the first wrapper whose protocol the backend implements is used.
CACHE_WRAPPERS: dict[str, list[tuple[type, type[CachedBackend]]]] = {
    "generator": [(TokenCounter, CachedTokenCountingGenerator), (object, CachedGenerator)],
    "editor": [
        (_MaskAndInstructionEditor, CachedMaskAndInstructionEditor),
        (InstructionEditor, CachedInstructionEditor),
        (object, CachedEditor),
    ],
    "detector": [(RefiningDetector, CachedRefiningDetector), (object, CachedDetector)],
    "segmenter": [(object, CachedSegmenter)],
    "scorer": [(object, CachedScorer)],
    "ocr": [(object, CachedTextReader)],
    "judge": [(CountingJudge, CachedCountingJudge), (object, CachedJudge)],
}


def add_response_cache(role: str, backend: object, cache: ResponseCache) -> CachedBackend:
    """Wrap a paid `backend`. A role without a wrapper raises KeyError: none goes uncached."""
    return next(
        wrapper(backend, cache)
        for protocol, wrapper in CACHE_WRAPPERS[role]
        if isinstance(backend, protocol)
    )
