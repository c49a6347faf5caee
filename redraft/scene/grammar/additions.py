"""Converts an "add" step to a new object, or to a repaint of the object that receives it."""

from typing import Any

from redraft.scene.commands import EditCommand
from redraft.scene.grammar import vocabulary
from redraft.scene.grammar.literals import parse_point
from redraft.scene.grammar.object_phrase import ObjectPhrase, UnsupportedWordError
from redraft.scene.grammar.parsed_step import ParsedStep
from redraft.scene.grammar.syntax import get_leaves
from redraft.scene.grammar.tokenizer import get_source_text
from redraft.scene.inflection import add_article, parse_word_set

_CONTAINER_PREPOSITIONS = ("to", "in", "into", "inside", "inside of", "on", "at")
_DESTINATION_ADVICE = "Give a side of the image, or a relation such as on, above or next to."
_GROUND = vocabulary.GROUND | parse_word_set("field meadow pasture path trail runway dirt snow")
_DISPLAYS = parse_word_set("tv television monitor screen")
# "On" these means on their face, not on top of their box.
_UPRIGHT_SURFACES = parse_word_set("window door mirror shirt t-shirt jacket dress suit tie jeans")
_OVERHEAD = parse_word_set("sky air ceiling")
_DISTANT = parse_word_set("background back distance horizon")
# These enclose the whole image, so they have no box.
_SETTINGS = parse_word_set("""
    room living_room dining_room kitchen bedroom bathroom office classroom library hall restaurant
    cafe store shop park garden yard backyard forest jungle""")
# These become part of the object that they are on.
_SURFACE_NOUNS = vocabulary.DEPICTION_NOUNS | parse_word_set("""
    logo sticker design pattern graffiti stain print poster flame decal label emblem symbol
    video movie smiley eyeglasses makeup lipstick""")


def build_add(step: ParsedStep) -> list[EditCommand]:
    new_object = step.objects[0]
    destination = step.parse_destination()
    if "POINT" in new_object.markers and not destination:
        destination = {"point": parse_point(new_object.markers.pop("POINT"))}
    if "REGION" in new_object.markers and not destination:
        if get_source_text(step.text, get_leaves(step.tree)).lower().endswith("on top"):
            raise UnsupportedWordError("on top", 'Name the support: "on top of the box".')
        destination = {"place": new_object.markers.pop("REGION")}
    is_move = new_object.is_definite and step.terminals["ADD"] == "put"
    if is_move and destination and "container" not in destination:
        return step.create_commands("move", **destination)
    new_object.require_indefinite()
    if container := destination.pop("container", None):
        return [_add_to_container(step, new_object, container)]
    if destination.get("relation") == "on":
        support = step.parse_rule_object("relation")
        is_upright = support.phrase.head in _UPRIGHT_SURFACES
        if new_object.phrase.kind == "scenery" and support.phrase.kind == "pronoun":
            raise UnsupportedWordError(support.phrase.text, _DESTINATION_ADVICE)
        if _is_part(support) or (
            (is_upright or _is_attached(new_object)) and new_object.phrase.kind != "scenery"
        ):
            return [_repaint_recipient(support, new_object, "on")]
        words = step.get_rule_text("relation")
        if support.phrase.head in _DISPLAYS and "top" not in words.lower().split():
            raise UnsupportedWordError(
                words, 'Write "on top of", or "a picture of" for its screen.'
            )
    return [_create_addition(new_object, destination)]


def _is_attached(new_object: ObjectPhrase) -> bool:
    head = new_object.phrase.head
    return new_object.is_mass_or_scenery or head in vocabulary.WEARABLE_NOUNS | _SURFACE_NOUNS


def _is_part(recipient: ObjectPhrase) -> bool:
    return recipient.markers.get("ANCHOR") == "of" and recipient.phrase.kind == "part"


def _repaint_recipient(
    recipient: ObjectPhrase, new_object: ObjectPhrase, preposition: str
) -> EditCommand:
    addition = f"with {new_object.source_text}"
    if _is_part(recipient):
        part = recipient.phrase.text.lower().removeprefix("the ")
        preposition = "on" if preposition == "to" else preposition
        return recipient.anchors[0].create_repaint_command(f"{addition} {preposition} the {part}")
    suffix = {"to": "", "on": " on it"}.get(preposition, " in it")
    return recipient.create_repaint_command(addition + suffix)


def _create_addition(new_object: ObjectPhrase, destination: dict[str, Any]) -> EditCommand:
    phrase = new_object.phrase
    is_countable = phrase.is_plural or phrase.determiner == "a"
    # At a stated position, "a pond" has an outline, and a bare "mirror" only lacks its article.
    has_outline = not new_object.is_mass_or_scenery or (
        destination and (phrase.kind == "object" or (phrase.kind == "scenery" and is_countable))
    )
    is_group = new_object.of_complement and phrase.kind == "uncountable" and new_object.count > 1
    if not has_outline or is_group or phrase.kind == "style":
        raise UnsupportedWordError(phrase.text, "Add a countable object, or say what it is on.")
    if "point" in destination and new_object.count > 1:
        raise UnsupportedWordError(phrase.text, "A point positions one object.")
    fields = new_object.get_new_object_fields()
    return EditCommand(verb="add", count=new_object.count, **fields, **destination)


def _add_to_container(
    step: ParsedStep, new_object: ObjectPhrase, container: ObjectPhrase
) -> EditCommand:
    """Handle "add a hat to the man", "put a flower in the vase" and "add a kite in the sky"."""
    preposition = step.get_rule_value("container") or "on"
    head, words = container.phrase.head, step.get_rule_text("container", "relation")
    if preposition not in _CONTAINER_PREPOSITIONS:
        raise UnsupportedWordError(words, _DESTINATION_ADVICE)
    if _is_part(container):
        return _repaint_recipient(container, new_object, preposition)
    if head in vocabulary.SUPPORTS and preposition == "to" and not new_object.is_mass_or_scenery:
        return _create_addition(new_object, {"relation": "on", "other": container.get_selector()})
    is_plain = container.phrase.determiner == "the" and not (
        container.markers or container.phrase.attributes
    )
    if is_plain and head in _OVERHEAD | _GROUND:
        return _create_addition(new_object, {"place": "top" if head in _OVERHEAD else "bottom"})
    if is_plain and head in _DISTANT | _SETTINGS:
        fields = new_object.get_new_object_fields()
        description = add_article(" ".join([*fields["attributes"], fields["noun"]]))
        setting = "background" if head in _DISTANT else container.noun
        place = "top" if head in _DISTANT else None
        return _create_addition(
            new_object, {"place": place, "phrase": f"{description} in the {setting}"}
        )
    # The top of scenery is not inside its box.
    if container.phrase.kind == "scenery" and container.is_definite and "top " not in words:
        return _create_addition(new_object, {"relation": "in", "other": container.get_selector()})
    if container.phrase.kind != "object" or preposition == "at":
        raise UnsupportedWordError(words, _DESTINATION_ADVICE)
    return _repaint_recipient(container, new_object, preposition)
