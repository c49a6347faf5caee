import pytest

from redraft.errors import ContradictionError
from redraft.scene.contradictions import reject_contradictions
from redraft.scene.grammar import parse_prompt


@pytest.mark.parametrize(
    ("prompt", "expected_message"),
    [
        ("a cat and no cats", "a cat but also no cats"),
        ("two red cars, no cars", "exactly 2 red cars but also no cars"),
        ("exactly two cats and exactly three cats", "exactly 3 cats but also exactly 2 cats"),
        ("exactly one cat and two black cats", "exactly 2 black cats but also exactly 1 cat"),
        ("at least three dogs and at most two dogs", "at least 3 dogs but also at most 2 dogs"),
        ("two red cars, two blue cars, at most three cars", "exactly 2 blue cars but also at most"),
        ("a cat left of a dog and the dog left of the cat", "the dog left of the cat"),
        ("a cat left of a dog and right of the dog", "the cat right of the dog"),
        ("a cat on a box, the box above a rug, the rug above the cat", "the rug above the cat"),
        ("a cat larger than a dog, the dog is larger than the cat", "the cat larger than the dog"),
        ("a cat on the left, a dog on the right, the dog is left of the cat", "a cat at the left"),
    ],
)
def test_reject_contradictions_names_the_conflicting_requirements(prompt, expected_message):
    with pytest.raises(ContradictionError, match=expected_message):
        reject_contradictions(parse_prompt(prompt))


@pytest.mark.parametrize(
    "prompt",
    [
        "two red cars and no blue cars",
        "a cat and no black cats",
        "a cat left of a dog and a cat right of the dog",
        "a cat left of a dog and the dog above the cat",
        "a cat next to a dog and the dog next to the cat",
        "two cats on the left and no cats on the right",
        "two cats on a sofa and one cat on the floor",
        "two cats and one black cat",
        "one cat and two more cats",
        "three cats, one black and two white",
        "a cat on a rug and no cats on the sofa",
        "a cat and no other cats",
        "a hot dog and no dogs",
    ],
)
def test_reject_contradictions_accepts_a_satisfiable_prompt(prompt):
    assert reject_contradictions(parse_prompt(prompt)) is None
