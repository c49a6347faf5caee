"""Factories for the built-in backends that are composed of several objects."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from redraft.errors import InputError
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.judge import ChatJudge
from redraft.tools.diffusion.editor import LatentEditor
from redraft.tools.diffusion.families import KLEIN
from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.diffusion.instruction_editor import (
    INSTRUCTION_FAMILY_NAMES,
    DiffusionInstructionEditor,
    InpaintingInstructionEditor,
)
from redraft.tools.lama import LamaEditor
from redraft.tools.presets import BUILTIN_MODEL_DIRECTORY
from redraft.tools.response_cache import CachedChatBackend, ResponseCache
from redraft.tools.roles import Editor, Generator, InstructionEditor


def create_diffusion_generator(
    name: str, device: str | None, loras: Sequence[str] = (), trigger_words: str = ""
) -> DiffusionGenerator:
    return DiffusionGenerator(_resolve_builtin_name(name), loras, trigger_words, device)


def _resolve_builtin_name(name: str) -> str:
    return str(BUILTIN_MODEL_DIRECTORY) if name == "builtin" else name


def create_latent_editor(generator: Generator, is_user_image: bool) -> LatentEditor | None:
    """Return None if `generator` has no diffusers weights that may edit this kind of image."""
    if not isinstance(generator, DiffusionGenerator):
        return None
    is_usable = generator.capabilities.photographic or not is_user_image
    return LatentEditor(generator) if is_usable else None


def create_instruction_editor(
    generator: Generator, is_user_image: bool, has_chosen_editor: bool
) -> DiffusionInstructionEditor | LatentEditor | None:
    """Edit by instruction on the weights of `generator`. A preset's editor may inpaint instead."""
    if (latent_editor := create_latent_editor(generator, is_user_image)) is None:
        return None
    # A model that cannot be read is assumed to be capable, so that loading it reports the cause.
    family = latent_editor.generator.read_family() or KLEIN
    if family.follows_instructions:
        can_inpaint = family.inpaint_class_name is not None
        editor_class = InpaintingInstructionEditor if can_inpaint else DiffusionInstructionEditor
        return editor_class(latent_editor.generator)
    if has_chosen_editor:
        raise InputError(
            f"editor=instruction needs a `generator` that follows instructions, which "
            f"{latent_editor.generator.name} does not. Use editor=latent, or set `editor` to a "
            f"model of one of these families: {INSTRUCTION_FAMILY_NAMES}."
        )
    return latent_editor if family.inpaint_class_name else None


def create_model_editor(
    name: str, device: str | None, is_user_image: bool
) -> Editor | InstructionEditor | None:
    """Create the editor for weights: LaMa for an ONNX file, and otherwise a diffusers pipeline."""
    if name.lower().endswith(".onnx"):
        return LamaEditor(name)
    generator = DiffusionGenerator(_resolve_builtin_name(name), device=device, role="editor")
    editor = create_instruction_editor(generator, is_user_image, has_chosen_editor=False)
    return editor or create_latent_editor(generator, is_user_image)


def create_chat_client(
    model: Any, timeout: float, device: str | None, response_cache: ResponseCache | None
) -> ChatClient:
    """Create a client for `model`, which is a name or a LangChain chat model."""
    wrap_backend = partial(CachedChatBackend, cache=response_cache) if response_cache else None
    return ChatClient(model, timeout, device, wrap_backend)


def create_chat_judge(chat: ChatClient | None) -> ChatJudge:
    if chat is None:
        raise InputError("judge=chat needs a chat model. Set `chat`, or choose another judge.")
    return ChatJudge(chat)


def create_model_judge(
    model: Any, timeout: float, device: str | None, response_cache: ResponseCache | None
) -> ChatJudge:
    """Create a judge with its own chat model, independent of the `chat` role."""
    return ChatJudge(create_chat_client(model, timeout, device, response_cache))
