"""`bench edits`: every kind of edit on freely licensed images, for visual review."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from PIL import Image
from skimage import data

import redraft
from redraft.bench.contact_sheet import write_contact_sheet
from redraft.settings import load_settings

# Keyed by the name of a scikit-image sample.
PHOTO_INSTRUCTIONS = {
    "rocket": [
        "remove the rocket",
        "add a rocket",
        "move the rocket slightly to the left",
        "make the rocket smaller",
        "make the rocket 1.25 times larger",
        "make the rocket red",
    ],
    "coins": [
        "remove the largest coin",
        "swap the largest coin and the smallest coin",
        "make the largest coin golden",
        "make the largest coin smaller",
    ],
    "coffee": ["make the cup blue", "remove the spoon"],
    "astronaut": ["make the helmet red", "make the helmet white"],
    "camera": ["remove the tripod", "make the coat blue"],
    "chelsea": ["make the cat gray", "give the cat a bow tie"],
}
# Keyed by the prompt from which the builtin model generates the image.
GENERATED_INSTRUCTIONS = {
    "a red apple and a blue chair in a room": [
        "swap the apple and the chair",
        "add an apple",
        "remove the apple",
        "make the chair white",
        "make the apple black",
    ],
    "three balloons on a beach": [
        "remove the leftmost balloon",
        "make only the middle balloon black",
        "make the rightmost balloon smaller",
    ],
    "two purple butterflies and a yellow star in a meadow": [
        "replace the star with a butterfly",
        "replace the left butterfly with a star",
        "move the star slightly down",
        "remove the star and make the left butterfly red",
    ],
    "a green umbrella on snow": ["move the umbrella to the left", "add an umbrella"],
}


def bench_edits(progress: Callable[[str], None], **settings: Any) -> dict[str, float]:
    """Return the counts of the loop's own verdicts, and write sheet.png in `out`."""
    results = []
    for image, instructions in _create_cases(settings):
        for instruction in instructions:
            results.append(redraft.edit(image, instruction, **settings))
            progress(f"{instruction}: {results[-1].status} {' '.join(results[-1].notes)}")
    write_contact_sheet(
        results, load_settings(**settings).out / "sheet.png", image_side=240, column_count=4
    )
    return {
        "instructions": len(results),
        "images changed": sum(result.changed is not None for result in results),
        **Counter(result.status for result in results),
    }


def _create_cases(settings: dict[str, Any]) -> Iterator[tuple[Any, list[str]]]:
    for name, instructions in PHOTO_INSTRUCTIONS.items():
        yield Image.fromarray(getattr(data, name)()), instructions
    builtin_settings: dict[str, Any] = settings | {"generator": "builtin"}
    for prompt, instructions in GENERATED_INSTRUCTIONS.items():
        yield redraft.generate(prompt, **builtin_settings).image, instructions
