"""What the nodes call: models, pixel work and image files."""
