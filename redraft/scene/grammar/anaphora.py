"""Resolves "the green one", "the others" and "everything" against the rest of an instruction."""

from redraft.scene.colors import has_rgb
from redraft.scene.commands import EditCommand, ObjectSelector
from redraft.scene.grammar.object_phrase import (
    ELIDED_NOUN,
    GENERIC_NOUNS,
    OTHER_WORDS,
    UnsupportedWordError,
)


def resolve_anaphora(commands: list[EditCommand]) -> list[EditCommand]:
    """Replace ELIDED_NOUN, GENERIC_NOUNS and OTHER_WORDS in the selectors of `commands`."""
    resolved: list[EditCommand] = []
    for command in commands:
        earlier = [
            selector
            for each in resolved
            for selector in (each.target, each.other if each.verb == "swap" else None)
            if selector
        ]
        # An elided noun is the last one named before it, or else the next one.
        nouns = [each.noun for each in [*earlier[-1:], *command.selectors] if _is_named(each)]
        noun = nouns[0] if nouns else None
        if target := command.target:
            command = _exclude_earlier_targets(command, target, earlier, noun)
            noun = target.noun if _is_named(target) else noun
        resolved.append(
            command.replace_fields(
                target=command.target and _fill_noun(command.target, noun, bool(command.kept)),
                other=command.other and _fill_noun(command.other, noun),
                source=command.source and _fill_noun(command.source, noun),
                kept=[_fill_noun(selector, noun) for selector in command.kept],
            )
        )
    return resolved


def _is_named(selector: ObjectSelector) -> bool:
    return selector.noun not in (None, ELIDED_NOUN, *GENERIC_NOUNS)


def _exclude_earlier_targets(
    command: EditCommand, target: ObjectSelector, earlier: list[ObjectSelector], noun: str | None
) -> EditCommand:
    """Rewrite "the other cups" as the cups except those that the instruction has named."""
    if not OTHER_WORDS.intersection(target.attributes):
        return command
    noun = noun if target.noun == ELIDED_NOUN else target.noun
    antecedents = [
        selector
        for selector in [*earlier, *command.kept]
        if noun in (None, *GENERIC_NOUNS) or selector.noun in (None, ELIDED_NOUN, noun)
    ]
    if not antecedents or any(selector.is_pronoun for selector in antecedents):
        return command
    attributes = [name for name in target.attributes if name not in OTHER_WORDS]
    return command.replace_fields(
        target=target.replace_fields(attributes=attributes),
        kept=[*command.kept, *(each for each in antecedents if each not in command.kept)],
    )


def _fill_noun(
    selector: ObjectSelector, noun: str | None, has_exception: bool = False
) -> ObjectSelector:
    for word in OTHER_WORDS.intersection(selector.attributes):
        raise UnsupportedWordError(word, "No earlier step names an object to exclude.")
    anchor_noun = selector.noun if _is_named(selector) else noun
    selector = selector.replace_fields(
        anchors=[_fill_noun(anchor, anchor_noun) for anchor in selector.anchors]
    )
    if selector.noun == ELIDED_NOUN and noun:
        return selector.replace_fields(noun=noun)
    if selector.noun not in (ELIDED_NOUN, *GENERIC_NOUNS):
        return selector
    advice = "Name the object by its noun."
    # Attributes other than colors are judged for a noun.
    for name in selector.appearance:
        if not has_rgb(name):
            raise UnsupportedWordError(name, advice)
    # No detector finds everything, so an unqualified plural could never be verified.
    is_single = selector.pick != "all" and (selector.has_location or selector.pick != "only")
    if not (selector.attributes or has_exception or is_single):
        raise UnsupportedWordError(selector.noun, advice)
    return selector.replace_fields(noun=None, is_generic=True)
