"""Tags the content words of a prompt from the dictionary, and corrects number disagreement."""

import re
from itertools import pairwise

from lark import Token

from redraft.scene.colors import COLOR_ADJECTIVES
from redraft.scene.grammar import dictionary, vocabulary
from redraft.scene.grammar.tokenizer import QUANTIFIER_TERMINALS
from redraft.scene.inflection import parse_word_set, singularize

_NOMINAL_TERMINALS = ("WORD", "ADJECTIVE")
_SINGULAR_QUANTIFIERS = ("a", "1", "another")
_CONTAINMENT_VERBS = parse_word_set("feature depict include show showcase contain capture")
_UNLISTED_ADJECTIVE = re.compile(r"\w{3}(?:ic|ical|ish|esque|like)$")
_COUNT_TAG = re.compile(r"(\d{1,2})([a-z]{3,})")
_STOP = Token("STOP", "")


def tag_tokens(tokens: list[Token]) -> list[Token]:
    """Return `tokens` with adjectives, adverbs and finite verbs tagged. Other words stay WORD."""
    tokens = [part for token in tokens for part in _split_count_tag(token)]
    tagged: list[Token] = []
    for index, token in enumerate(tokens):
        following = [*tokens[index + 1 : index + 3], _STOP, _STOP][:2]
        if tagged and _is_redundant(tagged[-1], token):
            continue
        if (
            token.value in vocabulary.COMPOUND_PARTICIPLES
            and following[0].type in _NOMINAL_TERMINALS
        ):
            token = _join_modifier(tagged, token)
        if token.type in _NOMINAL_TERMINALS:
            token = _tag_word(token, tagged[-8:] or [_STOP], following)
        tagged.append(token)
        is_medium = token.value in ("photo", "photograph", "picture", "image") and index < 2
        if is_medium and following[0].type in ("ADJECTIVE", *QUANTIFIER_TERMINALS):
            tagged.append(Token("OF", "of", token.end_pos, end_pos=token.end_pos))
    return tagged


def _is_redundant(previous: Token, token: Token) -> bool:
    """Return whether `token` repeats the function word before it: "a a cat", "below of a cat"."""
    if token.type == "OF":
        return previous.type in ("OF", "RELATION")
    return token.type == previous.type == "ARTICLE" and token.value == previous.value


def _join_modifier(tagged: list[Token], participle: Token) -> Token:
    """Pop the noun that ends `tagged`, and return it as one adjective with `participle`."""
    noun_index = -2 if tagged and tagged[-1].value == "-" else -1
    noun = ([_STOP, _STOP, *tagged[-2:]])[noun_index]
    if noun.type != "WORD":
        return participle
    del tagged[noun_index:]
    value = f"{noun.value}-{participle.value}"
    return Token("ADJECTIVE", value, noun.start_pos, end_pos=participle.end_pos)


def _split_count_tag(token: Token) -> list[Token]:
    """Split a count tag such as "2cats" into a number and a noun."""
    match = _COUNT_TAG.fullmatch(token.value) if token.type == "ALPHANUMERIC" else None
    if match is None or not dictionary.is_concrete(match[2]):
        return [token]
    split_position = (token.start_pos or 0) + len(match[1])
    return [
        Token("NUMBER", match[1], token.start_pos, end_pos=split_position),
        Token("WORD", match[2], split_position, end_pos=token.end_pos),
    ]


def _tag_word(token: Token, preceding: list[Token], following: list[Token]) -> Token:
    word, previous = token.value, preceding[-1]
    lemmas = dictionary.get_lemmas(word)
    is_phrase_final = following[0].type not in _NOMINAL_TERMINALS
    follows_verb = previous.type == "VERB" or (
        previous.value.endswith("ing") and "NOUN" not in dictionary.get_lemmas(previous.value)
    )
    follows_verb |= previous.type == "BE" and token.type == "WORD"
    if follows_verb and is_phrase_final and "ADV" in lemmas and "ADJ" in lemmas:
        return token.update("ADVERB")  # "Lies flat".
    if previous.type == "BE" and token.type == "WORD" and "ADJ" in lemmas:
        has_complement = following[0].type in ("PREPOSITION", "RELATION", "OF")  # "Parallel to".
        is_verb = has_complement or _is_participle(word)
        return token.update("VERB" if is_verb else "ADJECTIVE")
    if token.type == "ADJECTIVE" or word in vocabulary.NOT_VERBS:
        return token
    if "VERB" in lemmas and _is_finite_verb(word, preceding, following[0]):
        return token.update("WITH" if lemmas["VERB"] in _CONTAINMENT_VERBS else "VERB")
    if lemmas.keys() == {"ADV"} and previous.type not in QUANTIFIER_TERMINALS:
        return token.update("ADVERB")
    # No subject precedes the prompt's first word, so a participle there is a modifier.
    is_participle = previous is _STOP and _is_participle(word)
    if (is_participle and following[0].type == "WORD") or _is_adjective(word, previous, following):
        return token.update("ADJECTIVE")
    if is_phrase_final and _is_misplaced_plural(word, preceding):
        return token.update(value=singularize(word))
    return token


