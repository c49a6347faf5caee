"""Which nouns may cause a large image to be tiled."""

import pytest

import redraft
from tests.support.fake_backends import ShapeDetector
from tests.support.synthetic_images import draw_apples


class RecordingDetector(ShapeDetector):
    def __init__(self):
        super().__init__()
        self.searches = []

    def detect(self, image, nouns):
        return self.detect_with_tiles(image, nouns, nouns)

    def detect_with_tiles(self, image, nouns, searched_nouns):
        self.searches.append(searched_nouns)
        return super().detect(image, nouns)

    def refine_detections(self, image, detections, nouns):
        return detections


@pytest.mark.parametrize(
    ("task", "apple_count", "prompt", "expected_searches"),
    [
        (redraft.edit, 1, "remove the apple", [["apple"], []]),
        (redraft.edit, 2, "remove the left apple", [["apple"], ["apple"]]),
        (redraft.edit, 1, "add an apple", [[], ["apple"]]),
        (redraft.fix, 1, "no apples", [["apple"], ["apple"]]),
    ],
)
def test_detect_skips_the_search_only_for_nouns_that_an_instruction_expects_absent(
    fake_settings, task, apple_count, prompt, expected_searches
):
    detector = RecordingDetector()
    result = task(draw_apples(apple_count), prompt, **fake_settings | {"detector": detector})
    assert (result.status, detector.searches) == ("met", expected_searches)
