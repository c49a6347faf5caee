"""Converts a parse tree of step.lark to edit commands."""

from redraft.scene.commands import EditCommand
from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.additions import build_add
from redraft.scene.grammar.noun_phrase import parse_attributes
from redraft.scene.grammar.object_phrase import ELIDED_NOUN, UnsupportedWordError
from redraft.scene.grammar.parsed_step import ParsedStep
from redraft.scene.grammar.scale_factors import create_resize_commands
from redraft.scene.grammar.syntax import get_leaves, get_subtrees
from redraft.scene.grammar.tokenizer import get_source_text, get_verb_stem

_SHIFT_FRACTIONS = {"little": 0.1, None: 0.2, "much": 0.35}
_GAP_FRACTIONS = {"little": 0.4, "much": 0.9}
_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1)}
_SIZES = {"big": "larger", "large": "larger", "small": "smaller"}
_SIZE_VERBS = {"increase": "larger", "reduce": "smaller", "decrease": "smaller"}
_FIXED_FACTORS = {"double": 2.0, "halve": 0.5}
_DIRECTION_ADVICE = "Give a direction, a side of the image, or a relation to another object."
_COUNT_ADVICE = "A replacement is one for one. Remove the objects, then add the new one."


def build_commands(step: ParsedStep) -> list[EditCommand]:
    """Return the commands of `step`, or raise ParseError if its meaning is ambiguous."""
    verbs_by_aspect = {"size": ("resize",), "color": ("change",), "position": ("move", "swap")}
    commands = _BUILDERS_BY_RULE[str(step.tree.data)](step)
    if step.aspect and any(
        command.verb not in verbs_by_aspect[step.aspect] for command in commands
    ):
        raise UnsupportedWordError(step.aspect, f"This step does not change the {step.aspect}.")
    return commands


def _build_remove(step: ParsedStep) -> list[EditCommand]:
    commands = step.create_commands("remove")
    if not step.get_rule_value("source"):
        return commands
    source = step.parse_rule_object("source")
    # "The cups from the table" may be a subset of the cups.
    if any(command.target and command.target.pick != "only" for command in commands):
        targets = [command.target for command in commands if command.target]
        if source.phrase.kind == "pronoun" or any(target.anchors for target in targets):
            raise UnsupportedWordError(step.get_rule_text("source"))
        location = {"relation": "on", "anchors": [source.get_selector()]}
        return [
            EditCommand(verb="remove", target=each.replace_fields(**location)) for each in targets
        ]
    # Scenery and body parts have no box to compare with.
    if source.phrase.kind != "object" or source.phrase.determiner == "its":
        return commands
    return [command.replace_fields(source=source.get_selector()) for command in commands]


def _build_flip(step: ParsedStep) -> list[EditCommand]:
    return step.create_commands("flip", axis=step.terminals.get("AXIS", "horizontal"))


def _parse_offset(step: ParsedStep) -> tuple[float, float]:
    """Return the (right, down) pixels of "50 pixels left and 20 pixels up"."""
    dx = dy = 0.0
    for subtree in get_subtrees(step.tree, "offset"):
        distance, side = sorted(get_leaves(subtree), key=lambda token: token.type != "DISTANCE")
        if side.value not in _DIRECTIONS:
            raise UnsupportedWordError(side.value, _DIRECTION_ADVICE)
        dx += _DIRECTIONS[side.value][0] * float(distance.value)
        dy += _DIRECTIONS[side.value][1] * float(distance.value)
    if not (dx or dy):
        raise UnsupportedWordError(step.get_rule_text("offset"), "The distance is 0 pixels.")
    return dx, dy


