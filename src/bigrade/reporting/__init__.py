"""Read-only views of graded work: HTML rendering and class analytics."""
