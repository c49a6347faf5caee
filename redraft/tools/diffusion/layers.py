"""SLD's layers in pixel space: a full image, and a mask of the region to composite."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL.Image import Image, Resampling, Transform, composite, fromarray

from redraft.imaging.masks import Mask
from redraft.scene.box import Box


class Layer(NamedTuple):
    image: Image
    mask: Mask

    def composite_over(self, canvas: Image) -> Image:
        return composite(self.image, canvas, fromarray(self.mask))

    def transform_to_box(self, source_box: Box, target_box: Box, canvas: Image) -> Layer:
        """Translate and scale the layer uniformly, so that `source_box` is centered in
        `target_box`.

        The result has the size of `canvas`, which fills the area outside the transformed image.
        """
        scale = min(target_box.width / source_box.width, target_box.height / source_box.height)
        inverse_affine = (
            1 / scale,
            0,
            source_box.x - target_box.x / scale,
            0,
            1 / scale,
            source_box.y - target_box.y / scale,
        )
        mask = fromarray(self.mask).transform(canvas.size, Transform.AFFINE, inverse_affine)
        transformed = self.image.convert("RGBA")
        transformed = transformed.transform(
            canvas.size, Transform.AFFINE, inverse_affine, Resampling.BICUBIC
        )
        return Layer(composite(transformed.convert("RGB"), canvas, transformed), np.asarray(mask))


def sort_layers_by_area(layers: Iterable[Layer]) -> list[Layer]:
    """Sort by descending mask area, so that small objects are composited last and stay visible."""
    return sorted(layers, key=lambda layer: -int(layer.mask.sum()))


def flatten_layers(canvas: Image, layers: Iterable[Layer]) -> Image:
    for layer in sort_layers_by_area(layers):
        canvas = layer.composite_over(canvas)
    return canvas
