"""The user's explicit selection of the object that an edit applies to."""

from redraft.scene.box import Box
from redraft.schema import FrozenModel


class Target(FrozenModel):
    """Exactly one field is set. Coordinates are pixels, after EXIF orientation is applied."""

    id: int | None = None
    point: tuple[float, float] | None = None
    box: Box | None = None
    mask: str | None = None  # The path of an image that is white on the object.
