"""Directories of images with claims labeled true or false."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from redraft.errors import InputError

Half = Literal["all", "tune", "test"]


def select_half(names: Iterable[str], half: Half) -> list[str]:
    """Split the sorted `names`: even indices are for tuning, odd indices for testing."""
    ordered = sorted(set(names))
    return {"all": ordered, "tune": ordered[0::2], "test": ordered[1::2]}[half]


def read_claims(directory: Path, half: Half) -> list[dict[str, Any]]:
    """Return the claims of `half`, grouped by image. Each has `image`, `prompt` and `true`."""
    path = directory / "claims.jsonl"
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        claims = [json.loads(line) for line in lines if line.strip()]
        selected_images = set(
            select_half(
                (claim["image"] for claim in claims if claim["prompt"] and "true" in claim), half
            )
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Each line needs `image`, `prompt` and `true`."
        ) from error
    return sorted(
        (claim for claim in claims if claim["image"] in selected_images),
        key=lambda claim: claim["image"],
    )


def compute_rate(flags: Iterable[bool]) -> float:
    values = list(flags)
    return sum(values) / max(len(values), 1)
