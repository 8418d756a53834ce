"""Distinguishes faults of the grading machine from faults in a student's code."""
