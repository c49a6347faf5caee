"""A generator and editors on a ComfyUI server, from a workflow saved in API format."""
