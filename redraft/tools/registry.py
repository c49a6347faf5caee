"""Resolves each role's setting to a backend, and constructs it on first use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

from redraft.backend_table import (
    ROLE_SPECS,
    ROLES,
    BuiltinBackend,
    find_builtin_backend,
    is_import_path,
)
from redraft.errors import InputError
from redraft.files import expand_home
from redraft.settings import Settings
from redraft.tools import plugins
from redraft.tools.chat.client import ChatClient
from redraft.tools.chat.judge import ChatJudge
from redraft.tools.memory import MachineMemory
from redraft.tools.presets import PRESETS, select_default_backend
from redraft.tools.response_cache import ResponseCache, add_response_cache
from redraft.tools.roles import (
    Capabilities,
    Detector,
    Editor,
    Generator,
    InstructionEditor,
    Judge,
    Scorer,
    Segmenter,
    TextReader,
    get_capabilities,
)
from redraft.tools.validated_backends import add_output_validation

FALLBACK_EDITOR = "pixel"
# A LangChain chat model in one of these roles is adapted by the role's factory.
CHAT_MODEL_ADAPTERS = {
    "chat": "redraft.tools.factories:create_chat_client",
    "judge": "redraft.tools.factories:create_model_judge",
}


@dataclass(frozen=True)
class BackendInfo:
    """What a setting refers to. With neither `builtin` nor `import_path`, `name` is an object."""

    role: str
    name: Any
    builtin: BuiltinBackend | None = None
    import_path: str | None = None  # A plug-in's "module:Class".

    @property
    def has_weights_name(self) -> bool:
        """Whether `name` is the local path or hub id of weights."""
        return self.builtin is not None and self.builtin is ROLE_SPECS[self.role].weights_backend

    @property
    def suffix_path(self) -> Path | None:
        """The file in a name such as comfyui:WORKFLOW.json."""
        if self.builtin and self.builtin.has_path_suffix and ":" in self.name:
            return expand_home(self.name.partition(":")[2])
        return None

    @property
    def self_contained_source(self) -> str | None:
        return self.builtin.self_contained_source if self.builtin else None


def resolve_backend(role: str, name: object) -> BackendInfo:
    """Classify `name` without importing a backend.

    The order is: built-in name or prefix, entry point, existing path, import path, hub id.
    """
    if not isinstance(name, str):
        return BackendInfo(role, name)
    if builtin := find_builtin_backend(role, name):
        return BackendInfo(role, name, builtin)
    if import_path := plugins.find_entry_points().get(name):
        return BackendInfo(role, name, import_path=import_path)
    if is_import_path(name) and not Path(name).exists():
        return BackendInfo(role, name, import_path=name)
    role_spec = ROLE_SPECS[role]
    if role_spec.weights_backend is None:
        raise InputError(
            f"Bad setting {role}={name!r:.200}: expected {', '.join(role_spec.named_backends)}, "
            "an installed entry point or package.module:Class."
        )
    return BackendInfo(role, name, role_spec.weights_backend)


@dataclass
class BackendSet:
    """The backends of one run. No weights are loaded until a backend is called."""

    chosen: Mapping[str, Any]  # By role: a name, a backend object, or None for the preset's.
    preset: str | None = None
    device: str | None = None
    timeout: float = Settings.model_fields["timeout"].default
    loras: Sequence[str] = ()
    trigger_words: str = ""
    size_wh: tuple[int, int] | None = None
    response_cache: ResponseCache | None = None
    is_user_image: bool = False
    image_quality: str | None = None

    @cached_property
    def _memory(self) -> MachineMemory:
        from redraft.tools.devices import select_device
        from redraft.tools.hardware import measure_memory

        return measure_memory(select_device(self.device))

    def get_name(self, role: str) -> Any:
        """Return the name or object that fills `role`. Probing the hardware imports torch."""
        if (name := self.chosen.get(role)) is not None:
            return name
        return select_default_backend(role, self.preset, lambda: self._memory)

    def get_configured_name(self, role: str) -> Any:
        """Return the name or object that the settings give, or None if the hardware decides."""
        name = self.chosen.get(role)
        return PRESETS.get(self.preset or "", {}).get(role) if name is None else name

    def get_capabilities(self, role: str) -> Capabilities:
        """Return the declaration of a hosted backend, a plug-in or an object.

        A local built-in backend, which is all that the hardware selects, is not imported: it
        gets the defaults, which are free and not remote.
        """
        if (name := self.get_configured_name(role)) is None:
            return Capabilities()
        info = resolve_backend(role, name)
        if info.builtin and info.builtin.delegate_role:
            return self.get_capabilities(info.builtin.delegate_role)
        if info.builtin and info.builtin.is_local:
            return Capabilities()
        return get_capabilities(self._construct_backend(info))

    def list_paid_roles(self) -> list[str]:
        return [role for role in ROLES if self.get_capabilities(role).paid]

    def list_remote_roles(self) -> list[str]:
        """Return the roles that send prompts or images to a server. A paid one is assumed to."""
        declarations = {role: self.get_capabilities(role) for role in ROLES}
        return [role for role, declared in declarations.items() if declared.remote or declared.paid]

    def require_supported_size(self, capabilities: Capabilities) -> None:
        """Raise InputError if the `size` setting is outside a generator's `capabilities`."""
        min_side, max_side = capabilities.min_side or 1, capabilities.max_side
        if not all(min_side <= side <= (max_side or side) for side in self.size_wh or ()):
            limits = f"from {min_side} to {max_side}" if max_side else f"of at least {min_side}"
            size = "x".join(map(str, self.size_wh or ()))
            raise InputError(f"Bad setting size={size}: the generator takes sides {limits} pixels.")

    def create_backend(self, role: str) -> Any:
        """Create the backend of `role` with its wrappers, or return None if it is disabled."""
        info = resolve_backend(role, self.get_name(role))
        if (backend := self._construct_backend(info)) is None:
            return None
        wrapper = info.builtin and info.builtin.uniform_background_wrapper
        if wrapper and self.has_uniform_background:
            backend = resolve_name(wrapper)(backend)
        has_own_cache = isinstance(backend, ChatClient | ChatJudge)
        backend = add_output_validation(role, backend)
        if self.response_cache and get_capabilities(backend).paid and not has_own_cache:
            return add_response_cache(role, backend, self.response_cache)
        return backend

    def _construct_backend(self, info: BackendInfo) -> Any:
        if builtin := info.builtin:
            arguments = [
                info.name if argument == "name" else getattr(self, argument)
                for argument in builtin.arguments
            ]
            return resolve_name(builtin.factory)(*arguments) if builtin.factory else None
        setting, backend = f"{info.role}={info.name!r:.200}", info.name
        if info.import_path:
            if info.import_path == info.name:
                plugins.add_working_directory_to_path()
            backend = plugins.load_plugin(info.import_path, setting=setting)
        methods = ROLE_SPECS[info.role].methods
        if info.role != "chat" and _has_method(backend, methods):
            return backend
        if info.role in CHAT_MODEL_ADAPTERS and _has_method(backend, ROLE_SPECS["chat"].methods):
            adapter = resolve_name(CHAT_MODEL_ADAPTERS[info.role])
            return adapter(backend, self.timeout, self.device, self.response_cache)
        expected = "a LangChain chat model" if info.role == "chat" else "an object"
        raise InputError(
            f"Bad setting {setting}: `{info.role}` must be a name or {expected} with "
            f"`{'` or `'.join(methods)}`."
        )

    @property
    def has_uniform_background(self) -> bool:
        """Whether the run's images come from a generator that declares `uniform_background`."""
        return not self.is_user_image and get_capabilities(self.generator).uniform_background

    @cached_property
    def generator(self) -> Generator:
        generator: Generator = self.create_backend("generator")
        self.require_supported_size(get_capabilities(generator))
        return generator

    @property
    def has_chosen_editor(self) -> bool:
        return self.chosen.get("editor") is not None

    def get_editor(self, is_user_image: bool) -> Editor | InstructionEditor:
        """Return the editor. A preset's falls back to `pixel` if it cannot edit this image."""
        editor: Editor | InstructionEditor | None = replace(
            self, is_user_image=is_user_image
        ).create_backend("editor")
        if editor is not None:
            return editor
        if not self.has_chosen_editor:
            return BackendSet({"editor": FALLBACK_EDITOR}).get_editor(is_user_image)
        raise InputError(
            f"The editor `{self.get_name('editor')}` needs a diffusers model that can edit this "
            "image. Set `generator` or `editor` to a general model, or use editor=pixel."
        )

    @cached_property
    def detector(self) -> Detector:
        return cast(Detector, self.create_backend("detector"))

    @cached_property
    def segmenter(self) -> Segmenter:
        return cast(Segmenter, self.create_backend("segmenter"))

    @cached_property
    def scorer(self) -> Scorer | None:
        return cast(Scorer | None, self.create_backend("scorer"))

    @cached_property
    def ocr(self) -> TextReader | None:
        return cast(TextReader | None, self.create_backend("ocr"))

    @cached_property
    def judge(self) -> Judge | None:
        return cast(Judge | None, self.create_backend("judge"))

    @cached_property
    def chat(self) -> ChatClient | None:
        return cast(ChatClient | None, self.create_backend("chat"))


def _has_method(backend: object, methods: Sequence[str]) -> bool:
    return any(callable(getattr(backend, method, None)) for method in methods)


def create_backends(
    settings: Settings, response_cache: ResponseCache | None = None, *, is_user_image: bool = False
) -> BackendSet:
    """Create a run's backends. With `response_cache`, paid responses are stored and replayed."""
    return BackendSet(
        {role: getattr(settings, role) for role in ROLES},
        **settings.model_dump(
            include={"preset", "device", "timeout", "loras", "trigger_words", "image_quality"}
        ),
        size_wh=settings.dimensions,
        response_cache=response_cache,
        is_user_image=is_user_image,
    )
