"""Runs OWL and SigLIP checkpoints on torch alone.

Importing transformers and torchvision takes longer than a whole `check` needs for inference.
"""
