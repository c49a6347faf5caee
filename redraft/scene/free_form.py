"""Operations that only an instruction editor can apply: lettering and unparsed instructions.

Each is a "repaint" with no `before`. Its `repaint` is the editor's instruction, and its box is the
region to edit.
"""

import re

from redraft.scene.box import Box
from redraft.scene.grammar.tokenizer import QUOTATION
from redraft.scene.inflection import singularize
from redraft.scene.layout import SceneObject
from redraft.scene.operations import Operation

LETTERING_NOUN = "text"
VERBATIM_NOUN = "region"
_GLOBAL_TERM = re.compile(
    r"""\b(?:whole|entire|everything|style|stylize|filter|tones?|tint|sepia|monochrome|gr[ae]yscale
    |black[\ -]and[\ -]white|colou?rize|(?:de)?saturat\w+|contrast|exposure|vivid|vintage|lighting
    |bright(?:er|en)|dark(?:er|en)|warmer|cooler|colder|night(?:time)?|day(?:time|light)|sunset
    |sunrise|dusk|dawn|golden\ hour|winter|autumn|summer|spring|weather|snow(?:y|ing)?
    |rain(?:y|ing)?|fog(?:gy)?|painting|watercolou?r|sketch|drawing|cartoon|anime|background)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_TEXT_REQUEST = re.compile(
    rf"""\b(?:says?|saying|reads?|reading|write|spells?|labell?ed|to|into
        |replace\b.{{1,200}}?\bwith
        |(?:add|put|print)(?:\ the|\ a)?(?:\ text|\ words?|\ caption|\ title)?
    ):?\ (?:the\ (?:text|words?)\ )?(?P<quotation>{QUOTATION})""",
    re.VERBOSE | re.IGNORECASE,
)
_REPLACEMENT = re.compile(r" (?:with|by|to|into|for)\b", re.IGNORECASE)
_TEXT_REMOVAL = re.compile(r"\b(?:remove|erase|delete|not|never|longer)\b|n't\b", re.IGNORECASE)


def create_free_form_operation(noun: str, instruction: str, box: Box, object_id: int) -> Operation:
    region = SceneObject(id=object_id, noun=noun, box=box, repaint=instruction)
    return Operation(kind="repaint", after=region)


def is_free_form(operation: Operation) -> bool:
    return operation.kind == "repaint" and operation.before is None


def may_be_global(instruction: str) -> bool:
    """Return whether `instruction` has a term for the whole image's style, light or color."""
    return bool(_GLOBAL_TERM.search(instruction))


def find_requested_text(instruction: str) -> str | None:
    """Return the quoted string that `instruction` puts into the image, if that is certain.

    Only the last counts: 'change the sign that says "A" to say "B"'.
    """
    matches = list(_TEXT_REQUEST.finditer(instruction))
    if not matches or _TEXT_REMOVAL.search(instruction, 0, matches[-1].start("quotation")):
        return None
    is_replaced = _REPLACEMENT.match(instruction, matches[-1].end())
    return None if is_replaced else matches[-1]["quotation"][1:-1]


def is_named(scene_object: SceneObject, instruction: str) -> bool:
    """Return whether `instruction` contains the head word of the object's noun."""
    words = {singularize(word) for word in re.findall(r"\w+", instruction.lower())}
    return scene_object.noun.rpartition(" ")[2] in words
