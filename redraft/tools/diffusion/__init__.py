"""Generators and editors on stock diffusers pipelines."""
