"""Finds and lists a model's files in a directory, the hub cache or the hub."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

MAX_HUB_TIMEOUT = 24 * 60 * 60
WEIGHTS_SUFFIXES = (".safetensors", ".bin", ".onnx")
NAMED_VARIANTS = {"fp16", "fp32", "bf16", "non_ema", "ema"}


def limit_hub_timeouts() -> None:
    """Cap timeouts from the environment that overflow epoll's, and would fail every request."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_HUB_TIMEOUT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_HUB_TIMEOUT)


def is_cached_locally(name: str) -> bool:
    """Return whether `name` is a local path, or a hub id whose weights are in the hub cache."""
    return Path(name).exists() or bool(_list_cached_weights(name))


def find_model_file(name: str, *file_names: str) -> Path:
    """Return the path of one of `file_names`, in the directory or hub id `name`.

    A local file takes precedence. Otherwise the first one that the hub has is downloaded.
    """
    directory = Path(name) if Path(name).exists() else _find_cached_snapshot(name)
    for file_name in file_names:
        if directory and (directory / file_name).is_file():
            return directory / file_name
    if Path(name).exists():
        raise FileNotFoundError(f"{name} has no file {' or '.join(file_names)}")
    return _download_first_file(name, file_names)


def _download_first_file(name: str, file_names: tuple[str, ...]) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    limit_hub_timeouts()
    for file_name in file_names[:-1]:
        # Not only the remote error: a mirror may report a missing file as unreachable.
        with suppress(EntryNotFoundError):
            return Path(hf_hub_download(name, file_name))
    return Path(hf_hub_download(name, file_names[-1]))


def read_json_file(name: str, *file_names: str) -> dict[str, Any]:
    """Parse the file that `find_model_file` returns."""
    content: dict[str, Any] = json.loads(find_model_file(name, *file_names).read_bytes())
    return content


def load_pretrained[T](load: Callable[..., T], name: str, **options: Any) -> T:
    """Call the `from_pretrained` function `load`, with no request if the cache is complete."""
    if _list_cached_weights(name):
        with suppress(OSError):  # An interrupted download left some files missing.
            return load(name, local_files_only=True, **options)
    return load(name, **options)


def select_variant(name: str) -> str | None:
    """Return "fp16" if the pipeline `name` has such weights. Cached weights precede the hub's."""
    if Path(name).exists():
        paths = [path.relative_to(name).as_posix() for path in Path(name).glob("*/*.safetensors")]
    else:
        paths = _list_cached_weights(name) or list(_fetch_file_sizes(name))
    return "fp16" if any("/" in path and _get_variant(path) == "fp16" for path in paths) else None


def get_download_gigabytes(name: str) -> float | None:
    """Estimate the download size of the hub model `name`. Return None if it is unknown."""
    file_sizes = _fetch_file_sizes(name)
    is_pipeline = "model_index.json" in file_sizes
    # A pipeline's single-file copy is not fetched, and only one variant of each component is.
    weights = [
        PurePosixPath(path)
        for path in file_sizes
        if path.endswith(".safetensors") and ("/" in path) == is_pipeline
    ]
    fp16_directories = {path.parent for path in weights if _get_variant(path.name) == "fp16"}
    byte_count = sum(
        file_sizes[str(path)]
        for path in weights
        if _get_variant(path.name)
        == ("fp16" if is_pipeline and path.parent in fp16_directories else None)
    )
    return byte_count / 1e9 or None


def _get_variant(path: str) -> str | None:
    """Return the variant in a name such as model.fp16-00001-of-00002.safetensors."""
    parts = (suffix[1:].partition("-")[0] for suffix in PurePosixPath(path).suffixes)
    return next((part for part in parts if part in NAMED_VARIANTS), None)


def _find_cached_snapshot(name: str) -> Path | None:
    """Return the cached main revision. The hub's own lookup would import its HTTP client."""
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    with suppress(OSError):
        return repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
    return None


def _list_cached_weights(name: str) -> list[str]:
    if (snapshot := _find_cached_snapshot(name)) is None:
        return []
    return [
        path.relative_to(snapshot).as_posix()
        for path in snapshot.rglob("*")
        if path.name.endswith(WEIGHTS_SUFFIXES)
    ]


@cache
def _fetch_file_sizes(name: str) -> dict[str, int]:
    """Return the byte count of each file in the hub repository, or {} if it is unreachable."""
    from huggingface_hub import model_info

    try:
        files = model_info(name, files_metadata=True, timeout=10).siblings or []
    except Exception:  # The subsequent load reports why the hub is unreachable.
        return {}
    return {file.rfilename: file.size or 0 for file in files}
