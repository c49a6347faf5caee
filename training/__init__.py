"""Training of the builtin generator: `python -m training.train --help`."""
