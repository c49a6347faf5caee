"""Steps that state an action or a state: "make the man smile", "add a dog chasing a ball".

Boxes cannot express the predicate, so its words become the phrase that the editor paints and the
judge verifies.
"""

import re
from collections.abc import Callable
from contextlib import suppress

from lark import Token

from redraft.scene.commands import EditCommand
from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.edit_lexicon import ACTION_VERBS, RESULT_STATES
from redraft.scene.grammar.paraphrases import LOCATIVE_TERMINALS, is_indefinite
from redraft.scene.grammar.parsed_step import parse_object
from redraft.scene.grammar.syntax import ParseError
from redraft.scene.grammar.tokenizer import get_source_text, get_verb_stem
from redraft.scene.inflection import add_article, parse_word_set, singularize

type StepParser = Callable[[list[Token]], list[EditCommand]]

_PREDICATE_TERMINALS = {
    "WORD", "ADJECTIVE", "COORDINATOR", "ARTICLE", "NUMBER", "PAIR", "OF", "RELATION", "VERB",
    "PREPOSITION", "WITH", "WEAR", "INTO", "FROM", "ADVERB", "DIRECTION", "PRONOUN", "FACTOR",
}  # fmt: skip
# These request a position, an absence, lettering or another edit, which a repaint cannot show.
_EXCLUDED_WORDS = parse_word_set("""
    left right higher lower together apart away back around invisible hidden empty_of clear free rid
    each_other at_each_other one_another another moved shifted changed replaced swapped switched
    added placed put reduced increased enlarged shrunk resized scaled flipped mirrored rotated
    turned duplicated copied doubled centered combined merged
    written named numbered spelled visible seen shown""")
_OCCUPYING_VERBS = ("driving", "wearing", "entering", "piloting")
_INTERIOR = ("in", "inside", "inside of", "out of")
_CONTROL_VERBS = ("help", "try", "start", "begin", "stop", "keep")  # These take another verb.
_MOUNTING_VERBS = ("riding", "climbing")
_IMAGE_RELATIVE_NOUNS = {"camera"} | vocabulary.SCENERY | vocabulary.SURFACES


def parse_predication(
    step: list[Token], text: str, parse_commands: StepParser
) -> list[EditCommand]:
    """Return the commands of `step`, or raise ParseError. `parse_commands` parses a plain step."""
    for word_count in (1, 2):
        if state := RESULT_STATES.get(get_source_text(text, step[:word_count]).lower()):
            return _build_result_state(step[0], step[word_count:], state, text)
    if not step or not (step[0].type == "ADD" or step[0].value in ("let", "make")):
        raise ParseError
    # The first split that parses wins, as the subject may contain a word that can be a verb.
    for index in range(2, len(step)):
        with suppress(ParseError):
            return _build_predication(step[:index], step[index:], text, parse_commands)
    raise ParseError


def _build_result_state(verb: Token, body: list[Token], state: str, text: str) -> list[EditCommand]:
    """Handle "open the door" and "fill the bowl with soup"."""
    end = next((index for index, token in enumerate(body) if token.type == "WITH"), len(body))
    takes_complement = state in ("filled", "covered")
    subject = parse_object(verb, body[:end], text)
    if takes_complement != bool(body[end + 1 :]) or not subject.is_definite:
        raise ParseError
    return [subject.create_repaint_command(f"that is {state} {_format_words(body[end:], text)}")]


def _build_predication(
    head: list[Token], predicate: list[Token], text: str, parse_commands: StepParser
) -> list[EditCommand]:
    verb, *subject_tokens = head
    has_copula = predicate[0].type == "BE"
    predicate = predicate[has_copula or predicate[0].value in ("should", "to") :]
    if not predicate:
        raise ParseError
    gerund = _get_gerund(predicate[0], text, allows_base_form=not has_copula and verb.type != "ADD")
    is_new = verb.type == "ADD" or is_indefinite(subject_tokens)
    if not (gerund or (has_copula and not is_new)):
        raise ParseError
    subject, complement = parse_object(verb, subject_tokens, text), predicate[1:]
    if not (is_new or subject.is_definite) or subject.phrase.head in _CONTROL_VERBS:
        raise ParseError
    if not gerund:
        if predicate[0].type in (*LOCATIVE_TERMINALS, "DIRECTION") and not _is_worn(predicate):
            # "Be on fire" and "be on the beach" are not positions in this image.
            if predicate[0].type == "RELATION" and _find_definite_object(predicate) != 1:
                raise ParseError
            return parse_commands([verb.update("MOVE"), *subject_tokens, *predicate])
        if predicate[0].type in ("ARTICLE", "NUMBER", "OF"):
            raise ParseError
        return [subject.create_repaint_command(f"that is {_format_words(predicate, text)}")]
    # In "make the bike stand red", "stand" is a noun.
    has_resultative = any(
        token.type == "ADJECTIVE" and token.value not in vocabulary.NOMINAL_ADJECTIVES - {"orange"}
        for token in complement[-1:]
    )
    if has_resultative and gerund not in ("looking", "getting"):
        raise ParseError
    # "Read" without an article introduces lettering, and a second verb ends a longer subject.
    is_lettering = gerund == "reading" and not any(each.type == "ARTICLE" for each in complement)
    if is_lettering or any(each.value in vocabulary.POSTURE_VERBS for each in complement):
        raise ParseError
    if is_new:
        command = _build_addition(head, gerund, complement, text, parse_commands)
        # "Let a woman wink" may mean one of the women in the image.
        is_person = subject.phrase.head in {*vocabulary.PEOPLE, "person"}
        if verb.type != "ADD" and is_person and not (command.place or command.relation):
            raise ParseError
        return [command]
    if _find_definite_object(complement) is None:
        return [subject.create_repaint_command(f"{gerund} {_format_words(complement, text)}")]
    if get_verb_stem(gerund) not in vocabulary.POSTURE_VERBS or complement[0].type != "RELATION":
        raise ParseError
    moves = parse_commands([verb.update("MOVE"), *subject_tokens, *complement])
    return [*moves, EditCommand(verb="change", target=moves[0].target, attributes=[gerund])]


