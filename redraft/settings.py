"""The settings of a run, which are also the graph's context schema."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    InstanceOf,
    PlainSerializer,
    PrivateAttr,
    ValidationError,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema

from redraft.backend_table import ROLES, reject_import_paths
from redraft.errors import InputError, extract_validation_issue
from redraft.files import expand_home

MAX_ROUNDS = 20
MAX_CANDIDATE_COUNT = 16
SEED_MODULUS = 2**64  # Seeds are from 0 to SEED_MODULUS - 1.
MAX_SIDE = 4096
CONFIG_FILE = Path("redraft.toml")
POLICY_KEYS = ("allow_folders", "allow_models")  # Keys of CONFIG_FILE that are not settings.

Strategy = Literal["auto", "tir", "sld", "resample"]
# A backend name, or a model object. Only an object's class name is serialized.
Role = Annotated[
    str | SkipJsonSchema[InstanceOf[object]] | None,
    PlainSerializer(
        lambda role: role if isinstance(role, str | None) else f"<{type(role).__qualname__}>",
        return_type=str | None,
        when_used="json",
    ),
]


def _define_setting(default: Any, description: str, *nodes: str, **bounds: Any) -> Any:
    """Define a field. Studio displays it on `nodes`; `bounds` are pydantic constraints."""
    extra: dict[str, Any] = {"langgraph_nodes": list(nodes)} if nodes else {}
    return Field(default, description=description, json_schema_extra=extra, **bounds)


def require_unicode(text: str) -> None:
    """Raise ValueError if `text` cannot be both stored as UTF-8 and used in a path."""
    if match := re.search(r"[\0\ud800-\udfff]", text):
        raise ValueError(f"the character {match[0]!r} is not valid text")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    preset: Literal["light", "local", "openai"] | None = _define_setting(
        None, "The set of models. Default: local on a large enough accelerator, else light."
    )
    strategy: Strategy = _define_setting("auto", "The repair strategy.", "critique")
    rounds: int = _define_setting(
        3, "The maximum number of repair rounds.", "critique", ge=0, le=MAX_ROUNDS
    )
    candidate_count: int = _define_setting(
        1,
        "The maximum number of first images to generate and choose among before repairing.",
        "generate",
        ge=1,
        le=MAX_CANDIDATE_COUNT,
    )
    seed: int = _define_setting(
        0, "The same seed and settings give the same image.", ge=0, le=SEED_MODULUS - 1
    )
    out: Path = _define_setting(Path("redraft-runs"), "The parent directory of run directories.")
    size: str | None = _define_setting(
        None, "The size of a generated image: 512, or 768x512.", "generate"
    )
    steps: int | None = _define_setting(None, "Denoising steps.", "generate", ge=1, le=500)
    guidance: float | None = _define_setting(None, "The guidance scale.", "generate", ge=0, le=50)
    negative_prompt: str = _define_setting("", "What the generator should avoid.", "generate")
    generator: Role = _define_setting(
        None,
        "builtin, a hub id, a directory, a .safetensors file, openai[:MODEL] or comfyui:FILE.",
        "generate",
    )
    editor: Role = _define_setting(
        None,
        "instruction, latent, pixel, lama, openai[:MODEL], comfyui:FILE, or a diffusion model.",
        "apply_latent_ops",
    )
    detector: Role = _define_setting(None, "An OWL-ViT, OWLv2 or Grounding DINO model.", "detect")
    segmenter: Role = _define_setting(
        None, "A SAM or SAM 2 model, or a SAM .pth file.", "apply_latent_ops"
    )
    scorer: Role = _define_setting(None, "A SigLIP or SigLIP2 model, or none.", "detect")
    ocr: Role = _define_setting(None, "The reader of written text: rapidocr or none.", "detect")
    judge: Role = _define_setting(None, "A vision model, chat, openai[:MODEL] or none.", "detect")
    chat: Role = _define_setting(
        None, "A vision model, openai[:MODEL], azure:DEPLOYMENT or none.", "rewrite_prompt"
    )
    loras: list[str] = _define_setting(
        [], "LoRAs for the generator, each NAME[:WEIGHT].", "generate"
    )
    trigger_words: str = _define_setting(
        "", "Words that every prompt keeps, for LoRAs.", "generate"
    )
    device: str | None = _define_setting(
        None, "cpu, cuda, cuda:N or mps. Default: the best.", pattern=r"^(cpu|mps|cuda(:\d+)?)$"
    )
    caution: float = _define_setting(
        0.85, "The confidence a violation needs before your image is edited.", ge=0.65, le=1
    )
    approve: bool = _define_setting(False, "Pause for approval before edits and paid calls.")
    deadline: float | None = _define_setting(
        None, "Seconds until the best image so far is returned.", gt=0
    )
    max_paid_calls: int = _define_setting(20, "The maximum number of hosted calls in a run.", ge=0)
    timeout: float = _define_setting(600, "Seconds to wait for one hosted call.", gt=0)
    image_quality: Literal["low", "medium", "high"] | None = _define_setting(
        None, "The quality of hosted images, which sets their price. Default: the service's."
    )

    _config_file: Path | None = PrivateAttr(None)

    @field_validator("*")
    @classmethod
    def _validate_text(cls, value: object) -> object:
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str | Path):
                require_unicode(str(item))
        return value

    @field_validator(*ROLES, mode="before")
    @classmethod
    def _normalize_backend_name(cls, role: object) -> object:
        if isinstance(role, Path) or (isinstance(role, str) and role.startswith("~")):
            return str(expand_home(role))
        return None if role == "" else role

    @field_validator("out")
    @classmethod
    def _expand_output_directory(cls, output_directory: Path) -> Path:
        return expand_home(output_directory)

    @field_validator("size", mode="before")
    @classmethod
    def _normalize_size(cls, size: object) -> str | None:
        if size is None or size == "":
            return None
        text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
        match = re.fullmatch(r"(\d+)(?:\s*[x\u00d7]\s*(\d+))?", text.strip().lower())
        sides = [int(side or match[1]) for side in match.groups()] if match else [0]
        if not all(64 <= side <= MAX_SIDE for side in sides):
            raise ValueError(f"expected a side length or WIDTHxHEIGHT, each from 64 to {MAX_SIDE}")
        return "x".join(map(str, sides))

    @property
    def dimensions(self) -> tuple[int, int] | None:
        """`size` as (width, height)."""
        width, _, height = (self.size or "").partition("x")
        return (int(width), int(height)) if self.size else None

    @property
    def config_file(self) -> Path | None:
        """The absolute path of the redraft.toml that these settings were loaded from, if any."""
        return self._config_file

    @property
    def explicit_values(self) -> dict[str, Any]:
        """The fields that were set, without those left at their defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def dump_settings(self) -> dict[str, Any]:
        """Return the stored form: JSON values without `out`, and "<Class>" for a model object."""
        return self.model_dump(mode="json", exclude={"out"})


