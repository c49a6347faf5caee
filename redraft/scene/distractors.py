"""Mutually exclusive nouns, attributes and scenes, which a scorer compares with a required one."""

from redraft.scene.categories import COCO_CLASSES


def _split_phrases(text: str) -> list[str]:
    return [phrase.replace("_", " ") for phrase in text.split()]


ANIMAL_NOUNS = _split_phrases("""
    bear bird cat cow dog elephant giraffe horse sheep zebra monkey raccoon fox wolf rabbit pig goat
    deer lion tiger squirrel panda hamster rat otter camel kangaroo koala frog lizard turtle snake
    crocodile fish dolphin crab butterfly bee spider dinosaur""")
_OTHER_NOUNS = _split_phrases("""
    lemon tomato pear peach strawberry grape potato egg bread cookie pumpkin mushroom balloon lamp
    candle box basket plate pot pillow towel hat shoe guitar drum camera pen robot statue tree
    flower rock cloud building wall floor window door fence pole road shelf cabinet curtain hand""")
# None is a subclass of another.
DISTRACTOR_NOUNS = list(dict.fromkeys([*COCO_CLASSES, *ANIMAL_NOUNS, *_OTHER_NOUNS]))
_LOOKALIKE_GROUPS = [
    ANIMAL_NOUNS,
    _split_phrases("apple orange lemon tomato pear peach strawberry potato pumpkin"),
]
# No object has two of these nouns. A "plate" and its "pizza" may share a box, so not all are here.
EXCLUSIVE_NOUNS = set(COCO_CLASSES).union(*_LOOKALIKE_GROUPS)
# A detector's silence is evidence of absence only for these nouns.
BOXABLE_NOUNS = {
    *DISTRACTOR_NOUNS,
    *_split_phrases("""
        man woman child boy girl table sofa mug phone bike plane ball star cube sphere circle disc
        square triangle heart"""),
}
DISTRACTOR_SCENES = _split_phrases("""
    beach forest desert mountain lake field garden farm city street kitchen bedroom bathroom office
    restaurant shop factory stadium cave""")

# In each group, the words that `/` joins do not compete with each other.
_ATTRIBUTE_GROUPS = [
    [tuple(_split_phrases(synonyms.replace("/", " "))) for synonyms in group.split()]
    for group in (
        """wooden/wood/bamboo/wicker plastic/rubber glass/crystal leather paper/cardboard
        metal/metallic/steel/stainless_steel/iron/copper/brass/chrome ceramic/porcelain/clay
        stone/marble/granite/concrete/brick fabric/cotton/wool/woolen/silk/velvet/denim""",
        "empty full",
        "open closed",
        "broken intact",
        "wet dry",
        "clean dirty/muddy/rusty",
        "shiny/glossy matte",
        "fluffy/furry/fuzzy/hairy smooth/bald",
        "old/elderly/antique/vintage/ancient new/young/modern",
        "ripe/fresh rotten",
        "raw cooked",
        "happy/smiling sad angry/grumpy",
        "asleep/sleepy awake",
        "messy tidy",
        "transparent opaque",
        "striped spotted/dotted plaid/checkered plain",
        "round/circular/spherical/oval square/rectangular triangular",
    )
]


def get_distractor_attributes(name: str) -> list[str]:
    """Return the attributes that exclude `name`. The list is empty for an unknown `name`."""
    group = next((g for g in _ATTRIBUTE_GROUPS if any(name in synonyms for synonyms in g)), [])
    return [synonyms[0] for synonyms in group if name not in synonyms]


def get_lookalikes(noun: str) -> list[str]:
    """Return the `DISTRACTOR_NOUNS` that a detector may confidently mistake for `noun`."""
    group = next((group for group in _LOOKALIKE_GROUPS if noun in group), [])
    return [other for other in group if other != noun]
