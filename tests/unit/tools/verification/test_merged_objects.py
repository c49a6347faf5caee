import pytest

from redraft.scene.box import Box
from redraft.scene.layout import Layout, SceneObject
from redraft.scene.operations import Operation
from redraft.tools.verification.merged_objects import find_merged_objects

BIRD = SceneObject(id=1, noun="bird", box=Box.of(100, 100, 300, 200), is_user_selected=True)
OPERATIONS = [
    Operation(kind="delete", before=BIRD),
    Operation(
        kind="move", before=BIRD, after=BIRD.replace_fields(box=BIRD.box.translate_by(50, 0))
    ),
    Operation(kind="change", before=BIRD, after=BIRD.replace_fields(attributes={"red": 1})),
]


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize(
    ("other_box", "expected_statuses"),
    [
        (Box.of(200, 100, 300, 200), ["uncertain"]),
        (Box.of(105, 100, 300, 200), []),
        (Box.of(320, 100, 400, 200), []),
    ],
)
def test_find_merged_objects_reports_only_a_nested_box(operation, other_box, expected_statuses):
    other = SceneObject(id=2, noun="bird", box=other_box, score=0.2)
    layout = Layout(width=500, height=300, things=[BIRD, other])
    findings = find_merged_objects(layout, [operation])
    assert [finding.status for finding in findings] == expected_statuses
