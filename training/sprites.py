"""The builtin model's objects: Noto Color Emoji glyphs, recolored in each of `COLORS`."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from redraft.bench.builtin_vocabulary import COLORS, NOUNS

FONT = "NotoColorEmoji.ttf"
FONT_SIZE = 109  # The font holds bitmaps of this size only.
# One for each of NOUNS.
GLYPHS = (
    "\N{RED APPLE}",
    "\N{BALLOON}",
    "\N{BUTTERFLY}",
    "\N{CHAIR}",
    "\N{WHITE MEDIUM STAR}",
    "\N{UMBRELLA}\N{VARIATION SELECTOR-16}",
)
# For each of COLORS: hue in degrees, saturation and value of an object's median pixel.
TARGET_HSV = (
    (358, 0.85, 0.88),
    (28, 0.92, 0.98),
    (53, 0.85, 0.98),
    (122, 0.75, 0.70),
    (215, 0.82, 0.90),
    (280, 0.70, 0.72),
)


@cache
def render_sprite(noun: str, color: str) -> Image.Image:
    """Render an RGBA sprite. Only the dominant hue changes, so leaves and handles keep theirs."""
    glyph = Image.new("RGBA", (160, 160))
    font = ImageFont.truetype(FONT, FONT_SIZE)
    ImageDraw.Draw(glyph).text((8, 8), GLYPHS[NOUNS.index(noun)], font=font, embedded_color=True)
    glyph = glyph.crop(glyph.getbbox())
    alpha = glyph.getchannel("A")

    hsv = np.asarray(glyph.convert("RGB").convert("HSV")) / 255
    is_saturated = (np.asarray(alpha) > 128) & (hsv[..., 1] > 0.35) & (hsv[..., 2] > 0.35)
    main_hue, main_saturation, main_value = np.median(hsv[is_saturated], axis=0)
    hue_offset = (hsv[..., 0] - main_hue + 0.5) % 1 - 0.5
    hue, saturation, value = TARGET_HSV[COLORS.index(color)]
    recolored = np.stack(
        [
            (hue / 360 + 0.2 * hue_offset) % 1,
            hsv[..., 1] * saturation / main_saturation,
            hsv[..., 2] * value / main_value,
        ],
        axis=-1,
    )
    hsv = np.where((np.abs(hue_offset) < 0.11)[..., None], recolored.clip(0, 1), hsv)
    pixels = (hsv * 255).round().astype(np.uint8).tobytes()
    result = Image.frombytes("HSV", glyph.size, pixels).convert("RGB")
    result.putalpha(alpha)
    return result
