"""Noun phrases of an instruction: selectors of existing objects, and descriptions of new ones."""

from dataclasses import dataclass
from typing import Any, cast

from lark import Token, Tree

from redraft.scene.colors import COLOR_ADJECTIVES
from redraft.scene.commands import (
    SIZE_WORDS,
    AnchorRelation,
    EditCommand,
    ObjectSelector,
    SelectionRule,
)
from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.literals import parse_point
from redraft.scene.grammar.noun_phrase import NounPhrase, parse_noun_phrase
from redraft.scene.grammar.syntax import ParseError, get_leaves, get_subtrees
from redraft.scene.grammar.tokenizer import get_source_text
from redraft.scene.inflection import INVARIANT_NOUNS, add_article, parse_word_set, singularize
from redraft.scene.spec import Region

_WHOLE_IMAGE_NOUNS = parse_word_set("image photo photograph scene background foreground")
# These rank or select objects in ways that an ObjectSelector cannot represent.
_UNSUPPORTED_RANKS = parse_word_set("""
    front back rear second third fourth fifth sixth next final nearest closest farthest furthest
    nearer closer farther further distant taller shorter longer wider thinner darker lighter
    brighter older younger inner outer outside inside background foreground medium mid-sized
    medium-sized extra excess surplus additional duplicate unwanted certain specific
    alternate alternating odd even adjacent neighboring neighbouring surrounding""")
# As a target or an anchor, these are vague regions: "the cup on the side".
_REGION_NOUNS = parse_word_set("side edge end corner place")
_ORDINALS = parse_word_set("third fourth fifth sixth")
_NOT_SUPERLATIVES = parse_word_set("forest rainforest chest guest harvest contest protest midwest")
_INTENSIFIERS = parse_word_set("very extremely highly super ultra")
_DEFAULT_PLURAL_COUNT = 3
# Placeholders in a selector, until `resolve_anaphora` replaces them.
ELIDED_NOUN = "one"
GENERIC_NOUNS = parse_word_set("object item thing everything rest")
OTHER_WORDS = parse_word_set("other remaining")


class UnsupportedWordError(ParseError):
    """A ParseError with the `words` that no rule accepts, and a sentence of `advice` or ""."""

    def __init__(self, words: str, advice: str = "") -> None:
        super().__init__(words)
        self.words, self.advice = words, advice


class AmbiguousCoordinationError(UnsupportedWordError):
    """A qualifier may apply to one conjunct or to several, so they cannot be parsed separately."""


