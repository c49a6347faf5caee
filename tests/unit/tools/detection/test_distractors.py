"""Nouns that compete for one box."""

import pytest

from redraft.scene.box import Box
from redraft.tools.detection.distractors import normalize_shared_boxes
from redraft.tools.roles import Detection

BOX = Box.of(10, 10, 90, 90)


def test_normalize_shared_boxes_assigns_one_object_to_at_most_one_noun():
    detections = [Detection("sandwich", BOX, 0.87), Detection("hot dog", BOX, 0.96)]
    sandwich, hot_dog = normalize_shared_boxes(detections)
    assert sandwich.score < 0.3 < 0.7 < hot_dog.score < 1 - sandwich.score


@pytest.mark.parametrize(
    "other", [Detection("plate", BOX, 0.8), Detection("cake", BOX.translate_by(2, 0), 0.8)]
)
def test_normalize_shared_boxes_keeps_compatible_nouns_and_distinct_boxes(other):
    normalized = normalize_shared_boxes([Detection("pizza", BOX, 0.9), other])
    assert [detection.score for detection in normalized] == pytest.approx([0.9, 0.8])
