"""Grades submissions in worker processes. `backends.base.Backend` is the entry point."""
