"""Digests of values and files. Stored directory names depend on their exact bytes."""

import json
from hashlib import blake2b, file_digest
from pathlib import Path


def hash_values(*values: object) -> str:
    return blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=8).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
