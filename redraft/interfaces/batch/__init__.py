"""Batch processing. Each job has its own run directory, which is its only stored state."""
