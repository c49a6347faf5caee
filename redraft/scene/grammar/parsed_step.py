"""The parse tree of one instruction step, with accessors for its constituents."""

from typing import Any

from lark import Token, Tree

from redraft.scene.commands import EditCommand
from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.literals import parse_point
from redraft.scene.grammar.object_phrase import (
    AmbiguousCoordinationError,
    ObjectPhrase,
    UnsupportedWordError,
    parse_object_phrase,
)
from redraft.scene.grammar.step_tagger import disambiguate_step
from redraft.scene.grammar.syntax import get_leaves, get_subtrees, parse_tokens
from redraft.scene.grammar.tokenizer import get_source_text


class ParsedStep:
    """A subtree of step.lark. `aspect` is the "size", "color" or "position" that it names."""

    def __init__(self, tree: Tree[Token], aspect: str | None, text: str) -> None:
        self.tree, self.aspect, self.text = tree, aspect, text
        self.objects = [
            parse_object_phrase(subtree, text) for subtree in get_subtrees(tree, "object_phrase")
        ]
        self.terminals = {
            child.type: child.value for child in tree.children if isinstance(child, Token)
        }

    def get_rule_value(self, rule: str) -> str | None:
        """Return the value of the first token of `rule`, or None if it is absent."""
        return next(
            (get_leaves(subtree)[0].value for subtree in get_subtrees(self.tree, rule)), None
        )

    def get_rule_text(self, *rules: str) -> str:
        """Return the source text of the first of `rules` that is present, or ""."""
        subtrees = get_subtrees(self.tree, *rules)
        return get_source_text(self.text, get_leaves(subtrees[0])) if subtrees else ""

    def parse_rule_object(self, rule: str) -> ObjectPhrase:
        return parse_object_phrase(
            get_subtrees(get_subtrees(self.tree, rule)[0], "object_phrase")[0], self.text
        )

    def parse_destination(self) -> dict[str, Any]:
        if relation := self.get_rule_value("relation"):
            other = self.parse_rule_object("relation")
            kind = "next to" if relation in ("by", "towards") else relation
            if kind.endswith("than") or not (other.is_definite or not other.phrase.determiner):
                raise UnsupportedWordError(
                    self.get_rule_text("relation"), 'Name an object of the image, with "the".'
                )
            if kind == "on" and other.phrase.noun in vocabulary.GROUND:
                return {"place": "bottom"}
            # "On a wall" and "on a lake" do not mean on top of its box.
            if kind == "on" and other.phrase.kind == "scenery":
                return {"container": other}
            return {"relation": kind, "other": other.get_selector()}
        if self.get_rule_value("container"):
            return {"container": self.parse_rule_object("container")}
        if point := self.get_rule_value("point"):
            return {"point": parse_point(point)}
        return {"place": region} if (region := self.get_rule_value("region")) else {}

    def create_commands(self, verb: Any, **fields: Any) -> list[EditCommand]:
        # "The salt and pepper shakers" may be one compound noun.
        for previous, object_phrase in zip(self.objects, self.objects[1:], strict=False):
            if not (
                object_phrase.phrase.determiner
                or object_phrase.markers
                or previous.phrase.is_plural
            ):
                raise UnsupportedWordError(
                    object_phrase.phrase.text, 'Repeat "the" for each object.'
                )
            # In "the red balls and cups", "red" may modify both nouns.
            is_bare = not (
                object_phrase.phrase.determiner
                or object_phrase.markers
                or object_phrase.phrase.attributes
            )
            if is_bare and object_phrase.phrase.kind != "pronoun" and previous.phrase.attributes:
                raise UnsupportedWordError(object_phrase.phrase.text)
            # In "the cups and the bowls on the table", the cups may be on the table too.
            is_shared = object_phrase.anchors and previous.phrase.is_plural and not previous.anchors
            if is_shared or (previous.may_have_more_anchors and not object_phrase.anchors):
                raise AmbiguousCoordinationError(
                    object_phrase.phrase.text, "Write one step for each object."
                )
        targets = [
            target for object_phrase in self.objects for target in object_phrase.get_selectors()
        ]
        return [EditCommand(verb=verb, target=target, **fields) for target in targets]


def parse_step(tokens: list[Token], text: str) -> ParsedStep:
    """Parse `tokens`, whose first is the verb, with step.lark."""
    retagged, aspect = disambiguate_step(tokens, text)
    (tree,) = get_subtrees(parse_tokens(retagged, "step"))
    return ParsedStep(tree, aspect, text)


def parse_object(verb: Token, tokens: list[Token], text: str) -> ObjectPhrase:
    """Parse `tokens`, which follow `verb`, as exactly one noun phrase."""
    step = parse_step([verb.update("REMOVE"), *tokens], text)
    if len(get_subtrees(step.tree)) != 1 or step.aspect:
        raise UnsupportedWordError(get_source_text(text, tokens))
    return step.objects[0]
