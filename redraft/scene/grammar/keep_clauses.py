"""Keep clauses and exceptions: the objects that an instruction protects from its commands."""

import re
from dataclasses import dataclass

from lark import Token

from redraft.scene.commands import EditCommand, ObjectSelector
from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.object_phrase import OTHER_WORDS, UnsupportedWordError
from redraft.scene.grammar.parsed_step import parse_step
from redraft.scene.grammar.syntax import get_subtrees
from redraft.scene.grammar.tokenizer import get_source_text
from redraft.scene.inflection import pluralize

# The verbs that alter each aspect of an object.
_ALTERING_VERBS = {
    "size": {"resize", "remove"},
    "color": {"change", "repaint", "replace", "remove"},
    "position": {"move", "swap", "remove"},
    "shape": {"repaint", "replace", "remove"},
    "presence": {"replace", "remove"},
}
_ASPECT = re.compile(
    r"(?:(?:it|them|its|their|the|at|in|same|original) )*(size|colou?r|position|shape)s?"
)
_UNCHANGED = re.compile(
    r"(?:(?:^|[ ,]+)(?:and|exactly|just|completely|alone|unchanged|untouched|intact|unaltered"
    r"|unmodified|undisturbed|(?:the )?same|identical|as before|as[ -]is|at all|there|be"
    r"|(?:as|how|the way) (?:it is|it was|they are|they were)"
    r"|(?P<position>in (?:its |their )?place|where (?:it is|they are))))+$"
)
_IMAGE_NOUN = r"(?:image|picture|photo|photograph|scene)"
_REMAINDER = re.compile(
    r"(?:(?:everything|anything|all) else"
    r"|(?:(?:all|any|every|of|the) )*(?:rest|others|(?:other|remaining) (?:\w+s|people|object))"
    rf"|(?:(?:the|its|same|original|overall) )*(?:{_IMAGE_NOUN} )?"
    r"(?:background|backdrop|lighting|style|composition|perspective|framing|camera angle"
    r"|resolution|quality|aspect ratio|setting))"
    rf"(?: (?:of|in) the {_IMAGE_NOUN})?"
)
_SINGLE_REMAINDER = re.compile(r"the (?:other|remaining)(?: \w+)?")
_POSTMODIFIERS = ("REGION", "ID", "POINT", "RELATION", "PREPOSITION", "WITH")


