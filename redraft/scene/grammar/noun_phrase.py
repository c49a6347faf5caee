"""Parses a noun phrase into its count range, head noun, attributes and noun class."""

from dataclasses import dataclass, field
from typing import Literal

from lark import Token, Tree

from redraft.scene.colors import COLOR_ADJECTIVES
from redraft.scene.grammar import dictionary, vocabulary
from redraft.scene.grammar.syntax import ParseError, get_leaves, get_subtrees
from redraft.scene.grammar.tokenizer import get_source_text
from redraft.scene.inflection import (
    INVARIANT_NOUNS,
    PLURAL_ONLY_NOUNS,
    add_article,
    pluralize,
    singularize,
)

NounClass = Literal["object", "depiction", "style", "scenery", "part", "uncountable", "pronoun"]
_NOUN_CLASSES: list[tuple[NounClass, frozenset[str]]] = [
    ("depiction", vocabulary.DEPICTION_NOUNS),
    ("scenery", vocabulary.SCENERY | vocabulary.SURFACES),
    ("part", vocabulary.PARTS),
    ("style", vocabulary.STYLE_NOUNS),
    ("uncountable", vocabulary.UNCOUNTABLE_NOUNS),
]
_PART_NOUNS = vocabulary.PARTS | vocabulary.COMPONENT_NOUNS
_MAX_NOUN_WORDS = 3  # One more if each word is a concrete noun: "coffee shop menu board".
# Above this, a number is more often an age, a model or a size, and detectors undercount.
_MAX_COUNT = 20


@dataclass
class NounPhrase:
    text: str
    # "a", "the", "another", "its", "some", "several", "number", "no", or "" for none.
    determiner: str = ""
    at_least: int = 1
    at_most: int | None = None
    noun: str = ""  # Singular. Empty in "a red one".
    attributes: list[str] = field(default_factory=list)
    subjective_modifiers: list[str] = field(default_factory=list)  # "Cute": never verified.
    is_plural: bool = False  # The noun is plural in the source text.
    is_exclusive: bool = False  # "Only cats": the image contains nothing else.
    is_total: bool = False  # "Exactly" or "only": the count includes every other mention.
    has_elided_noun: bool = False  # `noun` was copied from another phrase.
    kind: NounClass = "object"

    @property
    def head(self) -> str:
        """The head noun. A lexicalized compound such as "hot dog" is its own head."""
        return self.noun if self.noun in vocabulary.COMPOUNDS else self.noun.rpartition(" ")[2]

    @property
    def surface_text(self) -> str:
        """The source text, with the "no" that "without" or "nor" implied."""
        if self.determiner != "no":
            return self.text
        nominal = pluralize(self.noun) if self.is_plural else self.noun
        return " ".join(["no", *self.subjective_modifiers, *self.attributes, nominal]).strip()

    @property
    def text_without_count(self) -> str:
        """The phrase without its count, so that one wrong count is not reported twice."""
        if self.kind != "object" or not self.noun:
            return self.text
        nominal = " ".join(
            [*self.attributes, pluralize(self.noun) if self.is_plural else self.noun]
        )
        return nominal if self.is_plural else add_article(nominal)


def parse_noun_phrase(tree: Tree[Token], text: str) -> NounPhrase:
    phrase = NounPhrase(get_source_text(text, get_leaves(tree)))
    nominals = get_subtrees(tree, "nominal")
    if not nominals:
        phrase.kind = "pronoun"
        return phrase
    nominal = get_leaves(nominals[0])
    parse_nominal(phrase, nominal)
    for quantifier in get_subtrees(tree, "quantifier"):
        _parse_quantifier(phrase, get_leaves(quantifier))
    is_counted = phrase.determiner in ("number", "no")
    if is_counted and len(nominal) > 1 and is_measure_word(nominal[0].value):
        raise ParseError
    is_proper_name = phrase.text.startswith("the ") and phrase.text.rpartition(" ")[2].istitle()
    if is_proper_name or (
        phrase.determiner == "the" and phrase.noun in vocabulary.UNIQUE_REFERENTS
    ):
        phrase.kind = "uncountable"
    if phrase.noun == "glasses" and phrase.at_least > 1:
        phrase.noun = "glass"
    if phrase.kind == "object" and phrase.noun:
        _check_agreement(phrase)
    return phrase


def parse_nominal(phrase: NounPhrase, tokens: list[Token]) -> None:
    """Set the attributes and the noun of `phrase` from `tokens`. The noun may be a compound."""
    last_token = tokens[-1]
    if last_token.type == "NUMBER" and last_token.value != "1":
        raise ParseError
    has_noun = last_token.type == "WORD" or last_token.value in vocabulary.ADJECTIVE_HEADS
    if not has_noun and any(token.type == "WORD" for token in tokens):
        raise ParseError
    start = len(tokens) - 1 if has_noun else len(tokens)
    while has_noun and start and _is_compound_part(tokens, start - 1):
        start -= 1
    modifiers = parse_attributes([token for token in tokens[:start] if token.type != "NUMBER"])
    phrase.attributes = [word for word in modifiers if word not in vocabulary.SUBJECTIVE_MODIFIERS]
    phrase.subjective_modifiers = [
        word for word in modifiers if word in vocabulary.SUBJECTIVE_MODIFIERS
    ]
    surface_noun = " ".join(token.value for token in tokens[start:])
    if surface_noun in ("", "ones"):
        return
    phrase.noun = singularize(surface_noun)
    phrase.is_plural = phrase.noun != surface_noun or phrase.head in INVARIANT_NOUNS
    phrase.kind = _classify_noun(phrase.noun)