def read_config_file() -> dict[str, Any]:
    """Return the keys of ./redraft.toml, or an empty dict if the file does not exist."""
    try:
        text = CONFIG_FILE.read_text(encoding="utf-8-sig") if CONFIG_FILE.exists() else ""
        return tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {CONFIG_FILE.resolve()}: {error}") from error


def load_settings(**overrides: Any) -> Settings:
    """Read ./redraft.toml, and apply `overrides`. Only entry points call this."""
    return parse_config(read_config_file(), overrides)


def parse_config(config: dict[str, Any], overrides: dict[str, Any]) -> Settings:
    """Build the settings from `config`, the result of `read_config_file`, and `overrides`."""
    values = {name: value for name, value in config.items() if name not in POLICY_KEYS}
    overrides = drop_none(overrides)
    reject_import_paths(values | overrides, str(CONFIG_FILE), trusted=overrides)
    settings = merge_settings(values, overrides)
    settings._config_file = CONFIG_FILE.resolve() if config else None
    return settings


def restore_settings(
    stored: dict[str, Any],
    overrides: dict[str, Any],
    source: str,
    defaults: dict[str, Any] | None = None,
) -> Settings:
    """Merge, by precedence, `overrides`, the `stored` settings from `source`, and `defaults`.

    Model objects and import paths are accepted from `overrides` and `defaults` only.
    """
    overrides, defaults = drop_none(overrides), drop_none(defaults or {})
    values = defaults | {
        name: value
        for name, value in stored.items()
        if not (is_placeholder(value) and name in defaults)
    }
    reject_import_paths(values | overrides, source, trusted=defaults | overrides)
    settings = merge_settings(values, overrides, source)
    if missing_roles := [role for role in ROLES if is_placeholder(getattr(settings, role))]:
        raise InputError(
            f"This run used model objects, which are not stored. "
            f"Pass again: {', '.join(missing_roles)}."
        )
    return settings


def override_settings(settings: Settings, overrides: dict[str, Any]) -> Settings:
    """Apply `overrides` to `settings` like `merge_settings`, and keep `config_file`."""
    merged = merge_settings(dict(settings), overrides)
    merged._config_file = settings.config_file
    return merged


def merge_settings(
    base: dict[str, Any], overrides: dict[str, Any], source: str = str(CONFIG_FILE)
) -> Settings:
    """Validate `base` updated with the `overrides` that are not None.

    An error about a value from `base` names `source`.
    """
    overrides = drop_none(overrides)
    try:
        return Settings(**base | overrides)
    except ValidationError as error:
        issue = extract_validation_issue(error)
        name = str(issue.location[0])
        origin = "" if name in overrides else f" in {source}"
        if issue.is_unknown_field:
            names = get_close_matches(name, Settings.model_fields) or Settings.model_fields
            raise InputError(
                f"Unknown setting `{name}`{origin}. Try: {', '.join(names)}."
            ) from None
        raise InputError(f"Bad setting {name}={issue.value!r}{origin}: {issue.reason}.") from None


def drop_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def is_placeholder(value: object) -> bool:
    """Return whether `value` is what `dump_settings` stores for a model object."""
    return isinstance(value, str) and value.startswith("<") and value.endswith(">")
