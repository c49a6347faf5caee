"""`bench speed`. Each ratio compares two timings from one run."""
