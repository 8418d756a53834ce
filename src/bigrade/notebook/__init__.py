"""Parses notebooks and submissions, and rebuilds each submission on the instructor's template."""
