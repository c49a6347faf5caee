"""`bench candidates`: the loop against best-of-N, on a real generator's recorded images."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import batched
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageOps

import redraft
from redraft.errors import InputError
from redraft.imaging.io import load_image
from redraft.runs.result import Result
from redraft.settings import load_settings
from redraft.tools.registry import create_backends
from redraft.tools.roles import Drawing

DEFAULT_CANDIDATE_COUNT = 4
IMAGE_SIDE, CAPTION_HEIGHT, GAP = 256, 36, 12
GROUPS_PER_ROW, GROUPS_PER_SHEET = 2, 8


class ReplayGenerator:
    """Returns `images` in order, and then blank images: a new prompt has no recording."""

    def __init__(self, images: list[Image.Image]) -> None:
        self._images, self._blank = iter(images), Image.new("RGB", images[0].size, "gray")

    def generate(self, drawing: Drawing) -> Image.Image:
        return next(self._images, self._blank)


class Comparison(NamedTuple):
    paths: list[Path]
    scorer_index: int  # Of the image in `paths` that the scorer alone prefers.
    result: Result


def bench_candidates(
    directory: Path, every: int, progress: Callable[[str], None], **settings: Any
) -> dict[str, float]:
    """Write sheet-N.png in `out`, and return the loop's own verdicts, which grade nothing."""
    settings["candidate_count"] = settings.get("candidate_count") or DEFAULT_CANDIDATE_COUNT
    config = load_settings(**settings)
    if (scorer := create_backends(config).scorer) is None:
        raise InputError("`bench candidates` compares with the scorer, so `scorer` cannot be none.")
    groups = read_groups(directory, config.candidate_count)[::every]
    comparisons = []
    for number, (prompt, paths) in enumerate(groups, start=1):
        images = [load_image(path).opaque_rgb for path in paths]
        settings["generator"] = ReplayGenerator(images)
        result = redraft.generate(prompt, **settings)
        scorer_index = int(scorer.score_texts(images, [prompt]).argmax())
        comparisons.append(Comparison(paths, scorer_index, result))
        progress(f"{number}/{len(groups)} {prompt}: {result.status}")
    for number, page in enumerate(batched(comparisons, GROUPS_PER_SHEET, strict=False), start=1):
        _draw_sheet(page).save(config.out / f"sheet-{number}.png")
    results = [comparison.result for comparison in comparisons]
    return {
        "groups": len(results),
        "first images used": sum(len(each.candidates) - len(each.repairs) for each in results),
        "edited": sum(result.changed is not None for result in results),
        "same image as the scorer": sum(
            comparison.result.chosen == comparison.scorer_index for comparison in comparisons
        ),
        **Counter(f"first {result.first.status}" for result in results),
        **Counter(f"final {result.status}" for result in results),
    }


def read_groups(directory: Path, group_size: int) -> list[tuple[str, list[Path]]]:
    """Split each prompt's images into disjoint groups. Every prompt's first group comes first."""
    index_path, paths_by_prompt = directory / "index.jsonl", defaultdict(list)
    try:
        for line in filter(str.strip, index_path.read_text(encoding="utf-8-sig").splitlines()):
            record = json.loads(line)
            paths_by_prompt[record["prompt"]].append(directory / record["image"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot read {index_path}: {error}. Each line needs `image` and `prompt`."
        ) from error
    max_count = max(map(len, paths_by_prompt.values()), default=0)
    groups = [
        (prompt, paths[end - group_size : end])
        for end in range(group_size, max_count + 1, group_size)
        for prompt, paths in paths_by_prompt.items()
        if end <= len(paths)
    ]
    if not groups:
        raise InputError(f"No prompt in {index_path} has candidate_count={group_size} images.")
    return groups


def _draw_sheet(comparisons: tuple[Comparison, ...]) -> Image.Image:
    """Draw each group's first image, the scorer's choice and the loop's result, with no verdict."""
    width, height = 3 * IMAGE_SIDE + GAP, IMAGE_SIDE + CAPTION_HEIGHT + GAP
    row_count = -(-len(comparisons) // GROUPS_PER_ROW)
    sheet = Image.new("RGB", (GROUPS_PER_ROW * width, row_count * height), "white")
    draw = ImageDraw.Draw(sheet)
    for index, (paths, scorer_index, result) in enumerate(comparisons):
        left, top = index % GROUPS_PER_ROW * width, index // GROUPS_PER_ROW * height
        draw.text((left + 2, top), shorten(result.prompt, 110), "black", font_size=14)
        columns = {
            "first image": paths[0],
            f"best of {len(paths)} by the scorer": paths[scorer_index],
            "loop, edited" if result.changed else "loop": result.image,
        }
        for column, (title, path) in enumerate(columns.items()):
            x = left + column * IMAGE_SIDE
            draw.text((x + 2, top + CAPTION_HEIGHT // 2), title, "gray", font_size=12)
            image = ImageOps.contain(load_image(path).opaque_rgb, (IMAGE_SIDE - 2, IMAGE_SIDE))
            sheet.paste(image, (x, top + CAPTION_HEIGHT))
    return sheet
