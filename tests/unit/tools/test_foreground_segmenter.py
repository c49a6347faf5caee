import numpy as np
from PIL import Image

from redraft.scene.box import Box
from redraft.tools.foreground_segmenter import ForegroundSegmenter
from tests.support.synthetic_images import compute_foreground_mask, draw_scene

OBJECT_BOX, EMPTY_BOX = Box.from_center(60.5, 60.5, 41, 41), Box.from_center(150, 150, 30, 30)


class RecordingSegmenter:
    def __init__(self):
        self.boxes = []

    def segment(self, image, boxes):
        self.boxes += boxes
        return [np.zeros(image.size[::-1], bool) for _ in boxes]


def test_segment_delegates_only_boxes_without_foreground_in_clip_art():
    image, fallback = draw_scene(("apple", "red", 60, 60), radius=20), RecordingSegmenter()
    empty_mask, object_mask = ForegroundSegmenter(fallback).segment(image, [EMPTY_BOX, OBJECT_BOX])
    assert fallback.boxes == [EMPTY_BOX] and not empty_mask.any()
    assert (object_mask == compute_foreground_mask(image)).all()


def test_segment_delegates_every_box_in_textured_image():
    image, fallback = Image.effect_noise((192, 192), 60).convert("RGB"), RecordingSegmenter()
    ForegroundSegmenter(fallback).segment(image, [EMPTY_BOX, OBJECT_BOX])
    assert fallback.boxes == [EMPTY_BOX, OBJECT_BOX]
