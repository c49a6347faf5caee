"""Contact sheets of runs, for visual review."""

from collections.abc import Iterable
from itertools import accumulate, batched
from pathlib import Path
from textwrap import shorten, wrap
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageOps

from redraft.imaging.io import load_image
from redraft.runs.result import Result

CAPTION_HEIGHT = 30
GAP = 8


class Tile(NamedTuple):
    images: list[Image.Image]  # Before and after.
    title: str
    note: str


def draw_comparison(result: Result) -> Image.Image:
    """Draw the first and final images at full size, captioned with the prompt but no verdict."""
    first, final = _load_first_and_final(result)
    lines = wrap(result.prompt, 2 * first.width // 8)
    top = 18 * len(lines) + GAP
    pair = Image.new("RGB", (2 * first.width + GAP, top + first.height), "white")
    ImageDraw.Draw(pair).text((2, 2), "\n".join(lines), "black", font_size=14)
    pair.paste(first, (0, top))
    pair.paste(final, (first.width + GAP, top))
    return pair


def _load_first_and_final(result: Result) -> list[Image.Image]:
    return [
        load_image(path).opaque_rgb for path in (result.run_dir / result.first.image, result.image)
    ]


def write_contact_sheet(
    results: list[Result], path: Path, image_side: int = 192, column_count: int = 4
) -> None:
    """Write a grid of first and final image pairs, captioned with the prompt and the verdict."""
    tiles = (
        Tile(
            _load_first_and_final(result),
            result.prompt,
            " ".join([result.status, *(candidate.action for candidate in result.rounds)]),
        )
        for result in results
    )
    draw_grid(tiles, image_side, column_count).save(path)


def draw_grid(tiles: Iterable[Tile], image_side: int, column_count: int) -> Image.Image:
    """Draw `tiles` in rows, with each image scaled to `image_side` pixels."""
    size = image_side, image_side
    scaled = [
        tile._replace(images=[ImageOps.contain(image, size) for image in tile.images])
        for tile in tiles
    ]
    rows = list(batched(scaled, column_count, strict=False))
    heights = [CAPTION_HEIGHT + GAP + max(tile.images[0].height for tile in row) for row in rows]
    width = 2 * image_side + 3 * GAP
    sheet = Image.new("RGB", (column_count * width, max(sum(heights), 1)), "white")
    draw = ImageDraw.Draw(sheet)
    for row, top in zip(rows, accumulate(heights, initial=0), strict=False):
        for column, tile in enumerate(row):
            left = column * width
            caption = f"{shorten(tile.title, image_side // 3)}\n{tile.note}"
            draw.text((left + 2, top), caption, "black", font_size=12, spacing=2)
            for offset, image in enumerate(tile.images):
                sheet.paste(image, (left + offset * (image_side + 2), top + CAPTION_HEIGHT))
    return sheet