def _build_move(step: ParsedStep) -> list[EditCommand]:
    if step.get_rule_value("offset"):
        return step.create_commands("move", offset=_parse_offset(step))
    destination = step.parse_destination()
    container = destination.get("container")
    is_support = container and container.phrase.head in vocabulary.SUPPORTS
    if container and is_support and step.get_rule_value("container") == "to":
        destination = {"relation": "on", "other": container.get_selector()}
    degree = step.get_rule_value("degree")
    if degree and step.get_rule_value("relation") == "towards":
        return step.create_commands(
            "move", other=destination["other"], closer=_GAP_FRACTIONS[degree]
        )
    sides = [
        str(get_leaves(subtree)[0].value)
        for subtree in get_subtrees(step.tree, "direction", "region")
    ]
    # "To the left" is a direction; "to the left side" and "to the top" are regions.
    region_texts = [
        get_source_text(step.text, get_leaves(subtree)).lower()
        for subtree in get_subtrees(step.tree, "region")
    ]
    is_translation = (
        degree
        or step.get_rule_value("direction")
        or region_texts in (["to the left"], ["to the right"])
    )
    if "container" in destination or (is_translation and not set(sides) <= set(_DIRECTIONS)):
        words = step.get_rule_text("container", "relation", "region")
        raise UnsupportedWordError(words, _DIRECTION_ADVICE)
    if not is_translation:
        return step.create_commands("move", **destination)
    dx, dy = (sum(_DIRECTIONS[side][axis] for side in sides) for axis in (0, 1))
    if not (dx or dy):
        raise UnsupportedWordError(step.get_rule_text("direction", "degree"), _DIRECTION_ADVICE)
    return step.create_commands(
        "move", shift=(dx * _SHIFT_FRACTIONS[degree], dy * _SHIFT_FRACTIONS[degree])
    )


def _build_resize(step: ParsedStep) -> list[EditCommand]:
    verb = step.terminals["RESIZE"]
    # "Double the cups" and "reduce the cars" may refer to the count.
    if verb in _SIZE_VERBS | _FIXED_FACTORS and step.aspect != "size":
        raise UnsupportedWordError(verb, f'For a size, write "{verb} the size of".')
    if verb in _FIXED_FACTORS and not step.get_rule_value("amount"):
        return step.create_commands("resize", factor=_FIXED_FACTORS[verb])
    return create_resize_commands(step, _SIZE_VERBS.get(verb, verb))


def _build_swap(step: ParsedStep) -> list[EditCommand]:
    if len(step.objects) == 1:
        # "Switch the lights" and "exchange the shoes" may mean a replacement.
        is_pair = step.objects[0].phrase.text.lower().startswith(("the two", "both"))
        if not (step.terminals["SWAP"] == "swap" or step.aspect or is_pair):
            raise UnsupportedWordError(step.terminals["SWAP"], "Name both objects.")
        return [EditCommand(verb="swap", target=step.objects[0].get_pair_selector())]
    first, second = step.objects
    if not second.is_definite and "AND" not in step.terminals:
        return _build_replace(step)
    target, other = first.get_selector(), second.get_selector()
    if "all" in (target.pick, other.pick) or target.count or other.count or target == other:
        raise UnsupportedWordError(second.phrase.text, "A swap needs two single objects.")
    return [EditCommand(verb="swap", target=target, other=other)]


def _build_replace(step: ParsedStep) -> list[EditCommand]:
    if len(step.objects) != 2:
        raise UnsupportedWordError(step.objects[-1].phrase.text, "Write one step for each object.")
    old_object, new_object = step.objects
    # "Replace the cup with a red one".
    if new_object.noun == ELIDED_NOUN and not (new_object.is_definite or new_object.markers):
        attributes = new_object.get_new_object_fields()["attributes"]
        if _SIZES.keys() & attributes or not attributes:
            raise UnsupportedWordError(new_object.phrase.text)
        return [EditCommand(verb="change", target=old_object.get_selector(), attributes=attributes)]
    new_object.require_indefinite()
    target = old_object.get_selector()
    if new_object.is_mass_or_scenery or old_object.phrase.kind in ("scenery", "part"):
        return [EditCommand(verb="repaint", target=target, phrase=new_object.source_text)]
    # Replacement is one for one, which "the cars with a bus" does not request.
    is_plural_target = target.pick == "all" or target.count
    if is_plural_target and not (
        new_object.phrase.is_plural and new_object.phrase.determiner in ("", "some")
    ):
        raise UnsupportedWordError(new_object.phrase.text, _COUNT_ADVICE)
    if not is_plural_target and new_object.count > 1:
        return [EditCommand(verb="repaint", target=target, phrase=new_object.source_text)]
    return [EditCommand(verb="replace", target=target, **new_object.get_new_object_fields())]