def _build_addition(
    head: list[Token], gerund: str, complement: list[Token], text: str, parse_commands: StepParser
) -> EditCommand:
    """Add the subject at the location, or next to the object, that `complement` names."""
    addition = [head[0].update("ADD", "add"), *head[1:]]
    index = _find_definite_object(complement)
    destination: list[Token] = []
    if (
        complement
        and complement[0].type in ("RELATION", "REGION")
        and not is_indefinite(complement[1:] or complement)
    ):
        destination, words = complement, get_source_text(text, complement).lower()
    elif index is None:
        words = _format_words(complement, text)
        # "Climbing the wall" positions the object in that region.
        if [token.value for token in complement[-2:-1]] == ["the"] and "camera" not in words:
            destination = [complement[-2].update("PREPOSITION", "in"), *complement[-2:]]
    elif gerund in _OCCUPYING_VERBS or (index and complement[index - 1].value in _INTERIOR):
        raise ParseError  # A new object cannot be placed inside another one.
    else:
        is_mounted = gerund in _MOUNTING_VERBS and not index
        relation = complement[index].update("RELATION", "on" if is_mounted else "next to")
        destination = [relation, *complement[index:]]
        words = f"{_format_words(complement[:index], text)} "
        words += get_source_text(text, complement[index:]).lower()
    command, *others = parse_commands([*addition, *destination])
    if others or command.verb != "add":
        raise ParseError
    description = add_article(" ".join([*command.attributes, command.noun or ""]))
    return command.replace_fields(phrase=" ".join(f"{description} {gerund} {words}".split()))


def _is_worn(predicate: list[Token]) -> bool:
    return predicate[0].value == "in" and predicate[-1].value in vocabulary.WEARABLE_NOUNS


def _find_definite_object(tokens: list[Token]) -> int | None:
    """Return the index of the first "the" whose noun is a separate object of the image."""
    for index, token in enumerate(tokens):
        if token.type == "ARTICLE" and token.value in ("the", "all", "both", "one of"):
            is_last = len(tokens) == index + 2
            if not (is_last and singularize(tokens[-1].value) in _IMAGE_RELATIVE_NOUNS):
                return index
    return None


def _format_words(tokens: list[Token], text: str) -> str:
    """Return the source text of `tokens`, or raise ParseError if it is not only a description."""
    words = get_source_text(text, tokens).lower()
    has_noun_phrase = any(token.type == "ARTICLE" for token in tokens)
    is_comparative = not has_noun_phrase and any(map(_is_comparative, words.split()))
    if (
        any(token.type not in _PREDICATE_TERMINALS for token in tokens)
        or _EXCLUDED_WORDS.intersection([*words.split(), *(token.value for token in tokens)])
        or _find_definite_object(tokens) is not None
        or any(token.type == "PRONOUN" for token in tokens[:-1] if token.value != "her")
        or words.endswith(("them", "him"))
        or re.search(r"\d|\bthan\b|\btwice\b", words)
        or is_comparative
    ):
        raise ParseError
    return words


def _is_comparative(word: str) -> bool:
    stems = {word[:-1], word[:-2], word[:-3], word[:-3] + "y"} if word.endswith("er") else set()
    return bool(stems & {*vocabulary.STATE_ADJECTIVES, "close", "near", "fur", "far", "light"})


def _get_gerund(token: Token, text: str, allows_base_form: bool) -> str | None:
    """Return the -ing form of `token`, or None if it is not the verb of an action."""
    word = get_source_text(text, [token]).lower()
    if word.endswith("ing") and token.type in ("VERB", "WEAR", "WITH"):
        is_excluded = word in ("being", "going", "moving", "saying", "spelling", "disappearing")
        return None if is_excluded else word
    if not (allows_base_form and word in ACTION_VERBS):
        return None
    if word.endswith("ie"):
        return word[:-2] + "ying"
    if re.fullmatch(r"[^aeiou]+[aeiou][^aeiouwxy]", word):
        return word + word[-1] + "ing"
    return re.sub(r"(?<!e)e$", "", word) + "ing"
