"""Flips a cutout, or changes its lightness."""

import numpy as np
from PIL import Image

from redraft.imaging.canvas import Cutout
from redraft.scene.layout import FlipAxis


def flip_cutout(cutout: Cutout, axis: FlipAxis) -> Cutout:
    image, alpha, box = cutout
    if axis == "horizontal":
        method, offset = Image.Transpose.FLIP_LEFT_RIGHT, (image.width - 2 * box.x, 0.0)
    else:
        method, offset = Image.Transpose.FLIP_TOP_BOTTOM, (0.0, image.height - 2 * box.y)
    return Cutout(image.transpose(method), alpha.transpose(method), box.translate_by(*offset))


def shift_lightness(cutout: Cutout, shift: float) -> Cutout:
    """Darken (`shift` from -1 to 0) or lighten (0 to 1) `cutout`, keeping its hue and shading."""
    levels = np.linspace(0, 1, 256)
    if shift < 0:
        levels *= 1 + shift
    else:
        # A plain blend with white would flatten the shadows, so the curve lifts midtones most.
        levels = 1 - (1 - shift / 3) * (1 - levels) ** (1 + 2 * shift)
    table = np.rint(255 * levels).astype(int).tolist()
    return cutout._replace(image=cutout.image.point(table * 3))
