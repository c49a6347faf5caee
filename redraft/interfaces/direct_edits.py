"""Lists the objects that a user can point at, and converts brush strokes to a mask."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw
from pydantic import Field

from redraft.imaging.io import load_image
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.requested_layout import find_same_object
from redraft.schema import FrozenModel
from redraft.settings import Settings
from redraft.tools.meter import UsageTracker, track_usage
from redraft.tools.questions import detect_objects
from redraft.tools.registry import create_backends


class BrushStroke(FrozenModel):
    """A polyline with round ends. `points` and `radius` are in pixels of the upright image."""

    points: list[tuple[float, float]] = Field(min_length=1)
    radius: float = Field(gt=0)
    is_eraser: bool = False


def list_objects(image: Path, settings: Settings, known_layout: Layout | None) -> list[SceneObject]:
    """Return the objects of `known_layout`, followed by the others that the detector finds."""
    with track_usage(UsageTracker(settings.max_paid_calls, settings.deadline)):
        backends = create_backends(settings, is_user_image=True)
        layout = detect_objects(load_image(image).opaque_rgb, backends, [], known_layout)
    known = known_layout.likely if known_layout else []
    return [*known, *(each for each in layout.things if not find_same_object(each.box, known))]


def draw_stroke_mask(strokes: Sequence[BrushStroke], size_wh: tuple[int, int]) -> Image.Image:
    """Return a mask in mode L, white where `strokes` were painted and not later erased."""
    mask = Image.new("L", size_wh)
    draw, max_side = ImageDraw.Draw(mask), max(size_wh)
    for stroke in strokes:
        level, radius = 0 if stroke.is_eraser else 255, min(stroke.radius, max_side)
        points = [
            (min(max(x, -max_side), 2 * max_side), min(max(y, -max_side), 2 * max_side))
            for x, y in stroke.points
        ]
        draw.line(points, level, round(2 * radius))
        for point in points:
            draw.circle(point, radius, level)
    # A mask that covers most of the border would be read as inverted.
    draw.rectangle((0, 0, mask.width - 1, mask.height - 1), outline=0)
    return mask
