"""A fake instruction editor that resizes, shifts and tints its output, as real ones do."""

import numpy as np
from PIL import Image, ImageDraw

from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.tools.meter import pay
from redraft.tools.roles import Capabilities
from tests.support.synthetic_images import BACKGROUND_RGB


def add_drift(image, shift_xy=(2.4, -1.7), zoom=1.015, size=None):
    """Return `image` shifted by `shift_xy`, zoomed, tinted, and resized to `size`."""
    padded = Image.fromarray(np.pad(image, ((16, 16), (16, 16), (0, 0)), mode="edge"))
    matrix = (1 / zoom, 0, 16 + shift_xy[0], 0, 1 / zoom, 16 + shift_xy[1])
    warped = padded.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    tinted = warped.convert("RGB", (0.96, 0, 0, 16, 0, 0.98, 0, 0, 0, 0, 0.94, 2))
    return tinted.resize(size or (image.width * 5 // 4, image.height * 5 // 4))


def draw_disc(color, x, y, radius=22):
    """Return an edit that draws an apple."""
    return lambda image: ImageDraw.Draw(image).circle((x, y), radius, BASIC_COLOR_RGB[color])


def erase_square(x, y, radius=23):
    xyxy = (x - radius, y - radius, x + radius, y + radius)
    return lambda image: ImageDraw.Draw(image).rectangle(xyxy, BACKGROUND_RGB)


def replace_color(old_color, new_rgb):
    """Return an edit that repaints the pixels near `old_color`, wherever the crop has them."""

    def edit(image):
        distances = np.abs(np.asarray(image, np.int16) - BASIC_COLOR_RGB[old_color]).max(axis=2)
        image.paste(new_rgb, mask=Image.fromarray(distances < 90))

    return edit


class DriftingEditor:
    """Applies each list of in-place edits in `calls` to one request, then repeats the last."""

    def __init__(self, *calls, **capabilities):
        self.calls, self.requests = calls, []
        self.capabilities = Capabilities(**capabilities)

    def edit_image(self, request):
        if self.capabilities.paid:
            pay()
        self.requests.append(request)
        image = request.image.copy()
        for edit in self.calls[min(len(self.requests), len(self.calls)) - 1]:
            edit(image)
        return add_drift(image)
