"""Benchmarks. Only the command line imports them."""
