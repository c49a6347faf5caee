"""A model's identity and its redraft.json configuration. Loads no weights."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, ValidationError

from redraft.errors import InputError, format_validation_error
from redraft.schema import FrozenModel
from redraft.tools.diffusion.single_file import find_base_model
from redraft.tools.hub_files import read_json_file
from redraft.tools.roles import Capabilities


class Lora(NamedTuple):
    name: str
    weight: float = 1.0

    @classmethod
    def parse(cls, text: str) -> Lora:
        """Parse NAME[:WEIGHT]. A colon that is not followed by a number is part of the name."""
        name, separator, weight_text = text.rpartition(":")
        try:
            lora = cls(name, float(weight_text)) if separator else cls(text)
        except ValueError:
            lora = cls(text)
        if not lora.name or not isfinite(lora.weight):
            raise InputError(
                f"Invalid `loras` entry {text!r}. Use NAME or NAME:WEIGHT, such as ink:0.8."
            )
        return lora._replace(name=str(Path(lora.name).expanduser()))


class ModelConfig(FrozenModel):
    """The optional redraft.json in a model directory, or NAME.redraft.json beside a checkpoint."""

    capabilities: Capabilities = Capabilities()
    steps: int | None = Field(None, ge=1)
    guidance: float | None = Field(None, ge=0)
    edit_steps: int | None = Field(None, ge=1)
    edit_guidance: float | None = Field(None, ge=0)


@dataclass(frozen=True)
class ModelSource:
    """The key of the model cache: a hub id or path, its LoRAs and its device."""

    name: str
    loras: tuple[Lora, ...] = ()
    device: str | None = None

    def read_config(self) -> ModelConfig:
        path = Path(self.name)
        config_path = path.with_suffix(".redraft.json") if path.is_file() else path / "redraft.json"
        if not config_path.is_file():
            return ModelConfig()
        try:
            return ModelConfig.model_validate_json(config_path.read_text(encoding="utf-8-sig"))
        except ValidationError as error:
            raise format_validation_error(error, f"model configuration {config_path}") from None

    def read_pipeline_class_name(self) -> str | None:
        """Return the class in model_index.json, or None if loading the model would fail too."""
        try:
            is_single_file = Path(self.name).is_file()
            base_model = find_base_model(Path(self.name)) if is_single_file else self.name
            return str(read_model_index(base_model)["_class_name"])
        except Exception:  # The hub and the checkpoint readers have no common exception class.
            return None


def read_model_index(name: str) -> dict[str, Any]:
    return read_json_file(name, "model_index.json")