def parse_attributes(tokens: list[Token]) -> list[str]:
    """Return the attributes. A shade ("light blue") or a mix ("red and white") is one attribute."""
    attributes: list[str] = []
    previous = Token("COORDINATOR", ",")
    for token in tokens:
        word = vocabulary.COLOR_SYNONYMS.get(token.value, token.value)
        last_word = attributes[-1].rpartition(" ")[2] if attributes else ""
        word = word.removesuffix("-colored").removesuffix("-coloured")
        if token.type == "COORDINATOR" or word in ("colored", "coloured"):
            pass
        elif (
            _is_possessional_adjective(word)
            and attributes
            and previous.type != "COORDINATOR"
            and "-" not in word
        ):
            attributes[-1] += f" {word}"
        elif (
            word in COLOR_ADJECTIVES
            and last_word in COLOR_ADJECTIVES
            and previous.type == "COORDINATOR"
        ):
            attributes[-1] += f" and {word}"
        elif (
            word in COLOR_ADJECTIVES
            and previous.value in vocabulary.SHADE_MODIFIERS | COLOR_ADJECTIVES
        ) or (previous.type == token.type == "WORD"):
            attributes[-1] += f" {word}"
        else:
            attributes.append(word)
        previous = token
    return list(dict.fromkeys(attributes))


def is_measure_word(word: str) -> bool:
    """Return whether a number before `word` is a modifier: "two story house", "one eyed cat"."""
    return word in vocabulary.MEASURE_NOUNS or _is_possessional_adjective(word)


def _is_possessional_adjective(word: str) -> bool:
    """Return whether `word` is derived from a part, which its modifier describes: "blue eyed"."""
    stems = {word[:-1], word[:-2], word[:-3]} if word.endswith("ed") else set()
    return bool(stems & _PART_NOUNS) and word not in (
        "striped",
        "spotted",
    )


def _is_compound_part(tokens: list[Token], index: int) -> bool:
    if tokens[index].type == "WORD":
        return not tokens[index].value.endswith(("-colored", "-coloured"))
    # In "wine glass rack", "glass" is part of the compound and not a material.
    return (
        tokens[index].value in vocabulary.MATERIALS
        and index > 0
        and tokens[index - 1].type == "WORD"
    )


def _classify_noun(noun: str) -> NounClass:
    noun_forms = {noun} if noun in vocabulary.COMPOUNDS else {noun, noun.rpartition(" ")[2]}
    if noun_forms & vocabulary.CONCRETE_NOUNS:
        return "object"
    if kind := next((kind for kind, nouns in _NOUN_CLASSES if noun_forms & nouns), None):
        return kind
    is_abstract = (
        noun.endswith(vocabulary.ABSTRACT_SUFFIXES) or noun in vocabulary.SUBJECTIVE_MODIFIERS
    )
    return "uncountable" if is_abstract or len(noun) < 2 else "object"


def _parse_quantifier(phrase: NounPhrase, tokens: list[Token]) -> None:
    terminal_values = {token.type: token.value for token in tokens}
    numbers = [int(token.value) for token in tokens if token.type == "NUMBER"]
    bound = "at least" if "OR_MORE" in terminal_values else terminal_values.get("BOUND")
    phrase.determiner = terminal_values.get("ARTICLE", "")
    if "PAIR" in terminal_values and phrase.head in PLURAL_ONLY_NOUNS:
        phrase.determiner = "a"
    elif "PAIR" in terminal_values:
        numbers = [2]
    phrase.is_total = bound in ("exactly", "only")
    phrase.is_exclusive = bound == "only" and not numbers
    if bound and not numbers and phrase.determiner == "a":
        numbers = [1]
    if numbers == [0] and not phrase.is_plural:
        raise ParseError
    if "NO" in terminal_values or numbers == [0]:
        phrase.determiner, phrase.at_least, phrase.at_most = "no", 0, 0
    elif numbers:
        # The numbers in "a 3 piece suit" and "a two door car" are not counts.
        is_measure = "NUMBER" in terminal_values and terminal_values.get("ARTICLE", "the") not in (
            "the",
            "several",
        )
        if is_measure or max(numbers) > _MAX_COUNT:
            raise ParseError
        min_count, max_count = min(numbers), max(numbers)
        phrase.determiner = "the" if phrase.determiner == "the" else "number"
        phrase.at_least, phrase.at_most = {
            "at least": (min_count, None),
            "more than": (min_count + 1, None),
            "at most": (0, max_count),
            "fewer than": (0, max_count - 1),
        }.get(bound or "", (min_count, max_count))
    elif bound and not phrase.is_exclusive:
        raise ParseError
    elif phrase.determiner == "several" and phrase.is_plural:
        phrase.at_least = 2


def _check_agreement(phrase: NounPhrase) -> None:
    """Reject a number disagreement, which indicates a verb or an idiom: "two dogs frolic"."""
    *modifiers, _ = phrase.noun.split()
    has_plural_modifier = any(singularize(word) != word for word in modifiers if word != "sports")
    is_singular = phrase.determiner in ("a", "another") or phrase.at_least == phrase.at_most == 1
    is_too_long = len(modifiers) >= _MAX_NOUN_WORDS and not (
        len(modifiers) == _MAX_NOUN_WORDS and all(map(dictionary.is_concrete, phrase.noun.split()))
    )
    if has_plural_modifier or is_too_long:
        raise ParseError
    if is_singular and phrase.is_plural and phrase.head not in INVARIANT_NOUNS:
        raise ParseError
