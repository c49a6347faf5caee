"""Flat shapes on a light background: an apple is a disc, and a box is a square."""

import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from redraft.scene.colors import BASIC_COLOR_RGB

BACKGROUND_RGB = (232, 232, 226)


def draw_scene(*shapes, size=(256, 256), radius=22):
    """Draw `shapes`, each (noun, color, center_x, center_y), on an image of `size`."""
    image = Image.new("RGB", size, BACKGROUND_RGB)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, size[1] - 4, *size), fill=(214, 214, 208))
    for noun, color, x, y in shapes:
        xyxy = (x - radius, y - radius, x + radius, y + radius)
        (draw.ellipse if noun == "apple" else draw.rectangle)(xyxy, fill=BASIC_COLOR_RGB[color])
    return image


def draw_apples(count, color="red"):
    return draw_scene(
        *[("apple", color, 40 + 84 * (i % 3), 70 + 100 * (i // 3)) for i in range(count)]
    )


def compute_foreground_mask(image):
    return np.abs(np.asarray(image.convert("RGB"), np.int16) - BACKGROUND_RGB).max(axis=2) > 60


def save_with_text(image, path, **chunks):
    """Save `image` as a PNG with compressed text `chunks`, and return `path`."""
    info = PngInfo()
    for keyword, text in chunks.items():
        info.add_text(keyword, text, zip=True)
    image.save(path, pnginfo=info)
    return path