def _is_participle(word: str) -> bool:
    is_verb = "VERB" in dictionary.get_lemmas(word) and word not in vocabulary.NOT_VERBS
    return is_verb and word.endswith(("ing", "ed")) and dictionary.get_lemmas(word)["VERB"] != word


def _get_quantifier(preceding: list[Token]) -> str:
    """Return the value of the quantifier of the noun phrase that ends `preceding`, or ""."""
    for earlier, token in reversed(list(pairwise([_STOP, *preceding]))):
        if earlier.type == token.type == "WORD" and _is_participle(token.value):
            return ""  # "A man holding cups" has two noun phrases.
        if token.type == "PAIR":
            return "pair"
        if token.type not in _NOMINAL_TERMINALS:
            return str(token.value) if token.type in QUANTIFIER_TERMINALS else ""
    return ""


def _is_finite_verb(word: str, preceding: list[Token], following: Token) -> bool:
    """Return whether `word` is a present-tense verb that agrees with the noun before it."""
    subject = preceding[-1]
    lemmas = dictionary.get_lemmas(word)
    is_inflected = lemmas["VERB"] != word
    is_noun = subject.type == "WORD" or (
        subject.value in vocabulary.ADJECTIVE_HEADS and not dictionary.is_concrete(word)
    )
    if is_inflected and not word.endswith("s"):
        return False
    if not is_noun:
        return subject.type in ("PRONOUN", "WHICH") and "ADJ" not in lemmas
    if "NOUN" not in lemmas:
        return "ADJ" not in lemmas
    if dictionary.is_listed(f"{subject.value} {word}") or subject.value == "sports":
        return False
    if singularize(subject.value) != subject.value:
        return singularize(word) not in vocabulary.STYLE_TAGS
    quantifier = _get_quantifier(preceding)
    if not is_inflected or not quantifier:
        return False
    is_singular = quantifier in (*_SINGULAR_QUANTIFIERS, "pair")
    if following.type == "ARTICLE":
        return is_singular or quantifier in ("the", "its")
    is_verb = lemmas["VERB"] in vocabulary.POSTURE_VERBS or not dictionary.is_concrete(word)
    return is_verb and (is_singular or quantifier == "the")


def _is_adjective(word: str, previous: Token, following: list[Token]) -> bool:
    last_part = word.rpartition("-")[2]
    lemmas = dictionary.get_lemmas(word) or dictionary.get_lemmas(last_part)
    is_color = last_part in COLOR_ADJECTIVES
    if not ("ADJ" in lemmas or is_color or (not lemmas and _UNLISTED_ADJECTIVE.search(word))):
        return False
    if previous.type == "BE":
        return True
    if previous.type == "WORD" or word in vocabulary.STYLE_NOUNS:
        return False
    next_token, second_token = following
    if _is_participle(next_token.value) and second_token.type not in _NOMINAL_TERMINALS:
        return False
    is_noun = not is_color and dictionary.is_concrete(last_part)
    if next_token.type in _NOMINAL_TERMINALS:
        is_compound = dictionary.is_listed(f"{word} {next_token.value}")
        is_name = not dictionary.is_listed(next_token.value.rpartition(" ")[2])  # "Frank Frazetta".
        return next_token.type == "ADJECTIVE" or not (is_noun or is_compound or is_name)
    if is_noun:
        return False
    is_listed_first = next_token.value in (",", "and") and second_token.type in _NOMINAL_TERMINALS
    return is_listed_first or "NOUN" not in lemmas


def _is_misplaced_plural(word: str, preceding: list[Token]) -> bool:
    """Return whether `word` is a plural noun after a singular quantifier: "one chairs"."""
    if singularize(word) == word or _get_quantifier(preceding) not in _SINGULAR_QUANTIFIERS:
        return False
    modifier = preceding[-1]
    if modifier.type != "WORD":
        return modifier.value not in vocabulary.QUANTITY_ADJECTIVES
    is_verb = dictionary.get_lemmas(word).get("VERB") in vocabulary.VERBS
    return not (is_verb or modifier.value in vocabulary.UNCOUNTABLE_NOUNS) and (
        dictionary.is_listed(word)
    )
