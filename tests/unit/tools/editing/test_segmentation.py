"""Which objects count as the neighbors of an edit."""

import pytest

from redraft.imaging.io import DecodedImage
from redraft.imaging.masks import create_box_mask
from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject
from redraft.tools.editing.segmentation import is_same_object, segment_scene
from tests.support.fake_backends import ShapeSegmenter
from tests.support.synthetic_images import draw_scene


@pytest.mark.parametrize(
    ("noun", "score", "is_neighbor"),
    [("airplane", 0.99, True), ("airplane", 0.5, False), ("table", 0.99, False)],
)
def test_segment_scene_keeps_enclosing_box_as_neighbor_only_for_same_class(
    noun, score, is_neighbor
):
    target = SceneObject(id=1, noun="airplane", box=Box.of(40, 100, 90, 130))
    other = SceneObject(id=2, noun=noun, box=Box.of(20, 40, 240, 220), score=score)
    layout = Layout(width=256, height=256, things=[target, other])
    scene = segment_scene(DecodedImage(draw_scene()), layout, [target], [], ShapeSegmenter(), {})
    assert (other in scene.neighbors) == is_neighbor


def test_is_same_object_accepts_nested_boxes_only_when_they_share_noun_and_pixels():
    outer = SceneObject(id=1, noun="rocket", box=Box.of(10, 0, 90, 100))
    inner = SceneObject(id=2, noun="rocket", box=Box.of(40, 2, 60, 98))
    masks = {each.id: create_box_mask(each.box, (100, 100)) for each in (outer, inner)}
    assert is_same_object(outer, inner, masks)
    assert not is_same_object(outer, inner.replace_fields(noun="ladder"), masks)
    assert not is_same_object(outer, inner, masks | {1: masks[1] & ~masks[2]})
