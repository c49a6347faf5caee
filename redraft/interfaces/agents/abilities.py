"""Describes to an agent what the configured generator and editor can do."""

from redraft.errors import RedraftError
from redraft.settings import Settings
from redraft.tools.registry import create_backends
from redraft.tools.roles import InstructionEditor, get_capabilities


def describe_generator(settings: Settings) -> str:
    try:
        nouns = get_capabilities(create_backends(settings).generator).nouns
    except RedraftError as error:
        return f"The generator is unavailable: {error}"
    if nouns is None:
        return "The generator can draw any subject."
    return f"The generator can draw only these objects: {', '.join(nouns)}."


def describe_editor(settings: Settings) -> str:
    """Describe the editor of input images. No weights are loaded."""
    backends = create_backends(settings, is_user_image=True)
    try:
        editor = backends.get_editor(is_user_image=True)
        generator_capabilities = get_capabilities(backends.generator)
    except RedraftError as error:
        return f"The editor is unavailable: {error}"
    text = "The editor can remove, move, resize, flip, swap and recolor objects"
    if isinstance(editor, InstructionEditor):
        return f"{text}, add or replace them, and follow free-form instructions, such as lettering."
    if get_capabilities(editor).paints or generator_capabilities.photographic:
        return f"{text}, and add or replace them. It cannot change a style, lighting or lettering."
    return (
        f"{text}, and add copies of objects that are in the image. It cannot add a new kind of "
        "object, or change a style, lighting or lettering."
    )
