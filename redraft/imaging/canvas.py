"""An image under edit, with a record of every changed pixel.

Masks and inpainting use the working image: a window around the edits, downscaled to at most
`MAX_WORKING_SIDE` pixels. Only pasting is at full resolution, so the cost depends little on the
image size.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import (
    Mask,
    Weights,
    compute_bounding_box,
    extrapolate_pixels,
    get_box_slices,
)
from redraft.scene.box import Box, compute_crop_box

MIN_WINDOW_SIDE = 256
MAX_WORKING_SIDE = 1024


class Cutout(NamedTuple):
    """An object at full resolution. `box` is its detected box, in the pixels of `image`."""

    image: Image.Image
    alpha: Image.Image
    box: Box


class Canvas:
    def __init__(
        self,
        image: DecodedImage,
        edit_box: Box,
        min_side: int = MIN_WINDOW_SIDE,
        max_working_side: int = MAX_WORKING_SIDE,
    ) -> None:
        self._source = image
        self.alpha = image.alpha.copy() if image.alpha else None
        self.image_bounds = Box.of(0, 0, *image.rgb.size)
        self.window = compute_crop_box(edit_box, 2, min_side, self.image_bounds)
        self.scale = min(max_working_side / max(self.window.width, self.window.height), 1)
        self.size = round(self.window.width * self.scale), round(self.window.height * self.scale)
        self.shape = self.size[::-1]
        self._current_image = image.opaque_rgb  # Shared with `image` until the first write.
        self._working_image: Image.Image | None = None

    @property
    def image(self) -> Image.Image:
        """The full image, for writing. Access discards the cached working image."""
        if self._current_image is self._source.opaque_rgb:
            self._current_image = self._current_image.copy()
        self._working_image = None
        return self._current_image

    @cached_property
    def changed(self) -> Image.Image:
        return Image.new("1", self._source.rgb.size)

    def get_working_image(self, image: Image.Image | None = None) -> Image.Image:
        """Return the window of `image` at working resolution. The default is the current image."""
        if image is None:
            self._working_image = self._working_image or self.get_working_image(self._current_image)
            return self._working_image.copy()
        return image.resize(self.size, Image.Resampling.BICUBIC, self.window.xyxy, reducing_gap=2)

    def to_working_coordinates(self, box: Box) -> Box:
        return box.translate_by(-self.window.left, -self.window.top).scale_coordinates(self.scale)

    def to_image_coordinates(self, working_box: Box) -> Box:
        return working_box.scale_coordinates(1 / self.scale).translate_by(*self.window.xyxy[:2])

    def import_mask(self, mask: Mask, source: Canvas) -> Mask:
        """Resample `mask` from the working coordinates of `source`, a canvas of the same image."""
        extent = source.to_working_coordinates(self.window).xyxy
        resampled = (
            Image.fromarray(mask)
            .convert("L")
            .transform(self.size, Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR)
        )
        return np.asarray(resampled) > 127

    def _upscale_region(
        self, weights: Weights, *images: Image.Image
    ) -> tuple[Box, list[Image.Image]]:
        """Return the full-resolution box of nonzero `weights`, and `[weights, *images]` in it."""
        region = (compute_bounding_box(weights > 0) or Box.of(0, 0, 1, 1)).scale_coordinates(
            1 / self.scale
        )
        region = Box.of(*region.pixel_xyxy).clip_to(
            Box.of(0, 0, self.window.width, self.window.height)
        )
        working_box = region.scale_coordinates(self.scale).clip_to(Box.of(0, 0, *self.size))
        size = round(region.width), round(region.height)
        layers = [Image.fromarray((weights * 255).round().astype(np.uint8)), *images]
        layers = [
            layer.resize(size, Image.Resampling.BILINEAR, working_box.xyxy) for layer in layers
        ]
        return region.translate_by(self.window.left, self.window.top), layers

    def extract_cutout(self, weights: Weights, box: Box) -> Cutout:
        """Copy the full-resolution pixels under `weights`, which have the working shape."""
        region, (alpha,) = self._upscale_region(weights)
        image = self._current_image.crop(region.pixel_xyxy)
        if self.alpha:
            alpha = ImageChops.multiply(alpha, self.alpha.crop(region.pixel_xyxy))
        return Cutout(image, alpha, box.translate_by(-region.left, -region.top))

    def paste_working_image(self, image: Image.Image, weights: Weights) -> None:
        """Composite `image` under `weights`. Both are at working resolution."""
        region, (alpha, layer) = self._upscale_region(weights, image)
        self._paste(layer, alpha, region.pixel_xyxy[:2])

    def transform_region(
        self, working_box: Box, weights: Weights, transform: Callable[[Image.Image], Image.Image]
    ) -> None:
        """Apply `transform` to `working_box` at full resolution, and composite under `weights`."""
        crop_xyxy = self.to_image_coordinates(working_box).clip_to(self.window).pixel_xyxy
        region, (alpha,) = self._upscale_region(weights)
        layer = transform(self._current_image.crop(crop_xyxy)).crop(
            region.translate_by(-crop_xyxy[0], -crop_xyxy[1]).pixel_xyxy
        )
        self._paste(layer, alpha, region.pixel_xyxy[:2])

    def paste_cutout(self, cutout: Cutout, box: Box, opaque: bool = True) -> None:
        """Paste `cutout` at the bottom center of `box`, keeping its aspect ratio."""
        left, top, right, bottom = _compute_paste_box(cutout, box).pixel_xyxy
        size = right - left, bottom - top
        alpha = cutout.alpha.resize(size, Image.Resampling.BILINEAR)
        self._paste(cutout.image.resize(size, Image.Resampling.LANCZOS), alpha, (left, top))
        if self.alpha and opaque:
            self.alpha.paste(255, (left, top), alpha)

    def compute_footprint(self, cutout: Cutout, box: Box) -> Mask:
        """Return the working-resolution mask that `paste_cutout` would cover."""
        left, top, right, bottom = self.to_working_coordinates(
            _compute_paste_box(cutout, box)
        ).pixel_xyxy
        footprint = Image.new("L", self.size)
        footprint.paste(cutout.alpha.resize((right - left, bottom - top)), (left, top))
        return np.asarray(footprint) > 127

    def set_opacity(self, inpaint_mask: Mask, opaque: bool) -> None:
        """Make `inpaint_mask` opaque, or else extrapolate its alpha from the surrounding pixels."""
        if self.alpha and (box := compute_bounding_box(inpaint_mask)):
            opacity = np.asarray(self.get_working_image(self.alpha), np.float32)[..., None].copy()
            slices = get_box_slices(box.pad_by(4))
            opacity[slices] = (
                255 if opaque else extrapolate_pixels(opacity[slices], ~inpaint_mask[slices])
            )
            fill = Image.fromarray(opacity[..., 0].round().astype(np.uint8))
            region, (alpha, layer) = self._upscale_region(inpaint_mask.astype(np.float32), fill)
            self.alpha.paste(layer, region.pixel_xyxy[:2], alpha)

    def _paste(self, layer: Image.Image, alpha: Image.Image, top_left: tuple[int, int]) -> None:
        self.image.paste(layer, top_left, alpha)
        self.changed.paste(1, top_left, alpha.point([0] + [255] * 255, "1"))

    def get_result(self) -> DecodedImage:
        rgb = self.image
        if self.alpha:
            rgb = Image.composite(rgb, self._source.rgb, self.changed)
        return replace(self._source, rgb=rgb, alpha=self.alpha)


def _compute_paste_box(cutout: Cutout, box: Box) -> Box:
    """Return the integer box of `cutout.image` that fits `cutout.box` into `box`."""
    scale = min(box.width / cutout.box.width, box.height / cutout.box.height)
    width, height = (max(round(side * scale), 1) for side in cutout.image.size)
    top_left = round(box.x - cutout.box.x * scale), round(box.bottom - cutout.box.bottom * scale)
    return Box.of(0, 0, width, height).translate_by(*top_left)
