import pytest

from redraft.scene.colors import is_color


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [("red", True), ("teal", True), ("light blue", True), ("wooden", False)],
)
def test_is_color_accepts_only_color_names(attribute, expected):
    assert is_color(attribute) == expected
