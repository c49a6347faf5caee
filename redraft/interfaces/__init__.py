"""The ways in: Python, the command line, agents and batches."""
