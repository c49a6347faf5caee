from redraft.scene.box import Box
from redraft.scene.tracking import assign_ids
from tests.support.scene_objects import create_layout, create_scene_object


def test_assign_ids_prefers_the_confident_match_when_a_low_score_box_overlaps_more():
    confident = create_scene_object("cat", 100)
    previous_layout = create_layout(confident, create_scene_object("cat", 110, score=0.3))
    (tracked,) = assign_ids([create_scene_object("cat", 110)], 600, 600, previous_layout)
    assert tracked.id == confident.id


def test_assign_ids_is_stable_across_rounds_and_other_detections():
    cats = [create_scene_object("cat", 100), create_scene_object("cat", 400)]
    left, right = assign_ids(cats, 600, 600, None)
    assert assign_ids(cats[1:], 600, 600, None)[0].id == right.id
    planned_layout = create_layout(left.replace_fields(box=Box.from_center(250, 90, 80, 80)))
    (moved,) = assign_ids([create_scene_object("cat", 255, 95)], 600, 600, planned_layout)
    assert moved.id == left.id
