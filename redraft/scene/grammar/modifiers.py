"""Attaches possessors and prepositional phrases to the noun that they qualify, as anchors."""

from lark import Token

from redraft.scene.commands import LIGHTNESS_WORDS
from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.tokenizer import get_source_text, get_verb_stem

NOMINAL_TERMINALS = ("WORD", "ADJECTIVE")
_ANCHOR_RELATIONS = {"left of", "right of", "above", "below", "on", "next to", "between"}
_POSSESSORS = {"his": "man", "her": "woman"}
_GOAL_TERMINALS = ("TOWARD", "DIRECTION", "DISTANCE", "TO_POINT", "INTO")


def tag_anchors(tokens: list[Token], text: str) -> list[Token]:
    """Retag as ANCHOR each preposition that selects an object instead of giving a destination."""
    tokens = _reduce_relative_clauses(_expand_possessives(tokens, text), text)
    verb = tokens[0].type if tokens else ""
    relations = {
        index: relation
        for index, token in enumerate(tokens[:-1])
        if index > 1 and tokens[index - 1].type in (*NOMINAL_TERMINALS, "ID", "REGION")
        if (relation := _get_relation(token, tokens[index + 1], text))
    }
    goals = [index for index, token in enumerate(tokens) if _is_goal(token, text)]
    locatives = [index for index, name in relations.items() if name not in ("of", "with")]
    result = list(tokens)
    for index, relation in relations.items():
        if verb == "ADD" and relation == "with" and index < min([*locatives, *goals, len(tokens)]):
            # "With" describes the new object: "add a vase with flowers".
            result[index] = tokens[index].update("OF")
            continue
        if relation == "with":
            is_anchor = verb not in ("REPLACE", "SWAP", "MAKE") or _has_result(tokens[index + 1 :])
        elif relation == "of":
            is_anchor = True
        elif verb == "MOVE":
            # Without "to", "move the cup on the table next to the bowl" has two readings.
            is_anchor = bool(goals) and index not in goals
        else:
            is_anchor = verb != "ADD" or any(goal < index for goal in goals)
        if is_anchor:
            terminal = "ANCHOR_PAIR" if relation == "between" else "ANCHOR"
            result[index] = tokens[index].update(terminal, relation)
    return result


def insert_attributes(tokens: list[Token], end: int, attributes: list[Token]) -> list[Token]:
    """Insert `attributes` before the nominal that ends at index `end`."""
    start = end
    while start and tokens[start - 1].type in NOMINAL_TERMINALS:
        start -= 1
    # The offsets are the nominal's, so that the phrase's source text stays one span.
    adjectives = [tokens[start].update(token.type, token.value) for token in attributes]
    return [*tokens[:start], *adjectives, *tokens[start:]]


def _get_relation(token: Token, following: Token, text: str) -> str | None:
    """Return the AnchorRelation that `token` may express."""
    word = get_source_text(text, [token]).lower()
    if token.type in ("RELATION", "BETWEEN") and token.value in _ANCHOR_RELATIONS:
        return str(token.value)
    if token.type == "PREPOSITION" and word in ("in", "inside", "inside of", "within"):
        return "in"
    if token.type == "OF":
        return "of" if following.value in ("the", "its") or following.type == "ID" else None
    return "with" if word in ("with", "wearing", "holding") else None


def _is_goal(token: Token, text: str) -> bool:
    """Return whether `token` can only start a destination."""
    word = get_source_text(text, [token]).lower()
    return token.type in _GOAL_TERMINALS or word.startswith(("to ", "onto", "toward", "closer"))


def _has_result(tokens: list[Token]) -> bool:
    """Return whether a result follows the noun phrase that `tokens` start with."""
    last = tokens[-1]
    is_color_after_noun = last.value == "orange" and [each.type for each in tokens[-2:-1]] == [
        "WORD"
    ]
    is_adjective = last.type == "ADJECTIVE" and last.value not in vocabulary.NOMINAL_ADJECTIVES
    return (
        is_adjective
        or is_color_after_noun
        or (last.value in LIGHTNESS_WORDS and last.type == "SIZE")
        or any(token.type in ("INTO", "BE", "SIZE", "WEAR") for token in tokens)
    )


def _expand_possessives(tokens: list[Token], text: str) -> list[Token]:
    """Rewrite "the man's hat" and "his hat" as "the hat of the man"."""
    for index, token in enumerate(tokens):
        word, end = get_source_text(text, [token]).lower(), index + 1
        while end < len(tokens) and tokens[end].type in NOMINAL_TERMINALS:
            end += 1
        nouns = [
            position
            for position in range(index + 1, end)
            if tokens[position].type == "WORD"
            or (position == index + 1 and tokens[position].value in vocabulary.NOMINAL_ADJECTIVES)
        ]
        # "Her" is an object in "give her goggles", and in "make her smile" nothing follows it.
        is_determiner = word == "his" or (
            word == "her" and tokens[0].type != "GIVE" and not get_verb_stem(tokens[end - 1].value)
        )
        if not nouns or not (token.type == "POSSESSIVE" or is_determiner):
            continue
        start, end = index, nouns[-1] + 1
        if is_determiner:
            possessor = [token.update("ARTICLE", "the"), token.update("WORD", _POSSESSORS[word])]
        else:
            while start > 1 and tokens[start - 1].type in (*NOMINAL_TERMINALS, "RANK"):
                start -= 1
            start -= tokens[start - 1].type == "ARTICLE"
            if tokens[start].value == "a":  # "A woman's face" is not an object of the image.
                continue
            possessor = [*tokens[start:index], token.update("WORD", word[:-2])]
        possessed = [tokens[index + 1].update("ARTICLE", "the"), *tokens[index + 1 : end]]
        rewritten = [*tokens[:start], *possessed, token.update("ANCHOR", "of"), *possessor]
        return [*rewritten, *tokens[end:]]
    return tokens


def _reduce_relative_clauses(tokens: list[Token], text: str) -> list[Token]:
    """Drop the "that is" before a location, and front the posture in "the cat lying on the bed"."""
    result: list[Token] = []
    for token in tokens:
        words = [get_source_text(text, [each]).lower() for each in result[-2:]]
        if token.type in ("RELATION", "REGION", "BETWEEN") or token.value == "in":
            if len(result) > 3 and words[0] in ("that", "which", "who") and result[-1].type == "BE":
                del result[-2:]
            elif (
                len(result) > 3
                and result[0].type != "ADD"
                and (result[-2].type, result[-1].type) == ("WORD", "VERB")
                and words[1].endswith("ing")
                and get_verb_stem(words[1]) in vocabulary.POSTURE_VERBS
            ):
                posture = result.pop().update("ADJECTIVE")
                result = insert_attributes(result, len(result), [posture])
        result.append(token)
    return result
