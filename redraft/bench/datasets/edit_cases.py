"""Edit instructions that a fixed rule derives from COCO's annotations or from SLD's demo files."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from redraft.bench.datasets.claims import Half, read_claims
from redraft.bench.datasets.coco import CocoObject, find_innermost_point, read_coco_objects
from redraft.errors import InputError
from redraft.scene.categories import ANIMATE_CLASSES
from redraft.scene.inflection import add_article

MIN_AREA_FRACTION, MAX_AREA_FRACTION = 0.015, 0.4
# COCO's ids of CC BY 2.0, CC BY-SA 2.0, "no known restrictions" and US government works.
REUSABLE_LICENSE_IDS = {4, 5, 7, 8}
COLORS = ["red", "blue", "green", "yellow", "purple", "orange", "pink", "black", "white"]
FUR_COLORS = ["brown", "gray", "black", "white"]
SLD_EDITS_FILE, SLD_CORRECTIONS_FILE = "sld_edits.json", "sld_corrections.json"


class EditCase(NamedTuple):
    image: str  # Relative to the directory.
    operation: str
    instruction: str
    target_xy: tuple[int, int] | None = None


def read_edit_cases(directory: Path, half: Half, only_reusable: bool = False) -> list[EditCase]:
    """Return the cases of `half`, grouped by image. `only_reusable` filters COCO's licenses."""
    if (directory / SLD_EDITS_FILE).exists():
        cases = _read_sld_cases(directory, half)
    else:
        objects = [
            each
            for each in read_coco_objects(directory, half)
            if each.license_id in REUSABLE_LICENSE_IDS or not only_reusable
        ]
        cases = [
            case
            for _, image_objects in groupby(objects, key=lambda each: each.image)
            for case in _derive_photo_cases(list(image_objects))
        ]
    if not cases:
        raise InputError(f"half={half} of {directory} has no object to edit.")
    return cases


def _derive_photo_cases(objects: list[CocoObject]) -> Iterator[EditCase]:
    """Edit the largest object of each class, and swap the two largest that are alone in theirs."""
    largest_by_noun = {
        each.noun: each
        for each in sorted(objects, key=lambda each: each.area_fraction)
        if MIN_AREA_FRACTION <= each.area_fraction <= MAX_AREA_FRACTION
    }
    selected = sorted(largest_by_noun.values(), key=lambda each: -each.area_fraction)
    for each in selected:
        point_xy = find_innermost_point(each.draw_mask())
        yield from _derive_object_cases(each.image, each.noun, each.noun, point_xy)
    counts = Counter(each.noun for each in objects)
    match [each for each in selected if counts[each.noun] == 1]:
        case [first, second, *_]:
            yield EditCase(first.image, "swap", f"swap the {first.noun} and the {second.noun}")


def _derive_object_cases(
    image: str, noun: str, name: str, target_xy: tuple[int, int] | None
) -> Iterator[EditCase]:
    """Yield one case for each operation. A checksum selects the color, direction and factor."""

    def choose_option(options: list[str]) -> str:
        return options[crc32(f"{image} {name} {options[0]}".encode()) % len(options)]

    if noun == "person":
        yield EditCase(image, "recolor", f"make the shirt {choose_option(COLORS)}")
    else:
        color = choose_option(FUR_COLORS if noun in ANIMATE_CLASSES else COLORS)
        yield EditCase(image, "recolor", f"make the {name} {color}", target_xy)
    direction = choose_option(["left", "right"])
    yield EditCase(image, "move", f"move the {name} slightly to the {direction}", target_xy)
    size = choose_option(["1.25 times larger", "20% smaller"])
    yield EditCase(image, "resize", f"make the {name} {size}", target_xy)
    yield EditCase(image, "copy", f"add {add_article(noun)}")


def _read_sld_cases(directory: Path, half: Half) -> list[EditCase]:
    """Return SLD's own instructions, and those derived for each noun of its prompts."""
    images = {claim["image"] for claim in read_claims(directory, half)}
    try:
        edits, corrections = (
            json.loads((directory / name).read_text(encoding="utf-8-sig"))
            for name in (SLD_EDITS_FILE, SLD_CORRECTIONS_FILE)
        )
        cases = [EditCase(f"images/{e['input_fname']}.png", "sld", e["prompt"]) for e in edits]
        cases += [
            case
            for entry in corrections
            for noun, _ in entry["llm_parsed_prompt"]["objects"]
            for case in _derive_object_cases(
                f"images/{entry['input_fname']}.png", noun, f"leftmost {noun}", None
            )
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read SLD's demo files in {directory}: {error!r}.") from error
    return sorted((case for case in cases if case.image in images), key=lambda case: case.image)
