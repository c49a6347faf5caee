"""Perturbs template prompts with the grammatical slips that people make."""

import re
from random import Random

_SINGULAR_NOUN = r"\b((?:an?|one|1) (?:[a-z]+ ){0,2}?(?!are)[a-z]*[^\Ws])"
_PHRASE_END = r"(?=[,.]|$| (?:and|on|above|below|left|right|under|over|which|in|between)\b)"
# Each slip keeps the prompt's meaning, and so its answer.
_SLIPS = [
    (r"\ban? ", ""),  # A missing article.
    (r"\ban? ", "the "),
    (r"\ba ", "an "),
    (r"\ban? ", "a a "),
    (_SINGULAR_NOUN + _PHRASE_END, r"\1s"),  # "One cats".
    (r"\b((?:two|three|four|five) [a-z ]*[^\Wesi])s\b", r"\1"),  # "Three cat".
    (r" and ", ", "),
    (r" and (?=(?:an?|\d) )", " "),  # A missing conjunction.
    (r"\b(?:on the )?(left|right) of\b", r"in the \1 of"),
    (r"\b(?:on the )?(left|right) of\b", r"at \1 to"),
    (r"\b(above|below|under)\b", r"\1 of"),
    (r"\b(above|below)\b", r"on the \1 of"),
    (r"\b(above|below|under|over|between)\b", r"are \1"),  # A verb that disagrees.
    (r"^a photo of ", "photo "),
]


def add_slips(prompt: str, rng: Random) -> str:
    """Return `prompt` with one or two slips, or unchanged if none applies."""
    for _ in range(rng.randint(1, 2)):
        candidates = [
            (matches, replacement)
            for pattern, replacement in _SLIPS
            if (matches := list(re.finditer(pattern, prompt)))
        ]
        if candidates:
            matches, replacement = rng.choice(candidates)
            match = rng.choice(matches)
            prompt = prompt[: match.start()] + match.expand(replacement) + prompt[match.end() :]
    return prompt