def _build_change(step: ParsedStep) -> list[EditCommand]:
    if not all(
        object_phrase.is_definite or not object_phrase.phrase.determiner
        for object_phrase in step.objects[:1]
    ):
        raise UnsupportedWordError(step.objects[0].phrase.text, 'Name the target with "the".')
    _reject_verb_in_noun(step)
    if size := step.get_rule_value("size"):
        return create_resize_commands(step, size)
    for subtree in get_subtrees(step.tree, "appearance"):
        attributes = parse_attributes(get_leaves(subtree))
        if len(attributes) == 1 and attributes[0] in _SIZES:
            return create_resize_commands(step, _SIZES[attributes[0]])
        if vocabulary.SUBJECTIVE_MODIFIERS.intersection(attributes) or _SIZES.keys() & attributes:
            raise UnsupportedWordError(step.get_rule_text("appearance"))
        return step.create_commands("change", attributes=attributes)
    old_object, new_object = step.objects[0], step.objects[-1]
    # In "let the vase be opaque", the unknown last word is not a noun.
    is_bare = not (new_object.phrase.determiner or new_object.phrase.is_plural)
    if step.terminals["MAKE"] == "paint" or (
        is_bare and not step.terminals.keys() & {"INTO", "BY"}
    ):
        raise UnsupportedWordError(new_object.phrase.text)
    if (
        len(step.objects) == 2
        and new_object.noun == old_object.noun
        and new_object.phrase.attributes
        and new_object.count == old_object.count
    ):
        new_object.require_indefinite()
        return [
            EditCommand(
                verb="change",
                target=old_object.get_selector(),
                attributes=new_object.phrase.attributes,
            )
        ]
    return _build_replace(step)


def _reject_verb_in_noun(step: ParsedStep) -> None:
    """Reject a verb parsed as part of the noun: "let the monitor show a map"."""
    target = step.objects[0].phrase
    if (
        "BE" in step.terminals
        or "BY" in step.terminals
        or step.terminals["MAKE"] in ("change", "paint")
    ):
        return
    has_into = step.terminals.get("INTO") == "into"
    has_verb_in_noun = any(get_verb_stem(word) for word in target.noun.split()[1:])
    is_replacement = not (
        has_into or step.get_rule_value("appearance") or step.get_rule_value("size")
    )
    if (
        has_verb_in_noun
        or (is_replacement and target.noun != target.head)
        or (step.terminals["MAKE"] == "let" and not has_into)
    ):
        raise UnsupportedWordError(target.head)


def _build_give(step: ParsedStep) -> list[EditCommand]:
    *recipients, added_object = step.objects
    added_object.require_indefinite()
    # In "can it have a mug?", "it" usually means the image.
    if (
        step.terminals.get("MAKE") != "change"
        and "WITH" in step.terminals
        and recipients[0].phrase.text.lower() == "it"
    ):
        raise UnsupportedWordError("it", "Name the object by its noun.")
    if step.terminals.get("MAKE") == "change":
        return _build_replace(step)
    if step.terminals.get("MAKE") == "paint" or not all(
        recipient.is_definite for recipient in recipients
    ):
        raise UnsupportedWordError(recipients[0].phrase.text, 'Name the target with "the".')
    return [
        recipient.create_repaint_command(
            f"{step.terminals.get('WEAR', 'with')} {added_object.source_text}"
        )
        for recipient in recipients
    ]


_BUILDERS_BY_RULE = {
    "remove": _build_remove,
    "add": build_add,
    "flip": _build_flip,
    "move": _build_move,
    "resize": _build_resize,
    "swap": _build_swap,
    "replace": _build_replace,
    "change": _build_change,
    "give": _build_give,
}
