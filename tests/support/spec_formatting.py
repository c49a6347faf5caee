"""A compact text form of parsed requirements, for assertions."""

from redraft.scene.grammar import parse_prompt


def format_requirements(prompt):
    """Format each object requirement of `prompt` as "2 red car", "1+ cat" or "0-2 dog at left"."""
    entries = []
    for requirement in parse_prompt(prompt).objects:
        low, high = requirement.at_least, requirement.at_most
        count = f"{low}+" if high is None else str(low) if low == high else f"{low}-{high}"
        region = f" at {requirement.place}" if requirement.place else ""
        entries.append(" ".join([count, *requirement.attributes, requirement.noun]) + region)
    return "; ".join(entries)
