"""Encodes the values that cross the sandbox boundary as data that cannot run code."""
