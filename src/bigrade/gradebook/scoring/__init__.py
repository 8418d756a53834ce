"""Scoring rules as pure functions of stored facts. Nothing here runs SQL."""
