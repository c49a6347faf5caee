"""Directories that tests read."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]
