"""`source_box` in a requested layout."""

import pytest

from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import diff_layouts
from redraft.scene.requested_layout import apply_requested_layout

SOURCE, DESTINATION = Box.of(10, 10, 50, 50), Box.of(100, 10, 140, 50)
OTHER_STAR = SceneObject(id=1, noun="star", box=Box.of(10, 100, 50, 140))


@pytest.mark.parametrize("detected_noun", ["star", "kite", None])
def test_apply_requested_layout_moves_only_the_object_at_source_box(detected_noun):
    detected = SceneObject(id=7, noun=detected_noun or "", box=SOURCE.pad_by(2), score=0.6)
    layout = Layout(
        width=200, height=200, things=[OTHER_STAR, detected][: 2 if detected_noun else 1]
    )
    entry = SceneObject(id=OTHER_STAR.id, noun="star", box=DESTINATION, source_box=SOURCE)
    layout, goal = apply_requested_layout(layout, [entry])
    [operation] = diff_layouts(layout, goal)
    assert (operation.kind, operation.before.box, operation.after.box) == (
        "move",
        SOURCE,
        DESTINATION,
    )
    assert len(goal.things) == 2 and OTHER_STAR in goal.things