@dataclass
class ObjectPhrase:
    phrase: NounPhrase
    markers: dict[str, str]  # The values of its RANK, REGION, POINT, ID and ANCHOR terminals.
    of_complement: str  # The "of juice" of "a glass of juice".
    anchors: list[ObjectPhrase]  # The "the table" of "the cup on the table".

    @property
    def is_definite(self) -> bool:
        is_identified = self.phrase.kind == "pronoun" or self.markers.keys() & {"ID", "RANK"}
        return bool(is_identified) or self.phrase.determiner in ("the", "all", "both")

    @property
    def may_have_more_anchors(self) -> bool:
        """Whether a next conjunct may be an anchor: "the cups on the table and the shelf"."""
        is_at_one_anchor = not self.phrase.is_plural and self.markers.get("ANCHOR") in ("on", "in")
        return self.markers.get("ANCHOR", "of") != "of" and not is_at_one_anchor

    @property
    def is_mass_or_scenery(self) -> bool:
        """Whether it is a mass noun, scenery or a part, which has no outline: "water", "a lake"."""
        is_bare = self.phrase.determiner in ("", "some") and not self.phrase.is_plural
        return is_bare or self.phrase.kind in ("scenery", "part")

    @property
    def noun(self) -> str:
        return (
            singularize(f"{self.phrase.noun} {self.of_complement}")
            if self.of_complement.startswith("of ")
            else f"{self.phrase.noun} {self.of_complement}".strip()
        )

    @property
    def count(self) -> int:
        phrase = self.phrase
        is_vague = phrase.determiner in ("", "some", "several") and phrase.is_plural
        # "Fish" may be singular, but "fishes" is not.
        may_be_singular = phrase.head in INVARIANT_NOUNS and phrase.text.lower().endswith(
            phrase.head
        )
        return _DEFAULT_PLURAL_COUNT if is_vague and not may_be_singular else phrase.at_least

    def get_selector(self) -> ObjectSelector:
        first, *others = self.get_selectors()
        if others:
            raise UnsupportedWordError(self.phrase.text)
        return first

    def get_selectors(self) -> list[ObjectSelector]:
        """Return one selector, or one for each color of "the red and blue balls"."""
        selector = self._build_selector()
        for name in selector.attributes if selector.pick == "all" else []:
            colors = name.split(" and ")
            if (
                len(colors) > 1
                and COLOR_ADJECTIVES.issuperset(colors)
                and name != "black and white"
            ):
                if selector.count:
                    raise UnsupportedWordError(name)
                shared_attributes = [other for other in selector.attributes if other != name]
                return [
                    selector.replace_fields(attributes=[*shared_attributes, color])
                    for color in colors
                ]
        return [selector]

    def _build_selector(self) -> ObjectSelector:
        phrase = self.phrase
        object_id = int(self.markers["ID"][1:]) if "ID" in self.markers else None
        if phrase.kind == "pronoun" or (object_id is not None and phrase.head in GENERIC_NOUNS):
            if phrase.attributes:
                raise UnsupportedWordError(phrase.text)
            return ObjectSelector(id=object_id)
        if not phrase.noun or phrase.head in _WHOLE_IMAGE_NOUNS:
            raise UnsupportedWordError(phrase.text, "An instruction edits objects, not the image.")
        self._check_qualifiers()
        count = 2 if phrase.determiner == "both" and phrase.is_plural else phrase.at_least
        is_plural = phrase.is_plural and (phrase.head not in INVARIANT_NOUNS or count > 1)
        ranks = {self.markers.get("RANK"), self.markers.get("REGION")} - {None}
        rank = str(ranks.pop()).replace("centre", "middle") if ranks else None
        is_one = phrase.determiner == "one of" or phrase.at_most == 1
        selects_all = (is_plural and not is_one) or phrase.determiner == "all" or count > 1
        region = None
        if ranks or (rank and ((selects_all and count == 1) or " " in rank)):
            if "RANK" in self.markers:
                raise UnsupportedWordError(str(rank), 'Give a count: "the two leftmost cups".')
            rank, region = None, self.markers["REGION"]
        # A subjective modifier can narrow the selection only if several objects may match.
        modifiers = [
            word
            for word in phrase.subjective_modifiers
            if selects_all and word not in _INTENSIFIERS
        ]
        return ObjectSelector(
            noun=self.noun,
            attributes=[*modifiers, *phrase.attributes],
            pick=cast(SelectionRule, rank or ("all" if selects_all else "only")),
            id=object_id,
            count=count if count > 1 else None,
            relation=self._get_relation(),
            anchors=[anchor.get_selector() for anchor in self.anchors],
            region=cast(Region | None, region),
            point=parse_point(self.markers["POINT"]) if "POINT" in self.markers else None,
        )

    def _get_relation(self) -> AnchorRelation | None:
        relation = self.markers.get("ANCHOR") or self.markers.get("ANCHOR_PAIR")
        for anchor in self.anchors:
            if anchor.phrase.kind == "pronoun" and "ID" not in anchor.markers:
                raise UnsupportedWordError(anchor.phrase.text, "Name that object by its noun.")
            # "The shape of the plate" is not an object inside the plate.
            if relation == "of" and self.phrase.kind not in ("object", "part"):
                raise UnsupportedWordError(self.phrase.text)
            if relation == "in" and anchor.phrase.head in vocabulary.WEARABLE_NOUNS:
                return "with" if self.phrase.head in {*vocabulary.PEOPLE, "person"} else "in"
        return cast(AnchorRelation | None, relation)

    def _check_qualifiers(self) -> None:
        """Reject quantifiers and ranks that an ObjectSelector cannot represent."""
        phrase = self.phrase
        is_range = phrase.at_least != phrase.at_most and (phrase.at_least > 1 or phrase.at_most)
        is_open = phrase.determiner == "number" and phrase.at_most is None
        sizes = {SIZE_WORDS[name] for name in phrase.attributes if name in SIZE_WORDS}
        is_vague = phrase.determiner in ("no", "some", "several", "another", "its")
        if is_range or is_open or is_vague or len(sizes) > 1:
            raise UnsupportedWordError(phrase.text)
        if phrase.head in _UNSUPPORTED_RANKS or phrase.noun in _REGION_NOUNS:
            raise UnsupportedWordError(phrase.head, "Name a side of the image, or an object.")
        if phrase.kind == "part" and any(singularize(w) != w for w in phrase.noun.split()[:-1]):
            raise UnsupportedWordError(phrase.text, "A possessive needs an apostrophe.")
        for word in " ".join([*phrase.attributes, *phrase.noun.split()[:-1]]).split():
            is_superlative = word.endswith(("est", "most")) and len(word) > 5
            if word in _UNSUPPORTED_RANKS or (is_superlative and word not in _NOT_SUPERLATIVES):
                raise UnsupportedWordError(word)

    def get_pair_selector(self) -> ObjectSelector:
        """Return the selector of a swap's two objects: "the two apples", "the apples"."""
        selector = self.get_selector()
        if (selector.count or (2 if selector.pick == "all" else 1)) != 2:
            raise UnsupportedWordError(self.phrase.text, "A swap needs two objects.")
        return selector

    def require_indefinite(self) -> None:
        """Raise ParseError unless the phrase can describe a new object with a known count."""
        phrase = self.phrase
        is_exact = phrase.at_least >= 1 and phrase.at_most in (None, phrase.at_least)
        if (
            self.is_definite
            or self.markers
            or not (phrase.noun and is_exact)
            or phrase.is_exclusive
            or phrase.determiner == "its"
            or phrase.noun == ELIDED_NOUN
            or _ORDINALS.intersection(phrase.text.lower().split())
            or OTHER_WORDS.intersection(phrase.attributes)
        ):
            raise UnsupportedWordError(
                phrase.text,
                "Describe a new object by an indefinite article or a count, and a noun.",
            )

    @property
    def source_text(self) -> str:
        return f"{self.phrase.text.lower()} {self.of_complement}".strip()

    def get_new_object_fields(self) -> dict[str, Any]:
        attributes = [*self.phrase.subjective_modifiers, *self.phrase.attributes]
        return {"noun": self.noun, "attributes": attributes}

    def create_repaint_command(self, predicate: str) -> EditCommand:
        """Return the command after which the object is described by `predicate`: "with a hat"."""
        phrase = f"{self.format_description()} {predicate}".strip()
        return EditCommand(verb="repaint", target=self.get_selector(), phrase=phrase)

    def format_description(self) -> str:
        """Return the object's description in a repaint phrase: "a ram", or "an object" for "it"."""
        if self.noun == ELIDED_NOUN:
            raise UnsupportedWordError(self.phrase.text, "Name the object by its noun.")
        attributes = [name for name in self.phrase.attributes if name not in OTHER_WORDS]
        name = " ".join([*attributes, self.noun])
        is_person = self.phrase.text.lower() in ("him", "her", "he", "she")
        return add_article(name if self.noun else "person" if is_person else "object")


