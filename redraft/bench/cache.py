"""Caches each finished benchmark item, so that an interrupted benchmark resumes."""

import json
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

from redraft.files import write_atomically
from redraft.schema import FrozenModel
from redraft.settings import Settings


def load_or_compute[Record: FrozenModel](
    record_type: type[Record], settings: Settings, key: list[Any], compute: Callable[[], Record]
) -> Record:
    """Return the result of `compute`, cached by `key` and `settings`. Processes may share `out`."""
    digest = sha256(json.dumps([key, settings.dump_settings()]).encode()).hexdigest()[:24]
    path: Path = settings.out / "finished" / f"{digest}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, compute().model_dump_json())
    return record_type.model_validate_json(path.read_bytes())
