"""Pixel functions, with no models and no run state."""
