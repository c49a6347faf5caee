"""`make demo`: the loop on the builtin model, then a repair of a real photo."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from skimage import data

import redraft
from redraft.imaging.io import load_image
from redraft.interfaces.console import print_message, print_progress, print_result
from redraft.runs.result import Result

IMAGE_HEIGHT = 300
CAPTION_HEIGHT = 36
GAP = 10


def draw_comparison(results: list[Result]) -> Image.Image:
    """Draw one row of before and after pairs, each captioned with its prompt."""
    pairs = [
        [
            load_image(path).opaque_rgb
            for path in (result.run_dir / result.first.image, result.image)
        ]
        for result in results
    ]
    widths = [round(before.width * IMAGE_HEIGHT / before.height) for before, _ in pairs]
    sheet = Image.new(
        "RGB",
        (sum(2 * width + 4 * GAP for width in widths), CAPTION_HEIGHT + IMAGE_HEIGHT + GAP),
        "white",
    )
    draw, font, left = ImageDraw.Draw(sheet), ImageFont.load_default(18), GAP
    for result, pair, width in zip(results, pairs, widths, strict=True):
        draw.text((left, 8), f'"{result.prompt}": before and after', "black", font)
        for image in pair:
            sheet.paste(
                image.resize((width, IMAGE_HEIGHT), Image.Resampling.LANCZOS),
                (left, CAPTION_HEIGHT),
            )
            left += width + GAP
        left += 2 * GAP
    return sheet


def main() -> None:
    print_message("1. Generating with the builtin model\n", "bold")
    generated = redraft.generate(
        "four red apples and a blue star", preset="light", progress=print_progress
    )
    print_result(generated)

    print_message("\n2. Repairing a photo from scikit-image\n", "bold")
    photo = Image.fromarray(data.rocket())
    fixed = redraft.fix(photo, "a red rocket", preset="light", progress=print_progress)
    print_result(fixed)

    path = Path(generated.run_dir.parent, "demo.png")
    draw_comparison([generated, fixed]).save(path)
    print_message(f"\nBoth, before and after: {path}", "bold")


if __name__ == "__main__":
    main()
