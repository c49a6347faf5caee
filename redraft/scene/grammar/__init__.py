"""Rule-based parsers for prompts and edit instructions. See docs/prompts.md for the syntax."""

from redraft.scene.grammar.instruction_parser import parse_instruction
from redraft.scene.grammar.prompt_parser import parse_prompt

__all__ = ["parse_instruction", "parse_prompt"]
