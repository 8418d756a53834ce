"""Selects and compares the files that accompany a submitted notebook."""
