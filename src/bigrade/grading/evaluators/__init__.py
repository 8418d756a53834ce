"""Runs notebooks in the sandbox and produces a verdict for each question."""
