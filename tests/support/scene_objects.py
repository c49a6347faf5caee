"""Builds scene objects and layouts for tests that need no pixels."""

from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject


def create_scene_object(noun, x, y=300, side=80, score=0.97, **attributes):
    """Create a square object centered on (`x`, `y`), with `x` as its id."""
    box = Box.from_center(x, y, side, side)
    return SceneObject(id=x, noun=noun, box=box, score=score, attributes=attributes)


def create_layout(*objects):
    return Layout(width=600, height=600, things=list(objects))
