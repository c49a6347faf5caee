"""The axis-aligned bounding box."""

from collections.abc import Iterable
from math import ceil, floor
from typing import Self

from pydantic import model_validator

from redraft.schema import FrozenModel

MIN_NESTED_RATIO = 0.85


class Box(FrozenModel):
    """Edge coordinates in pixels of the upright image. The origin is its top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @model_validator(mode="after")
    def _validate_area(self) -> Self:
        if self.right <= self.left or self.bottom <= self.top:
            raise ValueError(f"a box needs left < right and top < bottom, but xyxy={self.xyxy}")
        return self

    @classmethod
    def of(cls, left: float, top: float, right: float, bottom: float) -> Box:
        return cls(left=float(left), top=float(top), right=float(right), bottom=float(bottom))

    @classmethod
    def from_center(cls, x: float, y: float, width: float, height: float) -> Box:
        """Create a box from its center (`x`, `y`) and its size."""
        return cls.of(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @classmethod
    def from_union(cls, boxes: Iterable[Box]) -> Box:
        lefts, tops, rights, bottoms = zip(*(box.xyxy for box in boxes), strict=True)
        return cls.of(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom

    @property
    def pixel_xyxy(self) -> tuple[int, int, int, int]:
        """The edges rounded outward to integers, as Pillow's `crop` takes them."""
        return floor(self.left), floor(self.top), ceil(self.right), ceil(self.bottom)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    def compute_intersection_area(self, other: Box) -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(width, 0) * max(height, 0)

    def compute_iou(self, other: Box) -> float:
        intersection_area = self.compute_intersection_area(other)
        return intersection_area / (self.area + other.area - intersection_area)

    def compute_containment_ratio(self, other: Box) -> float:
        """Return the fraction of this box that lies inside `other`."""
        return self.compute_intersection_area(other) / self.area

    def is_nested_with(self, other: Box) -> bool:
        """Test for nested boxes of nearly one length, as of a rocket with and without its stand."""
        inner, outer = sorted([self, other], key=lambda box: box.area)
        length_ratio = max(inner.width, inner.height) / max(outer.width, outer.height)
        return min(length_ratio, inner.compute_containment_ratio(outer)) > MIN_NESTED_RATIO

    def translate_by(self, dx: float, dy: float) -> Box:
        return Box.of(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)

    def scale_about_center(self, factor: float) -> Box:
        """Multiply the width and height by `factor`, keeping the center."""
        return Box.from_center(self.x, self.y, self.width * factor, self.height * factor)

    def scale_coordinates(self, factor: float) -> Box:
        """Return the corresponding box in an image resized by `factor`."""
        return Box.of(*(edge * factor for edge in self.xyxy))

    def pad_by(self, margin: float) -> Box:
        return Box.from_center(self.x, self.y, self.width + 2 * margin, self.height + 2 * margin)

    def clip_to(self, image_bounds: Box) -> Box:
        """Return the intersection with `image_bounds`, which the box must overlap."""
        return Box.of(
            max(self.left, image_bounds.left),
            max(self.top, image_bounds.top),
            min(self.right, image_bounds.right),
            min(self.bottom, image_bounds.bottom),
        )

    def shift_into(self, image_bounds: Box) -> Box:
        """Translate the box into `image_bounds`, and clip it only if it does not fit."""
        dx = max(image_bounds.left - self.left, 0) + min(image_bounds.right - self.right, 0)
        dy = max(image_bounds.top - self.top, 0) + min(image_bounds.bottom - self.bottom, 0)
        return self.translate_by(dx, dy).clip_to(image_bounds)

    def __str__(self) -> str:
        return ",".join(str(round(edge)) for edge in self.xyxy)


def compute_crop_box(box: Box, context_scale: float, min_side: float, image_bounds: Box) -> Box:
    """Return an integer crop around `box`, square if `image_bounds` allows.

    Its side is `context_scale` times the longer side of `box`, and at least `min_side` pixels.
    """
    side = max(context_scale * max(box.width, box.height), min_side)
    width, height = int(min(side, image_bounds.width)), int(min(side, image_bounds.height))
    crop_box = Box.from_center(box.x, box.y, width, height).shift_into(image_bounds)
    return Box.of(0, 0, width, height).translate_by(int(crop_box.left), int(crop_box.top))
