import pytest

from redraft.scene.free_form import find_requested_text


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ('make the sign say "OPEN"', "OPEN"),
        ('replace "OPEN" with "CLOSED"', "CLOSED"),
        ('change the sign that says "A1" to say "B2"', "B2"),
        ('write "Hi there" on the box', "Hi there"),
        ('remove the sign that says "OPEN"', None),
        ('replace the sign that says "OPEN" with a lamp', None),
        ('make it look "vintage"', None),
    ],
)
def test_find_requested_text_returns_only_text_that_result_must_show(instruction, expected):
    assert find_requested_text(instruction) == expected
