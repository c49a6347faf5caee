"""Retags the tokens of a step whose terminal depends on context."""

from lark import Token

from redraft.scene.colors import COLOR_ADJECTIVES
from redraft.scene.commands import LIGHTNESS_WORDS
from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.modifiers import NOMINAL_TERMINALS, tag_anchors
from redraft.scene.grammar.object_phrase import ELIDED_NOUN, OTHER_WORDS
from redraft.scene.grammar.step_splitter import BOUNDARY_TOKEN, zip_neighbors
from redraft.scene.grammar.tokenizer import QUANTIFIER_TERMINALS, get_source_text, is_plural_word
from redraft.scene.inflection import pluralize

_ASPECTS = {"size": "size", "color": "color", "colour": "color", "position": "position"}
_OFFSET_TERMINALS = ("DISTANCE", "DIRECTION", "TOWARD")
_REST_OF = ["other", "rests", "of"]


def disambiguate_step(step: list[Token], text: str) -> tuple[list[Token], str | None]:
    """Return the retagged tokens, and the aspect that `step` names: "the size of", "its color"."""
    tokens: list[Token] = []
    aspect = None
    for previous, token, following in zip_neighbors(
        _normalize_counts(_expand_pro_forms(step, text))
    ):
        precedes_nominal = following.type in NOMINAL_TERMINALS
        if token.type == "ASPECT":
            aspect = token.value
        elif token.type == "POSSESSIVE" and following.value in _ASPECTS:
            tokens.append(token.update("WORD", token.value.removesuffix("'s")))
        elif (
            previous.type in ("POSSESSIVE", "WORD")
            and token.value in _ASPECTS
            and following.type != "WORD"
        ):
            aspect = _ASPECTS[token.value]
        elif token.type == "TIMES" and previous.type in ("NUMBER", "ALPHANUMERIC"):
            tokens[-1] = previous.update("FACTOR", previous.value + token.value)
        elif token.type == "ALPHANUMERIC" or (
            token.type == "NUMBER" and following.type == "STOP" and previous.type in ("BY", "INTO")
        ):
            tokens.append(token.update("FACTOR"))
        elif token.type == "AND" and (
            previous.type == "DIRECTION"
            or (previous.type in _OFFSET_TERMINALS and following.type in _OFFSET_TERMINALS)
        ):
            continue
        elif (
            token.value in LIGHTNESS_WORDS
            and following.type == "STOP"
            and step[0].type == "MAKE"
            and previous.type not in ("ARTICLE", "NUMBER", "ADJECTIVE")
        ):
            tokens.append(token.update("SIZE"))
        elif token.type == "SIZE" and previous.value == "the" and is_plural_word(following):
            sizes = {"larger": "large", "smaller": "small"}
            tokens.append(token.update("ADJECTIVE", sizes.get(token.value, token.value)))
        elif (
            token.type in ("DIRECTION", "SIZE")
            and _is_determiner(previous, tokens)
            and precedes_nominal
        ):
            ranks = {"larger": "largest", "smaller": "smallest"}
            is_definite = previous.value == "the" or previous.type == "NUMBER"
            tokens.append(
                token.update(
                    "RANK" if is_definite else "UNKNOWN", ranks.get(token.value, token.value)
                )
            )
        elif token.type == "RANK" and previous.type in NOMINAL_TERMINALS:
            tokens.append(token.update("WORD", get_source_text(text, [token]).lower()))
        elif (
            token.type == "DEGREE"
            and precedes_nominal
            and get_source_text(text, [token]).lower() == "a little"
        ):
            tokens += [token.update("ARTICLE", "a"), token.update("ADJECTIVE", "little")]
        elif token.value == "the" and _is_demonstrative_pronoun(token, step, text):
            tokens.append(token.update("PRONOUN"))
        else:
            tokens.append(token)
    return _separate_direct_object(_tag_appearance(tag_anchors(tokens, text))), aspect


def _normalize_counts(step: list[Token]) -> list[Token]:
    """Rewrite "all three", "two of the" and "all three of the" as "the" and the number."""
    tokens: list[Token] = []
    for token in step:
        types = [other.type for other in tokens[-2:]]
        if token.type == "NUMBER" and tokens and tokens[-1].value == "all":
            tokens[-1:] = [tokens[-1].update("ARTICLE", "the"), token]
        elif (token.type, token.value) == ("ARTICLE", "the") and types == ["NUMBER", "OF"]:
            tokens.pop()
        else:
            tokens.append(token)
    return tokens


