"""Parses the `target` argument of an edit."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from PIL.Image import Image

from redraft.errors import InputError
from redraft.imaging.io import save_image
from redraft.scene.box import Box
from redraft.scene.target import Target

TargetInput = int | Sequence[float] | Box | str | PathLike[str] | Image | Target


def is_mask_path(text: str) -> bool:
    """Test whether a target string is a path, as opposed to an id, a point or a box."""
    return not re.fullmatch(r"#?[\d\s.,-]+", text)


def parse_target(target: TargetInput, temporary_directory: Path) -> Target:
    """Parse `target`. A string is "#47", "x,y", "left,top,right,bottom" or a mask path.

    A Pillow mask is saved in `temporary_directory`.
    """
    try:
        if isinstance(target, str) and not is_mask_path(target):
            numbers = [float(part) for part in target.lstrip("#").replace(",", " ").split()]
            target = int(numbers[0]) if len(numbers) == 1 else numbers
        match target:
            case Target():
                return target
            case int():
                return Target(id=target)
            case Box():
                return Target(box=target)
            case Image():
                return Target(
                    mask=str(
                        temporary_directory / save_image(target, temporary_directory, "target")
                    )
                )
            case str() | PathLike():
                return Target(mask=str(Path(target).resolve()))
            case [x, y]:
                return Target(point=(x, y))
        return Target(box=Box.of(*target))
    except TypeError, ValueError:
        raise InputError(
            f"Bad target {target!r}. Give an id, x,y, left,top,right,bottom or a mask's path."
        ) from None
