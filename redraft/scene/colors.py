"""Color names: their RGB values, and the range that each shade name covers."""

import re
from dataclasses import dataclass
from typing import get_args

from PIL import ImageColor

from redraft.scene.spec import Color

Rgb = tuple[int, int, int]

# Typical surface colors, which are less saturated than the CSS colors of the same names.
BASIC_COLOR_RGB: dict[str, Rgb] = {
    "red": (212, 34, 38),
    "orange": (246, 128, 24),
    "yellow": (246, 216, 36),
    "green": (44, 166, 54),
    "blue": (40, 106, 220),
    "purple": (136, 54, 184),
    "pink": (246, 142, 184),
    "brown": (118, 72, 38),
    "black": (28, 28, 30),
    "white": (238, 238, 236),
    "gray": (132, 132, 134),
}
# Pairs that people often name interchangeably, so neither color rules out the other.
CONFUSABLE_COLORS = [
    {"orange", "brown"}, {"orange", "yellow"}, {"gray", "white"}, {"gray", "black"},
    {"pink", "purple"}, {"brown", "yellow"},
]  # fmt: skip
UNDECIDED_PROBABILITY = 0.45  # Of a color that an object's pixels neither show nor rule out.
# CSS color names that usually denote an object.
_NOT_COLORS = {"chocolate", "linen", "snow", "wheat", "tomato", "seashell", "orchid", "peru"}
_HEX_CODE = re.compile(r"#[0-9a-f]{6}")
_SYNONYMS = {"grey": "gray"}
# The fraction by which each modifier blends a color toward white (positive) or black (negative).
_LIGHTNESS = {
    "light": 0.45, "pale": 0.55, "pastel": 0.55, "baby": 0.55, "bright": 0.0, "neon": 0.0,
    "deep": -0.3, "dark": -0.42,
}  # fmt: skip
# The basic color that the pixels of a lighter or darker variant may be classified as.
_LIGHTER = {
    "red": "pink", "orange": "yellow", "brown": "orange", "purple": "pink", "black": "gray",
}  # fmt: skip
_DARKER = {
    "red": "brown", "orange": "brown", "yellow": "brown", "pink": "purple", "white": "gray",
}  # fmt: skip


@dataclass(frozen=True)
class Shade:
    rgb: Rgb  # The target value of a recoloring, 0 to 255 per channel.
    families: tuple[str, ...] = ()  # The keys of BASIC_COLOR_RGB that it may be classified as.
    variants: tuple[Rgb, ...] = ()  # Other RGB values that the name covers.


def _define_shade(families: str, *color_codes: str) -> Shade:
    rgb, *variants = (ImageColor.getrgb(code)[:3] for code in color_codes)
    return Shade(rgb, tuple(families.split()), tuple(variants))


