"""Data types, errors and phrases that every layer shares."""
