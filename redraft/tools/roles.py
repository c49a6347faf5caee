"""The protocols that backends implement, one for each role and for each optional method.

Images are upright RGB Pillow images. Boxes are in pixels. Masks are boolean arrays of shape
(height, width). Test for an optional method with `isinstance(backend, ItsProtocol)`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from redraft.imaging.masks import Mask
from redraft.scene.box import Box
from redraft.scene.layout import Layout
from redraft.scene.operations import Operation
from redraft.schema import FrozenModel


class Capabilities(FrozenModel):
    """What a backend declares in its optional `capabilities` attribute."""

    nouns: list[str] | None = None  # The only classes that it can generate. None: any.
    photographic: bool = True  # Whether its pixels may be pasted into a user's image.
    paints: bool = True  # Whether it can inpaint a named object into a given region.
    copies_pixels: bool = False  # An editor that fills a mask only from the surrounding pixels.
    # An editor with both methods whose `edit_image` is used only where `blend` cannot be.
    prefers_masks: bool = False
    uniform_background: bool = False  # A generator of small objects on a flat background.
    calibrated: bool = True  # Whether a detector's scores were fitted on labeled boxes.
    size: int | None = None  # The native image side, in pixels.
    min_side: int | None = None  # Limits on the width and height of a generated image, in pixels.
    max_side: int | None = None
    token_limit: int | None = None  # The maximum prompt length, in tokens.
    paid: bool = False  # Whether a call may cost money.
    remote: bool = False  # Whether a call sends prompts or images to a server.


def get_capabilities(backend: object) -> Capabilities:
    return getattr(backend, "capabilities", Capabilities())


@runtime_checkable
class Loadable(Protocol):
    def load_model(self) -> object:
        """Load the weights now, so that a failure precedes any paid call."""
        ...


def preload_backend(backend: object) -> None:
    """Call `backend.load_model()` if `backend` is `Loadable`."""
    if isinstance(backend, Loadable):
        backend.load_model()


@dataclass
class BackendWrapper:
    """The base of wrappers. A method that a subclass does not define is not forwarded."""

    backend: Any

    @property
    def capabilities(self) -> Capabilities:
        return get_capabilities(self.backend)

    def load_model(self) -> None:
        preload_backend(self.backend)


@dataclass(frozen=True)
class Drawing:
    """A text-to-image request. None selects the model's default."""

    prompt: str
    seed: int
    negative_prompt: str = ""
    size: tuple[int, int] | None = None  # (width, height), in pixels.
    steps: int | None = None
    guidance: float | None = None


class Generator(Protocol):
    def generate(self, drawing: Drawing) -> Image: ...


@runtime_checkable
class TokenCounter(Protocol):
    def count_tokens(self, text: str) -> int:
        """Return the length of `text` in the units of `Capabilities.token_limit`."""
        ...


class Detection(NamedTuple):
    noun: str
    box: Box
    score: float  # The probability that the box is one real, separate `noun`.


class Detector(Protocol):
    def detect(self, image: Image, nouns: list[str]) -> list[Detection]:
        """Return one detection per object. Those of other classes are obstacles to edits."""
        ...


@runtime_checkable
class RefiningDetector(Protocol):
    def refine_detections(
        self, image: Image, detections: list[Detection], nouns: list[str], /
    ) -> list[Detection]:
        """Return `detections`, with those of `nouns` revised by a slower second pass."""
        ...


@runtime_checkable
class TilingDetector(RefiningDetector, Protocol):
    def detect_with_tiles(
        self, image: Image, nouns: list[str], searched_nouns: list[str], /
    ) -> list[Detection]:
        """Like `detect`, but only a missing or small one of `searched_nouns` causes tiling."""
        ...


class Segmenter(Protocol):
    def segment(self, image: Image, boxes: list[Box]) -> list[Mask]:
        """Return the mask of each box's object, at the size of `image`."""
        ...


@dataclass(frozen=True)
class Patch:
    """An inpainting request: a crop of any size, and the mask `holes` of the pixels to fill."""

    image: Image
    holes: Mask
    prompt: str  # Describes the crop after the edit.
    seed: int
    negative_prompt: str = ""
    # The denoising strength, as in img2img: 1 starts from noise, less keeps some of the content.
    strength: float = 1.0
    keep_out: Mask | None = None  # Other objects, which must not be copied into `holes`.

    @property
    def is_seam_pass(self) -> bool:
        """Whether the content of `holes` should mostly be kept, and only its edges smoothed."""
        return self.strength < 0.5


@runtime_checkable
class Editor(Protocol):
    def blend(self, patch: Patch) -> Image:
        """Return the whole crop, at its size. The caller pastes back only the masked region."""
        ...


@dataclass(frozen=True)
class EditRequest:
    """A request to edit `image` as the natural-language `instruction` describes."""

    image: Image
    instruction: str
    seed: int


@runtime_checkable
class InstructionEditor(Protocol):
    def edit_image(self, request: EditRequest) -> Image:
        """Return the whole edited image, at any size. The caller pastes back the changed region."""
        ...


@runtime_checkable
class ConditionalEditor(Protocol):
    def require_editing_support(self) -> None:
        """Raise CannotEditError if the configured model cannot edit."""
        ...


@runtime_checkable
class RecomposingEditor(Protocol):
    def recompose_image(
        self,
        image: Image,
        operations: list[Operation],
        target_layout: Layout,
        segmenter: Segmenter,
        seed: int,
        negative_prompt: str = "",
        /,
        *,
        detector: Detector | None = None,
    ) -> Image:
        """Apply SLD's latent operations to the whole image. Every pixel may change."""
        ...


class Scorer(Protocol):
    def score_texts(self, images: list[Image], texts: list[str]) -> NDArray[np.floating]:
        """Return image-text match logits of shape (len(images), len(texts)). Higher is closer."""
        ...


@runtime_checkable
class QualityScorer(Protocol):
    def score_quality(self, image: Image) -> float | None:
        """Return the log odds that people prefer `image` to a typical one, or None to abstain."""
        ...


class TextLine(NamedTuple):
    text: str  # As written in the image, with no spelling correction.
    box: Box
    score: float  # The probability that `text` was read correctly.


class TextReader(Protocol):
    def read_text(self, image: Image) -> list[TextLine]:
        """Return each line of written text, from top to bottom."""
        ...


@runtime_checkable
class LimitedTextReader(Protocol):
    def supports_text(self, text: str) -> bool:
        """Return whether `read_text` can output every character of `text`."""
        ...


class Question(NamedTuple):
    """Whether the image, or the region in `box`, shows `claim`, which is untrusted user text."""

    claim: str  # Completes the sentence "The image shows ...".
    box: Box | None = None


class Judge(Protocol):
    def ask(self, image: Image, questions: list[Question]) -> list[float]:
        """Return the probability of yes for each question. 0.5 is an abstention."""
        ...


@runtime_checkable
class CountingJudge(Protocol):
    def count(self, image: Image, noun: str) -> list[float] | None:
        """Return the relative likelihood of each count from 0, or None to abstain."""
        ...
