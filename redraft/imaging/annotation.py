"""Draws a preview of an image with its detected boxes and object ids."""

from PIL import Image, ImageDraw, ImageFont

from redraft.scene.checks import MIN_DISPLAY_SCORE
from redraft.scene.layout import DETECTION_THRESHOLD, Layout

PREVIEW_SIDE = 640
HIGH_CONFIDENCE_COLOR, LOW_CONFIDENCE_COLOR = "#00e0a0", "#ffc040"


def draw_boxes(image: Image.Image, layout: Layout, side: int = PREVIEW_SIDE) -> Image.Image:
    """Return `image` resized to a longer side of `side` pixels, with labeled boxes."""
    scale = side / max(image.size)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    preview = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=1)
    draw, font = ImageDraw.Draw(preview), ImageFont.load_default(max(side // 45, 10))
    for scene_object in sorted(layout.things, key=lambda scene_object: scene_object.score):
        if scene_object.score < MIN_DISPLAY_SCORE:
            continue
        box = scene_object.box.scale_coordinates(scale)
        is_confident = scene_object.score >= DETECTION_THRESHOLD
        color = HIGH_CONFIDENCE_COLOR if is_confident else LOW_CONFIDENCE_COLOR
        draw.rectangle(box.xyxy, outline=color, width=2)
        label = f"{scene_object.label} {scene_object.score:.0%}"
        _, _, width, height = draw.textbbox((0, 0), label, font)
        x, y = max(min(box.left, preview.width - width - 4), 0), max(box.top - height - 2, 0)
        draw.rectangle((x, y, x + width + 4, y + height + 2), fill=color)
        draw.text((x + 2, y), label, "black", font)
    return preview
