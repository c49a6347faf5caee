"""The defects that make a recoloring incomplete."""

import pytest
from PIL import ImageDraw

from redraft.scene.box import Box
from redraft.scene.colors import BASIC_COLOR_RGB
from redraft.scene.layout import Layout, SceneObject
from redraft.tools.registry import BackendSet
from redraft.tools.roles import Detection
from redraft.tools.verification.recoloring import explain_incomplete_recoloring
from tests.support.fake_backends import ShapeSegmenter
from tests.support.synthetic_images import draw_scene

BODY, UPPER_HALF, LOWER_HALF = (68, 68, 188, 188), (68, 68, 188, 128), (68, 128, 188, 188)
TIRES = [(78, 188, 98, 208), (158, 188, 178, 208)]


class WheelDetector:
    def detect(self, image, nouns):
        return [Detection("wheel", Box.of(*xyxy), 0.9) for xyxy in TIRES]


def draw_rectangles(image, rectangles):
    image = image.copy()
    for color, xyxy in rectangles:
        ImageDraw.Draw(image).rectangle(xyxy, BASIC_COLOR_RGB[color])
    return image


@pytest.mark.parametrize(
    ("noun", "parts", "changes", "expected_reason"),
    [
        ("box", [], [("blue", BODY)], None),
        ("box", [], [("blue", BODY), ("red", (100, 100, 150, 150))], "left a part in the"),
        ("box", [("gray", BODY)], [("blue", BODY), ("gray", (100, 100, 150, 150))], "left patches"),
        ("box", [], [("blue", (68, 68, 188, 100))], "changed only"),
        ("cup", [("orange", UPPER_HALF)], [("blue", UPPER_HALF)], "changed only"),
        ("bus", [("green", LOWER_HALF)], [("blue", UPPER_HALF)], "left a large part"),
        ("bus", [("black", tire) for tire in TIRES], [("blue", BODY)], None),
        (
            "bus",
            [("black", tire) for tire in TIRES],
            [("blue", part) for part in [BODY, *TIRES]],
            "also changed parts",
        ),
    ],
)
def test_explain_incomplete_recoloring_names_defect(noun, parts, changes, expected_reason):
    source = draw_rectangles(draw_scene(), [("red", BODY), *parts])
    target = SceneObject(id=1, noun=noun, box=Box.of(68, 68, 189, 209))
    layout, edited = Layout(width=256, height=256), draw_rectangles(source, changes)
    backends = BackendSet({"detector": WheelDetector(), "segmenter": ShapeSegmenter()})
    reason = explain_incomplete_recoloring(source, edited, layout, target, backends)
    assert reason.startswith(expected_reason) if expected_reason else reason is None
