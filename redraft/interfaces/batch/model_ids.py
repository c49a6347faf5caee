"""Identifies the weights behind each role, so that rows from other weights are not reused."""

import json
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from redraft.errors import InputError
from redraft.interfaces.batch.digests import hash_file
from redraft.settings import Settings
from redraft.tools.diffusion.config import Lora
from redraft.tools.model_names import resolve_models
from redraft.tools.presets import BUILTIN_MODEL_DIRECTORY
from redraft.tools.registry import create_backends, resolve_backend

NAME_ATTRIBUTES = ("model_name", "model", "name")  # LangChain chat models use the first two.
# The files that loaders read. Sample images, logs and a README in a model directory do not count.
MODEL_SUFFIXES = {
    *(".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".gguf", ".onnx"),
    *(".json", ".jinja", ".model", ".tiktoken"),
}
VOCABULARY_FILES = {"merges.txt", "vocab.txt"}


@dataclass
class ModelIdentifier:
    # Content digests by file status, so that unchanged weights are read only once.
    digest_cache: dict[str, str] = field(default_factory=dict)

    def identify_models(self, settings: Settings) -> dict[str, str]:
        """Return an id for each role, and one for all LoRAs under "loras"."""
        backends = resolve_models(create_backends(settings))
        model_ids = {role: self._identify_backend(role, name) for role, name in backends.items()}
        if loras := [Lora.parse(text) for text in settings.loras]:
            model_ids["loras"] = ", ".join(
                f"{self._identify_model(lora.name)}:{lora.weight}" for lora in loras
            )
        return model_ids

    def _identify_backend(self, role: str, name: object) -> str:
        if path := resolve_backend(role, name).suffix_path:
            return self._identify_model(str(path))
        has_weights = name == "builtin" or resolve_backend(role, name).has_weights_name
        # A registered name is never a path, even if such a file exists.
        return name if isinstance(name, str) and not has_weights else self._identify_model(name)

    def _identify_model(self, model: object) -> str:
        if not isinstance(model, str):
            # Properties are not evaluated: one may load the model.
            attributes = getattr(model, "__dict__", {})
            names = [attributes.get(attribute) for attribute in NAME_ATTRIBUTES]
            model_ids = [self._identify_model(name) for name in names if isinstance(name, str)]
            return f"<{' '.join([type(model).__qualname__, *model_ids[:1]])}>"
        path = BUILTIN_MODEL_DIRECTORY if model == "builtin" else Path(model)
        if not model or not path.exists():
            return model
        # The base name counts, since sampling defaults depend on words such as "turbo" in it.
        return f"{path.absolute().name}@{self._hash_weights(path)}"

    def _hash_weights(self, path: Path) -> str:
        if path.is_dir():
            files = {
                name.as_posix(): file
                for file in path.rglob("*", recurse_symlinks=True)
                if _is_model_file(name := file.relative_to(path))
            }
        else:
            files = {"weights": path, "declaration": path.with_suffix(".redraft.json")}
        digests = {
            name: self._get_file_digest(file) for name, file in files.items() if file.is_file()
        }
        return sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()[:16]

    def _get_file_digest(self, path: Path) -> str:
        try:
            status = path.stat()
            key = f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
            if key not in self.digest_cache:
                self.digest_cache[key] = hash_file(path)
        except OSError as error:
            raise InputError(f"Cannot read the model file {path}: {error.strerror}.") from None
        return self.digest_cache[key]


def _is_model_file(name: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in name.parts)
    return not is_hidden and (name.suffix in MODEL_SUFFIXES or name.name in VOCABULARY_FILES)
