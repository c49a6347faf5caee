"""Captions that are true of a scene, with varied wording."""

from random import Random

from redraft.bench.builtin_vocabulary import NOUNS
from training.scene_generation import Item, Scene

NUMBERS = ["no", "one", "two", "three", "four", "five"]
PREFIXES = [
    "a picture of", "a photo of", "an image of", "a drawing of", "an illustration of",
    "a scene with", "a realistic photo of a scene with", "there is", "there are", "draw",
]  # fmt: skip
TAGS = ["high quality", "flat colours", "cartoon style", "simple", "detailed", "clip art", "4k"]
BACKDROP_PHRASES = {
    "plain": ["on a plain background", "on a white background"],
    "meadow": ["in a meadow", "on the grass", "in a field"],
    "beach": ["on a beach", "on the sand"],
    "room": ["in a room", "indoors"],
    "snow": ["in the snow"],
}
RELATIONS = {
    "left": ["left of", "to the left of", "on the left of"],
    "right": ["right of", "to the right of", "on the right of"],
    "top": ["above", "over"],
    "bottom": ["below", "under", "beneath"],
}
OPPOSITE_SIDES = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}


def sample_caption(scene: Scene, rng: Random) -> str:
    has_repeated_noun = len({group[0].noun for group in scene.groups}) < len(scene.groups)
    phrases = [
        _describe_group(group, has_repeated_noun or rng.random() < 0.6, rng)
        for group in scene.groups
    ]
    if scene.side:
        phrases[:2] = [_describe_relation(phrases[0], phrases[1], scene.side, rng)]
    rng.shuffle(phrases)
    absent_noun = _pluralize_noun(
        rng.choice([noun for noun in NOUNS if all(item.noun != noun for item in scene.items)])
    )
    if rng.random() < (0.6 if not phrases else 0.06 if len(scene.items) <= 2 else 0):
        prefix = rng.choice(["a scene", "a picture", "a realistic photo of a scene"])
        return f"{prefix} {rng.choice(['without', 'with no'])} {absent_noun}"
    if not phrases:
        return rng.choice(["an empty scene", "an empty background", "background"])

    text = " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
    if rng.random() < 0.4:
        text = f"{rng.choice(PREFIXES)} {text}"
    if rng.random() < 0.15:
        text += f" {rng.choice(BACKDROP_PHRASES[scene.backdrop])}"
    if rng.random() < 0.12:
        text += (
            rng.choice([" and no", ", no", " without", " but no", " without any"])
            + f" {absent_noun}"
        )
    if rng.random() < 0.15:
        # Random letters simulate out-of-vocabulary words.
        noise = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(2, 7)))
        text += rng.choice([".", f", {rng.choice(TAGS)}", f", {noise}"])
    return text


def _describe_group(group: tuple[Item, ...], include_color: bool, rng: Random) -> str:
    count, first = len(group), group[0]
    words = first.noun if count == 1 else _pluralize_noun(first.noun)
    if include_color and all(item.color == first.color for item in group):
        words = f"{first.color} {words}"
    numbers = [NUMBERS[count]] * 4 + [str(count), f"exactly {NUMBERS[count]}"]
    if count == 1:
        numbers += ["an" if words[0] in "aeiou" else "a"] * 10 + ["a single", "only one"]
    if count == 2:
        numbers.append("a pair of")
    return f"{rng.choice(numbers)} {words}"


def _describe_relation(first: str, second: str, side: str, rng: Random) -> str:
    if rng.random() < 0.5:
        first, second, side = second, first, OPPOSITE_SIDES[side]
    if rng.random() < 0.7:
        return f"{first} {rng.choice(RELATIONS[side])} {second}"
    preposition = rng.choice(["on the", "on the", "at the"])
    return f"{first} {preposition} {side} and {second} {preposition} {OPPOSITE_SIDES[side]}"


def _pluralize_noun(noun: str) -> str:
    return noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