def parse_object_phrase(tree: Tree[Token], text: str) -> ObjectPhrase:
    markers = {child.type: child.value for child in tree.children if isinstance(child, Token)}
    parts = get_subtrees(tree, "quantifier", "nominal")
    try:
        phrase = parse_noun_phrase(Tree("noun_phrase", list(parts) or tree.children), text)
    except ParseError as error:
        raise UnsupportedWordError(get_source_text(text, get_leaves(tree))) from error
    if not phrase.noun and get_leaves(parts[-1] if parts else tree)[-1].value == "ones":
        phrase.noun, phrase.is_plural = ELIDED_NOUN, True
    anchors = []
    for anchor in get_subtrees(tree, "anchor"):
        markers[get_leaves(anchor)[0].type] = get_leaves(anchor)[0].value
        anchors = [parse_object_phrase(subtree, text) for subtree in get_subtrees(anchor)]
    for complement in get_subtrees(tree, "of_complement"):
        # A definite complement is an object of the image, which only an anchor can select.
        if get_leaves(complement)[1].value in ("the", "its", "one of", "all", "both"):
            raise UnsupportedWordError(get_source_text(text, get_leaves(complement)))
    of_complement = " ".join(
        get_source_text(text, get_leaves(part)).lower()
        for part in get_subtrees(tree, "of_complement")
    )
    return ObjectPhrase(phrase, markers, of_complement, anchors)
