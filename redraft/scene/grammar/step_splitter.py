"""Splits an instruction into steps."""

from itertools import pairwise

from lark import Token

from redraft.scene.grammar.edit_lexicon import VERB_TERMINALS
from redraft.scene.grammar.literals import tokenize_instruction
from redraft.scene.grammar.modifiers import NOMINAL_TERMINALS
from redraft.scene.grammar.paraphrases import rewrite_steps
from redraft.scene.grammar.syntax import ParseError
from redraft.scene.grammar.tokenizer import QUANTIFIER_TERMINALS, get_source_text
from redraft.scene.inflection import parse_word_set

_IMAGE_NOUNS = parse_word_set("image photo photograph picture scene frame")
BOUNDARY_TOKEN = Token("STOP", "")


def split_steps(text: str) -> list[list[Token]]:
    """Return the tokens of each step of `text`, with the verb first."""
    tokens: list[Token] = []
    for clause in tokenize_instruction(text):
        clause_tokens = _drop_fillers(_drop_image_reference(clause, text), text)
        # In "the blue ball (#74)", the id belongs to the noun.
        if clause_tokens and tokens and (tokens[-1].type, clause_tokens[0].type) == ("WORD", "ID"):
            tokens += clause_tokens
        elif clause_tokens:
            tokens += [clause_tokens[0].update("AND", ","), *clause_tokens]
    tokens = _front_stay_verbs(tokens)
    steps: list[list[Token]] = []
    for previous, token, following in zip_neighbors(tokens):
        if token.type == "AND" and following.type in ("AND", "STOP"):
            continue
        is_step_start = previous.type == "AND" or (
            previous.type == "DEGREE" and len(steps[-1]) == 1
        )
        if token.type == "AND" and (not steps or _is_step_verb(following)):
            steps.append([])
        elif token.type == "KEEP" and (not steps or steps[-1]):
            steps.append([token])
        elif token.type == "AND" and token.value == "but" and following.type != "EXCEPT":
            is_contrast = following.type == "DEGREE" or not steps[-1]
            steps[-1].append(token if is_contrast else token.update("EXCEPT"))
        elif token.type in VERB_TERMINALS and not is_step_start:
            steps[-1].append(_retag_verb(token, text))
        else:
            steps[-1].append(token)
    return rewrite_steps(steps, text)


def zip_neighbors(tokens: list[Token]) -> list[tuple[Token, Token, Token]]:
    return list(zip([BOUNDARY_TOKEN, *tokens], tokens, [*tokens[1:], BOUNDARY_TOKEN], strict=False))


def _is_existential(token: Token, text: str) -> bool:
    return get_source_text(text, [token]).lower().endswith(("be", "have"))


def _drop_fillers(clause: list[Token], text: str) -> list[Token]:
    """Drop filler tokens, except in "the first two balls" and "have just one ball"."""
    return [
        token.update("UNKNOWN") if token.type == "FILLER" else token
        for previous, token, following in zip_neighbors(clause)
        if token.type != "FILLER"
        or (
            token.value == "just" and following.type == "NUMBER" and _is_existential(previous, text)
        )
        or (token.value == "first" and previous.type in QUANTIFIER_TERMINALS)
    ]


def _front_stay_verbs(tokens: list[Token]) -> list[Token]:
    """Rewrite "the blue ball stays" as "keep the blue ball"."""
    result: list[Token] = []
    start = 0
    for previous, token, _ in zip_neighbors(tokens):
        # In "the red ball and the blue ball stay", both noun phrases are the subject.
        is_boundary = previous.type == "AND" and previous.value not in ("and", "&")
        if is_boundary and token.type != "AND":
            start = len(result)
        if token.type != "STAY":
            result.append(token)
        elif start == len(result) or any(other.type in VERB_TERMINALS for other in result[start:]):
            result.append(token.update("UNKNOWN"))
        else:
            result.insert(start, result[start].update("KEEP", "all"))
            result.append(token.update("AND", ","))
    return result


def _is_step_verb(token: Token) -> bool:
    return token.type in VERB_TERMINALS or token.value == "have"


def _retag_verb(token: Token, text: str) -> Token:
    """Retag a verb that does not start a step: "light switch", "let the sky turn blue"."""
    word = get_source_text(text, [token]).lower()
    return token.update("BE" if word == "turn" else "WORD" if word.isalpha() else "UNKNOWN", word)


def _drop_image_reference(clause: list[Token], text: str) -> list[Token]:
    """Drop "in the photo", "of the image" and "in a picture of a street"."""
    for index, (token, article) in enumerate(pairwise(clause)):
        last_word = get_source_text(text, [token]).lower().rpartition(" ")[2]
        if last_word not in ("in", "from", "to", "of") or article.type != "ARTICLE":
            continue
        end = index + 2
        while end < len(clause) and clause[end].type in NOMINAL_TERMINALS:
            end += 1
        remaining = clause[end:]
        has_of_complement = bool(remaining) and remaining[0].type == "OF" and last_word == "in"
        if clause[end - 1].value not in _IMAGE_NOUNS or not (
            has_of_complement or (article.value == "the" and end == index + 3)
        ):
            continue
        if has_of_complement:
            if any(
                other.type not in {"OF", *QUANTIFIER_TERMINALS, *NOMINAL_TERMINALS}
                for other in remaining
            ):
                raise ParseError
            remaining = []
        elif (
            last_word == "of"
            and token.type != "RELATION"
            and clause[index - 1].type not in ("REGION", "TOWARD")
        ):
            continue
        # "To the left of the image" is a region, although "to the left of" is a relation.
        side = token.value.removesuffix(" of") if token.type == "RELATION" else None
        region_tokens = [token.update("TOWARD", "top" if side == "on" else side)] if side else []
        return [*clause[:index], *region_tokens, *remaining]
    return clause
