import pytest

from redraft.scene.checks import check_layout, close_counts
from redraft.scene.findings import Finding
from redraft.scene.requirement_keys import migrate_findings
from redraft.scene.spec import ObjectRequirement, Relation, Spec
from tests.support.scene_objects import create_layout

SPEC = Spec(
    prompt="",
    objects=[
        ObjectRequirement(noun="cat", attributes=["black"], at_most=1),
        ObjectRequirement(noun="dog"),
    ],
    relations=[Relation(subject=0, kind="left of", others=[1])],
    open=["a beach"],
)


@pytest.mark.parametrize("effective_spec", [SPEC, close_counts(SPEC)])
def test_migrate_findings_restores_the_keys_of_format_1_findings(effective_spec):
    expected = [
        *check_layout(effective_spec, create_layout()),
        Finding.from_probability("a beach", "open", 0.1, "", key="open.0"),
        Finding.from_probability("a picture", "frame", 0, ""),
    ]
    stored = [finding.replace_fields(requirement_key="") for finding in expected]
    assert migrate_findings(stored, SPEC) == expected


def test_migrate_findings_changes_nothing_when_findings_have_keys_or_verify_an_edit():
    reordered = check_layout(SPEC, create_layout())[::-1]
    edit_findings = [Finding.from_probability("delete cat #1", "edit", 0, "Not done.")]
    for findings in (reordered, edit_findings, []):
        assert migrate_findings(findings, SPEC) == findings
