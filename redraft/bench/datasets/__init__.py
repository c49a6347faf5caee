"""Benchmark prompts, claims and images."""
