"""The records and files of a run directory."""
