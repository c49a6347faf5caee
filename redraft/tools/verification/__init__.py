"""Verifiers, which turn requirements into findings. `pipeline.run_verifiers` runs them."""
