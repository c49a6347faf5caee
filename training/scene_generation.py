"""Samples and renders scenes with known contents."""

from dataclasses import dataclass
from random import Random

import numpy as np
from PIL import Image

from redraft.bench.builtin_vocabulary import COLORS, NOUNS
from training.sprites import render_sprite

IMAGE_SIDE = 192
# RGB above and below the horizon. All are pale, so that every object has high contrast.
BACKDROPS = {
    "plain": ((240, 238, 234), (228, 226, 222)),
    "meadow": ((205, 228, 246), (196, 222, 176)),
    "beach": ((196, 226, 240), (240, 226, 194)),
    "room": ((236, 228, 218), (204, 190, 174)),
    "snow": ((208, 214, 228), (246, 248, 252)),
}
# The range of an object's longer side in pixels, by the number of objects in the scene.
OBJECT_SIDE_RANGES = {1: (54, 100), 2: (54, 80), 3: (52, 68), 4: (50, 62), 5: (48, 58)}
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1)}


@dataclass(frozen=True)
class Item:
    noun: str
    color: str
    box: tuple[int, int, int, int]  # xyxy, in pixels.


@dataclass(frozen=True)
class Scene:
    groups: tuple[tuple[Item, ...], ...]  # The items that one phrase describes.
    side: str | None  # The side of the first group. The second is on the opposite side.
    backdrop: str

    @property
    def items(self) -> list[Item]:
        return [item for group in self.groups for item in group]


def sample_scene(rng: Random) -> Scene:
    counts = rng.choices(
        [(), (1,), (2,), (3,), (4,), (5,), (1, 1), (2, 1), (1, 2), (2, 2), (3, 1), (1, 3),
         (3, 2), (2, 3), (1, 1, 1), (2, 1, 1)],
        [2, 14, 8, 8, 6, 6, 30, 4, 4, 3, 2, 2, 2, 2, 5, 2],
    )[0]  # fmt: skip
    allows_relation = len(counts) >= 2 and max(counts) <= 2 and sum(counts) <= 4
    has_relation = allows_relation and rng.random() < (0.65 if counts == (1, 1) else 0.3)
    side = rng.choice(list(DIRECTIONS)) if has_relation else None
    nouns = rng.sample(NOUNS, len(counts))
    has_repeated_noun = len(counts) >= 2 and rng.random() < 0.1
    if has_repeated_noun:
        nouns[1] = nouns[0]
    colors = (
        rng.sample(COLORS, len(counts)) if has_repeated_noun else rng.choices(COLORS, k=len(counts))
    )
    group_labels = [
        [(noun, rng.choice(COLORS) if has_mixed_colors else color) for _ in range(count)]
        for noun, color, count in zip(nouns, colors, counts, strict=True)
        for has_mixed_colors in [not has_repeated_noun and rng.random() < 0.2]
    ]
    while (groups := _place_items(group_labels, side, rng)) is None:
        pass
    return Scene(groups, side, rng.choice(list(BACKDROPS)))


def _place_items(
    group_labels: list[list[tuple[str, str]]], side: str | None, rng: Random
) -> tuple[tuple[Item, ...], ...] | None:
    """Place the items without overlap. Return None if an item fails 40 attempts."""
    groups: list[list[Item]] = [[] for _ in group_labels]
    total = sum(map(len, group_labels))
    for index, group in enumerate(group_labels):
        for noun, color in group:
            source = render_sprite(noun, color)
            scale = rng.uniform(*OBJECT_SIDE_RANGES[total]) / max(source.size)
            width, height = round(source.width * scale), round(source.height * scale)
            for _ in range(40):
                left, top = (
                    rng.randint(3, IMAGE_SIDE - 3 - width),
                    rng.randint(3, IMAGE_SIDE - 3 - height),
                )
                box = (left, top, left + width, top + height)
                if _is_on_required_side(box, side, index, len(group) == 1) and not any(
                    _is_overlapping(box, other.box) for items in groups for other in items
                ):
                    groups[index].append(Item(noun, color, box))
                    break
            else:
                return None
    return tuple(map(tuple, groups))


def _is_on_required_side(
    box: tuple[int, int, int, int], side: str | None, group: int, is_single: bool
) -> bool:
    if side is None or group > 1:
        return True
    dx, dy = DIRECTIONS[side]
    x, y = (box[0] + box[2]) / 2 / IMAGE_SIDE - 0.5, (box[1] + box[3]) / 2 / IMAGE_SIDE - 0.5
    along, across = x * dx + y * dy, x * dy + y * dx
    return (-along if group else along) > 0.14 and abs(across) < (0.22 if is_single else 0.4)


def _is_overlapping(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    return (
        first[0] < second[2] + 2
        and second[0] < first[2] + 2
        and first[1] < second[3] + 2
        and second[1] < first[3] + 2
    )


def render_scene(scene: Scene, rng: Random) -> Image.Image:
    upper, lower = (
        np.array(color) + rng.uniform(-10, 4) + [rng.uniform(-4, 4) for _ in range(3)]
        for color in BACKDROPS[scene.backdrop]
    )
    rows = np.linspace(0, 1, IMAGE_SIDE)[:, None]
    softness = 0.25 if scene.backdrop == "plain" else 0.02
    ground_weight = 1 / (1 + np.exp((rng.uniform(0.5, 0.75) - rows) / softness))
    column = (upper * (1 - ground_weight) + lower * ground_weight).clip(0, 255).astype(np.uint8)
    image = Image.fromarray(column[:, None]).resize(
        (IMAGE_SIDE, IMAGE_SIDE), Image.Resampling.NEAREST
    )
    for item in scene.items:
        left, top, right, bottom = item.box
        sprite = render_sprite(item.noun, item.color).resize((right - left, bottom - top))
        image.paste(sprite, (left, top), sprite)
    return image
