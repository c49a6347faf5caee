"""Segmentation, matting, inpainting and compositing steps that all editors share."""
