"""Rewrites questions, passives and "instead of" as the imperative steps of step.lark."""

import re

from lark import Token

from redraft.scene.colors import has_rgb
from redraft.scene.grammar.edit_lexicon import VERB_TERMINALS
from redraft.scene.grammar.modifiers import NOMINAL_TERMINALS, insert_attributes
from redraft.scene.grammar.tokenizer import QUANTIFIER_TERMINALS, get_source_text

LOCATIVE_TERMINALS = ("RELATION", "PREPOSITION", "REGION", "BETWEEN", "POINT")
_QUESTION_WORDS = ("have", "can", "could", "would", "should", "if")
_PLACING_PARTICIPLES = ("added", "placed", "put", "hung", "positioned", "inserted")
_COLOR_PREFIX = re.compile(r"(?:a )?(dark|light)er(?: shade of)?|a shade of|the colou?r|all")
_PEOPLE = ("people", "children", "men", "women")


def rewrite_steps(steps: list[list[Token]], text: str) -> list[list[Token]]:
    rewritten: list[list[Token]] = []
    for step in steps:
        if len(step) < 2 or step[0].type in ("KEEP", "EXCEPT"):
            rewritten.append(step)
            continue
        step = _rewrite_addition(_front_verb(step), text)
        is_substitute = step[0].type == "ADD" and step[-1].type == "INSTEAD"
        # "Remove the cup and put a bowl in its place".
        if is_substitute and rewritten and rewritten[-1] and rewritten[-1][0].type == "REMOVE":
            verb, *targets = rewritten.pop()
            step = [verb.update("REPLACE"), *targets, step[0].update("WITH"), *step[1:-1]]
        elif step[-1].value == "instead" and not (is_substitute or _has_new_subject(step)):
            step = step[:-1]
        rewritten.append(_rewrite_new_color(_rewrite_old_color(_rewrite_substitution(step)), text))
    return rewritten


def is_indefinite(tokens: list[Token]) -> bool:
    """Return whether `tokens` start with an indefinite noun phrase: "a cat", "two cats"."""
    first = tokens[0]
    if first.type == "NUMBER":
        return first.value != "1" and not any(token.type == "OF" for token in tokens[1:2])
    if first.type == "ARTICLE":
        return first.value in ("a", "some", "several", "another")
    nominal = next((token for token in tokens if token.type != "ADJECTIVE"), first)
    return nominal.type == "WORD" and (nominal.value.endswith("s") or nominal.value in _PEOPLE)


def _has_new_subject(step: list[Token]) -> bool:
    return step[0].type == "MAKE" and is_indefinite(step[1:])


def _front_verb(step: list[Token]) -> list[Token]:
    """Rewrite "can the cup be red" and "the cup should be red" as "let the cup be red".

    Also tags the verb "mirror" and the "more" of "add more cups", which depend on their position.
    """
    if step[0].value == "mirror" and step[1].type in ("ARTICLE", "PRONOUN", "ID"):
        return [step[0].update("FLIP"), *step[1:]]
    if step[0].type == "ADD" and step[1].value == "more":
        return [step[0], step[1].update("ARTICLE", "some"), *step[2:]]
    if step[0].value in _QUESTION_WORDS and step[0].type != "BE":
        return [step[0].update("MAKE", "let"), *step[1:]]
    if step[0].type not in VERB_TERMINALS and any(token.value == "should" for token in step):
        return [step[0].update("MAKE", "let"), *step]
    return step


def _rewrite_addition(step: list[Token], text: str) -> list[Token]:
    """Rewrite "let a cat be on the bed" and "it could be a cat on the bed" with "add"."""
    if step[0].value != "let":
        return step
    verb, *body = step
    has_location = any(token.type in (*LOCATIVE_TERMINALS, "INSTEAD_OF") for token in body)
    if body[2:] and body[0].value == "it" and body[1].type in ("BE", "WITH") and has_location:
        return [verb.update("ADD", "add"), *body[2:]] if is_indefinite(body[2:]) else step
    end = next(
        (
            index
            for index, token in enumerate(body)
            if token.type not in {*QUANTIFIER_TERMINALS, *NOMINAL_TERMINALS, "OF"}
        ),
        0,
    )
    start = end + (body[end].type == "BE")
    is_placed = get_source_text(text, body[start : start + 1]).lower() in _PLACING_PARTICIPLES
    is_located = any(
        token.type in (*LOCATIVE_TERMINALS, "INSTEAD_OF") for token in body[start : start + 1]
    )
    destination = body[start + is_placed :]
    has_predicate = any(token.type in ("BE", "WITH", "WEAR") for token in destination)
    # In "let a man relax on the bed", the second word of the subject is a verb.
    has_verb = (
        end == start and not is_placed and sum(each.type == "WORD" for each in body[:end]) > 1
    )
    if (
        end
        and is_indefinite(body)
        and (is_placed or is_located)
        and not (has_predicate or has_verb)
    ):
        return [verb.update("ADD", "add"), *body[:end], *destination]
    return step


def _rewrite_substitution(step: list[Token]) -> list[Token]:
    """Rewrite "add a bowl instead of the cup" as "replace the cup with a bowl"."""
    index = next((i for i, token in enumerate(step[:-1]) if token.type == "INSTEAD_OF"), 0)
    if not (index and step[0].type == "ADD"):
        return step
    return [
        step[0].update("REPLACE"),
        *step[index + 1 :],
        step[index].update("WITH"),
        *step[1:index],
    ]


def _rewrite_old_color(step: list[Token]) -> list[Token]:
    """Move the old color to the target: "from red to blue", "blue instead of red"."""
    start = next((i for i, token in enumerate(step) if token.type in ("FROM", "INSTEAD_OF")), 0)
    end = next((i for i in range(start + 1, len(step)) if step[i].type == "INTO"), len(step))
    old_color = step[start + 1 : end]
    noun_index = next((i for i, token in enumerate(step[:start]) if token.type == "WORD"), 0)
    is_color = has_rgb(" ".join(token.value for token in old_color))
    if not (step[0].type == "MAKE" and noun_index and is_color):
        return step
    if any(token.type in ("WITH", "WEAR", "POSSESSIVE", "OF") for token in step[:start]):
        return step
    return insert_attributes([*step[:start], *step[end:]], noun_index + 1, old_color)


def _rewrite_new_color(step: list[Token], text: str) -> list[Token]:
    """Rewrite "a darker shade of blue" as "dark blue", and tag a final "lime" as a color."""
    last = step[-1]
    if step[0].type != "MAKE" or len(step) < 3 or not has_rgb(last.value):
        return step
    for start in range(max(2, len(step) - 5), len(step) - 1):
        match = _COLOR_PREFIX.fullmatch(get_source_text(text, step[start:-1]).lower())
        if match and step[start - 1].type != "ARTICLE":
            shades = [step[-2].update("ADJECTIVE", match[1])] if match[1] else []
            return [*step[:start], *shades, last.update("ADJECTIVE")]
    is_result = step[-2].type in ("WORD", "PRONOUN", "ID") and not any(
        token.type in ("INTO", "BE", "BY", "WITH", "WEAR") for token in step
    )
    return [*step[:-1], last.update("ADJECTIVE")] if is_result else step