def _is_determiner(token: Token, preceding: list[Token]) -> bool:
    """Return whether `token`, the last of `preceding`, is an article or the number in "the two"."""
    is_counted = token.type == "NUMBER" and [other.value for other in preceding[-2:-1]] == ["the"]
    return token.type == "ARTICLE" or is_counted


def _expand_pro_forms(step: list[Token], text: str) -> list[Token]:
    """Give "the green one", "the others" and "everything" a noun that anaphora.py resolves."""
    tokens: list[Token] = []
    for previous, token, following in zip_neighbors(step):
        word = get_source_text(text, [token]).lower()
        is_modified = previous.type in ("ADJECTIVE", "RANK", "DIRECTION", "SIZE") or (
            previous.value in ("the", *OTHER_WORDS)
        )
        other = token.update("ADJECTIVE", "other")
        objects = token.update("WORD", pluralize(token.value))
        if (word, token.type) == ("one", "NUMBER") and is_modified and following.type != "WORD":
            tokens.append(token.update("WORD", ELIDED_NOUN))
        elif word in OTHER_WORDS and previous.type == "ARTICLE":
            tokens.append(token.update("ADJECTIVE"))
        elif word == "others":
            tokens += [other, token.update("WORD", pluralize(ELIDED_NOUN))]
        elif (previous.value, token.value) == ("the", "rest"):
            tokens += [other, objects]
        elif token.value == "the" and [each.value for each in tokens[-3:]] == _REST_OF:
            del tokens[-2:]  # "The rest of the cups" are the other cups.
        elif (token.type, token.value) == ("UNKNOWN", "everything"):
            tokens += [
                token.update("ARTICLE", "all"),
                *[other] * (following.value == "else"),
                objects,
            ]
        elif (previous.value, word) != ("everything", "else"):
            tokens.append(token)
    return tokens


def _is_demonstrative_pronoun(token: Token, step: list[Token], text: str) -> bool:
    """Return whether `token` is a demonstrative with no noun after it: "make this red"."""
    later_tokens = (
        other
        for other in step
        if (other.start_pos or 0) >= (token.start_pos or 0) and other != token
    )
    noun = next(
        (
            other
            for other in later_tokens
            if other.type != "ADJECTIVE" or other.value in vocabulary.NOMINAL_ADJECTIVES
        ),
        BOUNDARY_TOKEN,
    )
    is_demonstrative = get_source_text(text, [token]).lower() in ("this", "that", "these", "those")
    return is_demonstrative and noun.type not in ("WORD", "ADJECTIVE", "RANK", "NUMBER")


def _separate_direct_object(tokens: list[Token]) -> list[Token]:
    """Insert an article between two one-noun objects: "give the old man red goggles"."""
    noun_indices = [index for index, token in enumerate(tokens) if token.type == "WORD"]
    articles = [token for token in tokens if token.type in QUANTIFIER_TERMINALS]
    if not (len(noun_indices) == 2 and len(articles) == 1 and tokens[0].type == "GIVE"):
        return tokens
    direct_object, start = tokens[noun_indices[1]].value, noun_indices[0] + 1
    if pluralize(direct_object) != direct_object:
        return tokens
    return [*tokens[:start], tokens[start].update("ARTICLE", "some"), *tokens[start:]]


def _tag_appearance(tokens: list[Token]) -> list[Token]:
    """Tag the resultative adjectives as APPEARANCE: "dark red" in "make the glass dark red"."""
    if not tokens or tokens[0].type != "MAKE":
        return tokens
    start = len(tokens)
    while tokens[start - 1].type in ("ADJECTIVE", "COORDINATOR"):
        start -= 1
    has_shade_modifier = tokens[start - 1].value in vocabulary.SHADE_MODIFIERS - {"sky", "baby"}
    if (
        start < len(tokens)
        and has_shade_modifier
        and tokens[start - 2].type not in QUANTIFIER_TERMINALS
    ):
        start -= 1
    # An adjective that can be a noun ends the target: "the wine glass", "the big orange".
    if tokens[start - 1].type in ("WORD", "ARTICLE", "RANK"):
        nouns = vocabulary.NOMINAL_ADJECTIVES - (
            COLOR_ADJECTIVES if tokens[start - 1].type == "WORD" else set()
        )
        ends = [index for index in range(start, len(tokens) - 1) if tokens[index].value in nouns]
        start = ends[0] + 1 if ends else start
    has_result = any(
        other.type in ("BE", "INTO", "BY", "WITH", "WEAR") for other in tokens[: start - 1]
    )
    if has_result or tokens[start - 1].type in QUANTIFIER_TERMINALS:
        return tokens
    return [
        *tokens[:start],
        *(
            other if other.type == "COORDINATOR" else other.update("APPEARANCE")
            for other in tokens[start:]
        ),
    ]
