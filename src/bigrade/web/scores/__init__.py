"""The log of score changes."""