_GOLD = _define_shade("yellow orange brown", "gold", "#d4af37", "#cd9646", "#b47d37", "#e1b978")
_BLOND = _define_shade("yellow orange brown white", "#e6c882", "#c8a064", "#f0dcaa")
_CYAN = _define_shade("blue green", "cyan", "#46c8dc", "#82dcdc")
SHADES = {
    "gold": _GOLD,
    "golden": _GOLD,
    "blond": _BLOND,
    "blonde": _BLOND,
    "amber": _define_shade("orange yellow brown", "#ffb000", "#c87d1e"),
    "mustard": _define_shade("yellow orange brown", "#d2aa28"),
    "bronze": _define_shade("brown orange yellow", "#b07838", "#785532"),
    "ginger": _define_shade("orange brown red", "#cd7832", "#dca064", "#a05a28"),
    "rust": _define_shade("brown orange red", "#b7410e", "#8c4623"),
    "tan": _define_shade("brown orange yellow", "tan", "#b48c5f", "#a07346"),
    "khaki": _define_shade("brown yellow orange green", "khaki", "#c3b091", "#8c825a"),
    "beige": _define_shade("white brown orange yellow gray", "beige", "#dcc8a5", "#beaa8c"),
    "cream": _define_shade("white yellow orange brown", "#faf0cd", "#e1d2af"),
    "ivory": _define_shade("white yellow gray", "ivory", "#e6dcc3"),
    "off-white": _define_shade("white gray", "#f0ece0"),
    "peach": _define_shade("orange pink", "#ffbe96"),
    "coral": _define_shade("orange pink red", "coral"),
    "salmon": _define_shade("pink orange red", "salmon"),
    "silver": _define_shade("gray white", "#b4b4b8", "#96969b", "#c8c8cc"),
    "crimson": _define_shade("red pink", "crimson", "#a01428"),
    "scarlet": _define_shade("red orange", "#f0240f", "#be1e19"),
    "maroon": _define_shade("red brown purple", "maroon", "#641e28"),
    "burgundy": _define_shade("red brown purple", "#800020", "#5f1e32"),
    "magenta": _define_shade("pink purple", "magenta", "#c82887"),
    "violet": _define_shade("purple pink blue", "violet", "#8236b8"),
    "lilac": _define_shade("purple pink", "#c8a2d7"),
    "lavender": _define_shade("purple blue pink white", "lavender", "#b496dc"),
    "indigo": _define_shade("purple blue", "indigo", "#32327d"),
    "navy": _define_shade("blue black", "navy", "#1e2850", "#28416e"),
    "azure": _define_shade("blue", "#1e87f0", "#78b9f0"),
    "cyan": _CYAN,
    "aqua": _CYAN,
    "teal": _define_shade("blue green", "teal", "#3c9696", "#1e5f64"),
    "turquoise": _define_shade("blue green", "turquoise", "#32aab4"),
    "mint": _define_shade("green blue white", "#a0e6be"),
    "lime": _define_shade("green yellow", "lime", "#96d232"),
    "olive": _define_shade("green yellow brown", "olive", "#646e3c"),
}


def get_shade(name: str) -> Shade | None:
    """Return the shade for "teal", "dark green" or "#1e90ff", or None if `name` is no color."""
    if _HEX_CODE.fullmatch(name):
        return Shade(ImageColor.getrgb(name)[:3])
    name = _SYNONYMS.get(name, name)
    if name in BASIC_COLOR_RGB:
        return Shade(BASIC_COLOR_RGB[name], (name,))
    if name in SHADES:
        return SHADES[name]
    modifier, _, base_name = name.partition(" ")
    base = get_shade(base_name) if base_name else None
    if base and modifier in _LIGHTNESS:
        return _adjust_lightness(base, _LIGHTNESS[modifier])
    if base and modifier in SHADES and base_name in SHADES[modifier].families:
        return SHADES[modifier]
    key = name.replace(" ", "")
    if key in _NOT_COLORS or key not in ImageColor.colormap:
        return None
    return Shade(ImageColor.getrgb(key)[:3], base.families if base else ())


def _adjust_lightness(shade: Shade, amount: float) -> Shade:
    def adjust_rgb(rgb: Rgb) -> Rgb:
        red, green, blue = (
            round(channel + amount * (255 - channel if amount > 0 else channel)) for channel in rgb
        )
        return red, green, blue

    adjacent, extreme = (_LIGHTER, "white") if amount > 0 else (_DARKER, "black")
    added = [adjacent.get(family, extreme) for family in shade.families] if amount else []
    families = tuple(dict.fromkeys([*shade.families, *added]))
    return Shade(adjust_rgb(shade.rgb), families, tuple(map(adjust_rgb, shade.variants)))


def get_rgb(name: str) -> Rgb | None:
    shade = get_shade(name)
    return shade.rgb if shade else None


def has_rgb(name: str) -> bool:
    return get_shade(name) is not None


BASIC_COLORS: tuple[str, ...] = get_args(Color)


# Color names that more often denote an object, so the grammar needs context to tag them as colors.
_NOUN_SHADES = {
    "cream", "ginger", "amber", "lavender", "peach", "coral", "salmon", "olive", "lime", "mint",
    "mustard", "rust",
}  # fmt: skip
COLOR_ADJECTIVES = frozenset({*BASIC_COLORS, "grey", *SHADES}) - _NOUN_SHADES


def is_color(attribute: str) -> bool:
    """Return True for every name with an RGB value, and for mixes such as "black and white"."""
    return has_rgb(attribute) or has_rgb(attribute.rpartition(" ")[2])
