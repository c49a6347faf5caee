"""Runs a lark grammar over tokens. LALR keeps the parse time linear in the token count."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput
from lark.lexer import Lexer


class ParseError(Exception):
    """The input has no unambiguous parse. Never raised outside this package."""


class _PassthroughLexer(Lexer):
    def __init__(self, _: Any) -> None: ...

    def lex(self, tokens: list[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


def parse_tokens(tokens: list[Token], grammar: str) -> Tree[Token]:
    """Parse `tokens` with the file `{grammar}.lark`, or raise ParseError."""
    try:
        return _load_parser(grammar).parse(tokens)
    except UnexpectedInput as error:
        raise ParseError from error


def get_leaves(tree: Tree[Token]) -> list[Token]:
    # About three times as fast as Tree.scan_values.
    leaves = []
    for child in tree.children:
        leaves += get_leaves(child) if isinstance(child, Tree) else [child]
    return leaves


def get_subtrees(tree: Tree[Token], *rules: str) -> list[Tree[Token]]:
    """Return the children of `tree` that match one of `rules`, or all subtrees if none is given."""
    subtrees = [child for child in tree.children if isinstance(child, Tree)]
    return [child for child in subtrees if not rules or child.data in rules]


@cache
def _load_parser(grammar: str) -> Lark:
    return Lark.open(f"{grammar}.lark", rel_to=__file__, parser="lalr", lexer=_PassthroughLexer)
