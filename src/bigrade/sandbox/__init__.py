"""Runs student code in a confined process, and lets only plain data out of it."""
