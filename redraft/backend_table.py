"""The roles and the built-in backends, as data. To add either, add a row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from redraft.errors import InputError

DISABLED = "none"
IMPORT_PATH = re.compile(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+(\.\w+)*")


@dataclass(frozen=True)
class BuiltinBackend:
    """A backend that ships with redraft."""

    factory: str | None  # "module:Class" or "module:function". None disables the role.
    arguments: tuple[str, ...] = ()  # By position: "name", or an attribute of `BackendSet`.
    accepts_suffix: bool = False  # Whether NAME:SUFFIX selects it too, as in openai:MODEL.
    has_path_suffix: bool = False  # Whether SUFFIX is a file that determines its output.
    # A local backend is free and sends nothing, so its module is not imported to find that out.
    is_local: bool = False
    delegate_role: str | None = None  # The role whose backend makes its calls.
    # Set if it downloads and calls nothing beyond redraft and the other roles' backends.
    self_contained_source: str | None = None
    source_describer: str | None = None  # "module:function" of (role, name), for `doctor`.
    uniform_background_wrapper: str | None = None  # "module:Class", called with the backend.


@dataclass(frozen=True)
class RoleSpec:
    methods: tuple[str, ...]  # A backend object has at least one of these.
    named_backends: Mapping[str, BuiltinBackend]
    weights_backend: BuiltinBackend | None = None  # Loads a local path or a hub id.


def _define_hosted(factory: str, *arguments: str) -> dict[str, BuiltinBackend]:
    backend = BuiltinBackend(factory, ("name", *arguments), accepts_suffix=True)
    return {"openai": backend, "azure": backend}


def _define_comfyui(factory: str) -> BuiltinBackend:
    return BuiltinBackend(
        f"redraft.tools.comfyui.backends:{factory}",
        ("name", "timeout"),
        accepts_suffix=True,
        has_path_suffix=True,
        source_describer="redraft.tools.comfyui.backends:describe_source",
    )


_FACTORIES = "redraft.tools.factories"
_DISABLED_BACKEND = BuiltinBackend(None, is_local=True, self_contained_source="not used")
_IMAGES_ARGUMENTS = ("timeout", "image_quality")
_CHAT_ARGUMENTS = ("timeout", "device", "response_cache")
_DIFFUSION_GENERATOR = BuiltinBackend(
    f"{_FACTORIES}:create_diffusion_generator",
    ("name", "device", "loras", "trigger_words"),
    is_local=True,
)
_DIFFUSION_EDITOR = BuiltinBackend(
    f"{_FACTORIES}:create_model_editor", ("name", "device", "is_user_image"), is_local=True
)

ROLE_SPECS = {
    "generator": RoleSpec(
        ("generate",),
        {
            "builtin": replace(_DIFFUSION_GENERATOR, self_contained_source="ships with redraft"),
            **_define_hosted("redraft.tools.hosted.images:HostedGenerator", *_IMAGES_ARGUMENTS),
            "comfyui": _define_comfyui("create_generator"),
        },
        _DIFFUSION_GENERATOR,
    ),
    "editor": RoleSpec(
        ("blend", "edit_image"),
        {
            "builtin": replace(_DIFFUSION_EDITOR, self_contained_source="ships with redraft"),
            "pixel": BuiltinBackend(
                "redraft.tools.patchmatch:PatchMatchEditor",
                is_local=True,
                self_contained_source="needs no model",
            ),
            "lama": BuiltinBackend(
                "redraft.tools.lama:LamaEditor",
                ("name",),
                accepts_suffix=True,
                has_path_suffix=True,
                is_local=True,
                source_describer="redraft.tools.lama:describe_source",
            ),
            "instruction": BuiltinBackend(
                f"{_FACTORIES}:create_instruction_editor",
                ("generator", "is_user_image", "has_chosen_editor"),
                is_local=True,
                self_contained_source="uses the generator's model, if it can",
            ),
            "latent": BuiltinBackend(
                f"{_FACTORIES}:create_latent_editor",
                ("generator", "is_user_image"),
                is_local=True,
                self_contained_source="uses the generator's model, if it can",
            ),
            **_define_hosted("redraft.tools.hosted.images:HostedEditor", *_IMAGES_ARGUMENTS),
            "comfyui": _define_comfyui("create_editor"),
        },
        _DIFFUSION_EDITOR,
    ),
    "detector": RoleSpec(
        ("detect",),
        {},
        BuiltinBackend(
            "redraft.tools.detection.detector:ZeroShotDetector",
            ("name", "device"),
            is_local=True,
            uniform_background_wrapper=(
                "redraft.tools.detection.uniform_background:UniformBackgroundDetector"
            ),
        ),
    ),
    "segmenter": RoleSpec(
        ("segment",),
        {},
        BuiltinBackend(
            "redraft.tools.sam:SamSegmenter",
            ("name", "device"),
            is_local=True,
            uniform_background_wrapper="redraft.tools.foreground_segmenter:ForegroundSegmenter",
        ),
    ),
    "scorer": RoleSpec(
        ("score_texts",),
        {DISABLED: _DISABLED_BACKEND},
        BuiltinBackend("redraft.tools.siglip:SiglipScorer", ("name", "device"), is_local=True),
    ),
    "ocr": RoleSpec(
        ("read_text",),
        {
            DISABLED: _DISABLED_BACKEND,
            "rapidocr": BuiltinBackend(
                "redraft.tools.ocr:RapidOcrReader",
                is_local=True,
                self_contained_source="ships with RapidOCR",
            ),
        },
    ),
    "judge": RoleSpec(
        ("ask",),
        {
            DISABLED: _DISABLED_BACKEND,
            "chat": BuiltinBackend(
                f"{_FACTORIES}:create_chat_judge",
                ("chat",),
                delegate_role="chat",
                self_contained_source="uses the chat model",
            ),
            **_define_hosted(f"{_FACTORIES}:create_model_judge", *_CHAT_ARGUMENTS),
        },
        BuiltinBackend("redraft.tools.logit_judge:LogitJudge", ("name", "device"), is_local=True),
    ),
    "chat": RoleSpec(
        ("invoke",),
        {
            DISABLED: _DISABLED_BACKEND,
            **_define_hosted(f"{_FACTORIES}:create_chat_client", *_CHAT_ARGUMENTS),
        },
        BuiltinBackend(
            f"{_FACTORIES}:create_chat_client", ("name", *_CHAT_ARGUMENTS), is_local=True
        ),
    ),
}
ROLES = tuple(ROLE_SPECS)


def find_builtin_backend(role: str, name: str) -> BuiltinBackend | None:
    """Return the backend of `role` that is registered under `name` or under its prefix."""
    prefix, colon, _ = name.partition(":")
    backend = ROLE_SPECS[role].named_backends.get(prefix)
    return backend if backend and (backend.accepts_suffix or not colon) else None


def is_import_path(name: object) -> bool:
    """Return whether `name` has the form package.module:Class and no registered prefix."""
    return (
        isinstance(name, str)
        and IMPORT_PATH.fullmatch(name) is not None
        and not any(find_builtin_backend(role, name) for role in ROLES)
    )


def reject_import_paths(
    settings: Mapping[str, object], source: str, trusted: Mapping[str, object] | None = None
) -> None:
    """Raise InputError if a role in `settings` is an import path that `trusted` does not give.

    An import runs code, so only the owner's arguments, `trusted`, may request one. `source` names
    the origin of `settings` in the message. The file system is not consulted: a file of the same
    name could be gone by the time that the name is resolved.
    """
    for role in ROLES:
        name = settings.get(role)
        if is_import_path(name) and name != (trusted or {}).get(role):
            raise InputError(
                f"{role}={name!r} in {source} would import code, so it is accepted only as an "
                f"argument. Pass again: {role} (--{role} on the command line), or name an "
                f"installed entry point. For a file of that name, write ./{name}."
            )
