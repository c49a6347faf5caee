"""Graders that the loop does not use."""
