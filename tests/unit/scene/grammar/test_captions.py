"""The grammar parses each training caption of the builtin generator into its scene."""

from random import Random

from redraft.bench.builtin_vocabulary import COLORS, NOUNS
from redraft.scene.contradictions import reject_contradictions
from redraft.scene.grammar import parse_prompt
from training.captions import sample_caption
from training.scene_generation import BACKDROPS, DIRECTIONS, Item, Scene

SIDE_BY_RELATION = {"left of": "left", "right of": "right", "above": "top", "below": "bottom"}
ABSENCE_MARKERS = ("without", "with no")  # Such a caption names no object that is present.


def sample_scene(rng):
    nouns = rng.choices(NOUNS, k=rng.randint(0, 3))
    groups = tuple(
        (Item(noun, color, (0, 0, 1, 1)),) * rng.randint(1, 3)
        for noun, color in zip(nouns, rng.sample(COLORS, 3), strict=False)
    )
    side = rng.choice([None, *DIRECTIONS]) if len(groups) > 1 else None
    return Scene(groups, side, rng.choice(list(BACKDROPS)))


def is_match(requirement, item):
    return item.noun == requirement.noun and requirement.attributes in ([], [item.color])


def test_parse_prompt_matches_scene_for_training_captions():
    rng = Random(0)
    for _ in range(1000):
        scene = sample_scene(rng)
        text = sample_caption(scene, rng)
        spec = parse_prompt(text)
        reject_contradictions(spec)
        # Only the random trailing letters may be unparsed.
        assert all(text.endswith(f", {words}") and words.isalpha() for words in spec.unread), text
        if any(
            f"{word} {marker}" in text
            for word in ("scene", "picture")
            for marker in ABSENCE_MARKERS
        ):
            scene = Scene((), None, scene.backdrop)
        present = [requirement for requirement in spec.objects if requirement.at_least]
        assert len(present) == len(scene.groups), text
        assert any(requirement.at_most == 0 for requirement in spec.objects) == (
            " no " in text or "without" in text
        )
        for requirement in spec.objects:
            count = sum(is_match(requirement, item) for item in scene.items)
            assert requirement.at_least == count, text
            assert requirement.at_most in (None, count), text
        sides = [
            (requirement, requirement.place) for requirement in spec.objects if requirement.place
        ]
        sides += [
            (spec.objects[relation.subject], SIDE_BY_RELATION[relation.kind])
            for relation in spec.relations
        ]
        assert bool(sides) == bool(scene.side), text
        for requirement, side in sides:
            assert is_match(requirement, scene.groups[side != scene.side][0]), text
