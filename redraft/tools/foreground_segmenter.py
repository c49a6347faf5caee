"""The segmenter wrapper for generators that declare the `uniform_background` capability."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from PIL.Image import Image

from redraft.imaging.foreground import extract_object_mask, is_clip_art
from redraft.imaging.masks import Mask
from redraft.scene.box import Box

if TYPE_CHECKING:
    from redraft.tools.sam import SamSegmenter


@dataclass(frozen=True)
class ForegroundSegmenter:
    """Segments clip art by background subtraction, which keeps the thin parts that SAM misses.

    Touching or low-contrast objects, and large or textured images, go to `segmenter`.
    """

    segmenter: SamSegmenter

    def load_model(self) -> object:
        return self.segmenter.load_model()

    def segment(self, image: Image, boxes: list[Box]) -> list[Mask]:
        if not is_clip_art(image):
            return self.segmenter.segment(image, boxes)
        masks = {
            box: mask for box in boxes if (mask := extract_object_mask(image, box)) is not None
        }
        if remaining := [box for box in boxes if box not in masks]:
            masks |= zip(remaining, self.segmenter.segment(image, remaining), strict=True)
        return [masks[box] for box in boxes]
