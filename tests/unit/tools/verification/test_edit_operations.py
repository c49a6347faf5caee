from redraft.scene.operations import Operation
from redraft.tools.verification.edit_operations import check_operation
from tests.support.scene_objects import create_layout, create_scene_object


def test_check_operation_is_unmet_when_a_deleted_object_is_detected_under_a_low_score_id():
    duplicate = create_scene_object("cat", 110, score=0.2)
    goal = create_layout(duplicate)
    deletion = Operation(kind="delete", before=create_scene_object("cat", 100))
    assert check_operation(deletion, goal, goal).status == "met"
    detected_layout = create_layout(duplicate.replace_fields(score=0.95))
    assert check_operation(deletion, goal, detected_layout).status == "unmet"
