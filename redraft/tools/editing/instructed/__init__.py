"""Applies operations with an instruction editor, and keeps only the requested changes."""
