"""Singulars, plurals and indefinite articles for lowercase English nouns."""

from functools import lru_cache


def parse_word_set(text: str) -> frozenset[str]:
    """Split `text` at whitespace into terms. An underscore joins the words of one term."""
    return frozenset(term.replace("_", " ") for term in text.split())


# Pluralia tantum: "a pair of scissors" is one object, not two.
PLURAL_ONLY_NOUNS = parse_word_set("""
    scissors skis glasses sunglasses eyeglasses spectacles goggles binoculars headphones pliers
    tongs tweezers jeans trousers pants shorts leggings overalls pajamas pyjamas clothes""")
INVARIANT_NOUNS = PLURAL_ONLY_NOUNS | parse_word_set("""
    sheep deer reindeer moose elk bison cattle fish goldfish jellyfish starfish salmon trout koi
    shrimp squid aircraft spacecraft series species dice broccoli""")
_IRREGULAR_PLURALS = {
    "person": "people", "child": "children", "foot": "feet", "tooth": "teeth", "goose": "geese",
    "mouse": "mice", "ox": "oxen", "cactus": "cacti", "fungus": "fungi", "oasis": "oases",
}  # fmt: skip
_IRREGULAR_SINGULARS = {plural: singular for singular, plural in _IRREGULAR_PLURALS.items()} | {
    "octopi": "octopus",
    "buss": "bus",
    "busses": "bus",
}
_SINGULARS_IN_S = parse_word_set("""
    gas lens canvas atlas iris ibis mantis tennis chassis trellis thermos rhinoceros cosmos chaos
    christmas paris mars axis metropolis pancreas asbestos hummus triceratops""")
_SINGULARS_IN_U = parse_word_set(
    "menu emu gnu tutu guru tofu haiku tiramisu caribou bureau plateau"
)
_SINGULARS_IN_IE = parse_word_set("""
    tie pie necktie bowtie magpie cookie brownie smoothie movie zombie hoodie selfie veggie collie
    beanie genie pixie prairie hippie birdie bootie barbie goalie plushie yorkie budgie""")
_STEMS_WITH_VES_PLURAL = (
    "knife", "wife", "leaf", "loaf", "wolf", "calf", "half", "elf", "scarf", "dwarf", "hoof",
    "thief",
)  # fmt: skip
_STEMS_WITH_OES_PLURAL = parse_word_set(
    "tomato potato hero superhero mango volcano mosquito torpedo domino buffalo"
)
_SINGULARS_IN_E = parse_word_set("""
    shoe horseshoe snowshoe toe canoe oboe hoe aloe doe axe pickaxe quiche niche moustache mustache
    brioche avalanche mousse fuse muse""")
_REGULAR_NOUNS_IN_MAN = parse_word_set("human german roman shaman ottoman talisman caiman doberman")
_SINGULARS_IN_MEN = parse_word_set("ramen specimen abdomen omen stamen")
_DRINKS = parse_word_set(
    "wine beer water champagne cocktail martini shot drinking juice whiskey pint"
)


@lru_cache(maxsize=4096)
def singularize(noun: str) -> str:
    """Return the singular of `noun`. Accepts singulars, and misspelled plurals such as "knifes"."""
    nominal, separator, complement = noun.partition(" of ")
    *modifiers, head_noun = nominal.split(" ")
    is_drinking_glass = head_noun == "glasses" and (separator or _DRINKS.intersection(modifiers))
    return (
        " ".join([*modifiers, "glass" if is_drinking_glass else _singularize_word(head_noun)])
        + separator
        + complement
    )


def pluralize(noun: str) -> str:
    nominal, separator, complement = singularize(noun).partition(" of ")
    *modifiers, head_noun = nominal.split(" ")
    return " ".join([*modifiers, _pluralize_word(head_noun)]) + separator + complement


def add_article(phrase: str) -> str:
    if phrase.rpartition(" ")[2] in PLURAL_ONLY_NOUNS:
        return f"a pair of {phrase}"
    has_consonant_onset = phrase.lower().startswith(
        ("uni", "use", "ute", "uku", "ufo", "eu", "one")
    )
    has_vowel_onset = phrase.lower().startswith((*"aeiou8", "hour", "honest", "heir", "x-", "suv"))
    return f"{'an' if has_vowel_onset and not has_consonant_onset else 'a'} {phrase}"


def _singularize_word(word: str) -> str:
    if word in _IRREGULAR_SINGULARS:
        return _IRREGULAR_SINGULARS[word]
    if word.endswith("men") and word not in _SINGULARS_IN_MEN:
        return word[:-3] + "man"
    if (
        not word.endswith("s")
        or len(word) < 3
        or word in INVARIANT_NOUNS
        or word in _SINGULARS_IN_S
    ):
        return word
    if word[:-1] in _SINGULARS_IN_IE | _SINGULARS_IN_U | _SINGULARS_IN_E:
        return word[:-1]
    if word.endswith(("ss", "us", "sis")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    for suffix in _STEMS_WITH_VES_PLURAL:
        if word.endswith(_add_ves_suffix(suffix)):
            return word.removesuffix(_add_ves_suffix(suffix)) + suffix
    stem = word.removesuffix("es")
    has_es_plural = (
        stem.endswith(("ss", "sh", "ch", "x", "zz", "o"))
        or stem in _SINGULARS_IN_S | PLURAL_ONLY_NOUNS
    )
    is_latin = stem.endswith("us") and not stem.endswith(("ous", "aus"))
    if stem != word and (has_es_plural or is_latin):
        return stem
    return _IRREGULAR_SINGULARS.get(word[:-1], word[:-1])


def _pluralize_word(word: str) -> str:
    if word in INVARIANT_NOUNS:
        return word
    if word in _IRREGULAR_PLURALS:
        return _IRREGULAR_PLURALS[word]
    if word.endswith("man") and word not in _REGULAR_NOUNS_IN_MAN:
        return word[:-3] + "men"
    if word.endswith(_STEMS_WITH_VES_PLURAL):
        return _add_ves_suffix(word)
    if word.endswith(("s", "sh", "ch", "x", "z")) or word in _STEMS_WITH_OES_PLURAL:
        return word + "es"
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return word[:-1] + "ies"
    return word + "s"


def _add_ves_suffix(word: str) -> str:
    return word.removesuffix("e").removesuffix("f") + "ves"