@dataclass
class KeepClause:
    """A keep clause or an exception. The first of `tokens` is a KEEP or EXCEPT terminal."""

    tokens: list[Token]
    text: str

    @property
    def is_exception(self) -> bool:
        return self.tokens[0].type == "EXCEPT"

    def is_vacuous(self) -> bool:
        """Return whether the clause names no selectable object: "keep the rest unchanged"."""
        return not self._split_items()[0]

    def constrain_commands(
        self, commands: list[EditCommand], nearest_commands: list[EditCommand]
    ) -> list[EditCommand]:
        """Extend each command's `kept`. "It" and "one" refer to `nearest_commands`."""
        items, clause_aspect = self._split_items()
        for item in items:
            item_text = get_source_text(self.text, item).lower()
            aspect_match = _ASPECT.fullmatch(item_text)
            if aspect_match or item_text in ("it", "them"):
                aspect = (
                    aspect_match[1].replace("colour", "color") if aspect_match else clause_aspect
                )
                if self.is_exception or any(
                    _can_alter(command, aspect) for command in nearest_commands
                ):
                    raise UnsupportedWordError(item_text)
                continue
            targets = [command.target for command in commands if command.target]
            has_plural_target = any(target.pick == "all" for target in targets)
            if _SINGLE_REMAINDER.fullmatch(item_text) and not has_plural_target:
                continue
            selectors, aspect, is_separate = self._parse_item(item, nearest_commands)
            # "Leave the blue one where it is" exempts it from any edit of a plural target.
            if not (has_plural_target and self.tokens[0].value != clause_aspect):
                aspect = aspect or clause_aspect
            commands = [
                self._add_kept_selectors(command, selectors, is_separate)
                if _can_alter(command, aspect)
                else command
                for command in commands
            ]
        return commands

    def _split_items(self) -> tuple[list[list[Token]], str | None]:
        """Return the noun phrases that need a constraint, and the only aspect to keep, or None."""
        head, *body = self.tokens
        aspect = head.value if head.value in _ALTERING_VERBS else None
        items: list[list[Token]] = [[]]
        for token in body:
            if token.type in ("AND", "OR", "KEEP") or token.value == "and":
                items.append([])
            else:
                items[-1].append(token)
        if not any(items):
            raise UnsupportedWordError(get_source_text(self.text, [head]))
        named_items = []
        for item in filter(None, items):
            start = item[0].start_pos or 0
            item_text = self.text[start : item[-1].end_pos].lower()
            if suffix := _UNCHANGED.search(item_text):
                aspect = "position" if suffix["position"] == suffix[0].strip() else aspect
                item = [token for token in item if (token.start_pos or 0) < start + suffix.start()]
            is_remainder = _REMAINDER.fullmatch(get_source_text(self.text, item).lower())
            if item and (self.is_exception or not is_remainder):
                named_items.append(item)
        return named_items, aspect

    def _parse_item(
        self, item: list[Token], nearest_commands: list[EditCommand]
    ) -> tuple[list[ObjectSelector], str | None, bool]:
        """Return the selectors, the aspect, and whether `item` is a whole object or scenery."""
        item_text = get_source_text(self.text, item)
        targets = [command.target for command in nearest_commands if command.target]
        nouns = {target.noun for target in targets}
        completed = _insert_noun(item, nouns.pop() if len(nouns) == 1 else None, item_text)
        step = parse_step([self.tokens[0].update("REMOVE"), *completed], self.text)
        if len(get_subtrees(step.tree)) != 1:
            raise UnsupportedWordError(item_text)
        object_phrase, aspect = step.objects[0], step.aspect
        if object_phrase.may_have_more_anchors and item != self._split_items()[0][-1]:
            raise UnsupportedWordError(item_text, "Write one keep clause for each object.")
        selectors = object_phrase.get_selectors()
        same_noun = [target for target in targets if target.noun == object_phrase.noun]
        # "Keep only the dog" also implies the removal of objects that it does not name.
        is_exclusive = object_phrase.phrase.is_total and not any(
            target.pick == "all" for target in same_noun
        )
        # In "make it a bus, not a truck" and "make them red, not blue", no object is excepted.
        is_contrast = self.tokens[0].value.endswith("not") and not (
            all(command.verb == "remove" for command in nearest_commands)
            or (object_phrase.is_definite and same_noun)
        )
        if is_exclusive or selectors[0].is_pronoun or (is_contrast and selectors[0].id is None):
            raise UnsupportedWordError(item_text)
        # In "the red balls except the left one", the left one is the leftmost red ball.
        if (completed != item or self.is_exception) and len(same_noun) == 1:
            selectors = [_inherit_attributes(selector, same_noun[0]) for selector in selectors]
        if object_phrase.phrase.kind == "scenery" and not (same_noun or self.is_exception):
            return [], aspect, True
        is_separate = (
            object_phrase.phrase.kind == "object"
            and object_phrase.phrase.head not in vocabulary.COMPONENT_NOUNS
        )
        return selectors, aspect, is_separate

    def _add_kept_selectors(
        self, command: EditCommand, selectors: list[ObjectSelector], is_separate: bool
    ) -> EditCommand:
        target, other = command.target, command.other
        if self.is_exception and (not target or (other and other.pick == "all")):
            raise UnsupportedWordError(get_source_text(self.text, self.tokens))
        if not target:
            return command
        is_optional = is_separate and target.pick != "all" and not self.is_exception
        kept = [
            selector.replace_fields(
                is_optional=is_optional and selector.noun not in (None, target.noun)
            )
            for selector in selectors
        ]
        return command.replace_fields(kept=[*command.kept, *kept])


def _can_alter(command: EditCommand, aspect: str | None) -> bool:
    return aspect is None or command.verb in _ALTERING_VERBS[aspect]


def _inherit_attributes(selector: ObjectSelector, target: ObjectSelector) -> ObjectSelector:
    # In "the cups on the table except the left one", the left one is on the table.
    if target.has_location and not selector.has_location and selector.id is None:
        selector = selector.replace_fields(
            relation=target.relation, anchors=target.anchors, region=target.region
        )
    if selector.appearance or selector.id is not None:
        return selector
    appearance = [name for name in target.appearance if name not in OTHER_WORDS]
    return selector.replace_fields(attributes=[*selector.attributes, *appearance])


def _insert_noun(item: list[Token], noun: str | None, item_text: str) -> list[Token]:
    """Restore the elided `noun`: "the blue one", "the red ones", "the leftmost" and "the blue"."""
    end = next((i for i, token in enumerate(item) if token.type in _POSTMODIFIERS), len(item))
    if not end or item[0].type == "PRONOUN":
        return item
    last = item[end - 1]
    has_placeholder = last.value == "ones" or (last.type, last.value) == ("NUMBER", "1")
    start = end - has_placeholder
    if any(token.type == "WORD" for token in item[:start]):
        return item
    if noun is None:
        raise UnsupportedWordError(item_text)
    is_ranked = last.type in ("RANK", "DIRECTION", "SIZE")
    is_singular = last.value != "ones" and (has_placeholder or is_ranked)
    inserted = last.update("WORD", noun if is_singular else pluralize(noun))
    return [*item[:start], inserted, *item[end:]]
