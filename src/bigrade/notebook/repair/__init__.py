"""Rebuilds a submitted notebook from the instructor's template and the student's cells.

`pipeline.repair_submission` selects a file for each notebook, and calls `rebuild` on it. That
matches the student's cells to template cells (`identification`, `matching`, `retyped`), puts them
in execution order, and inserts the definitions that an answer uses too early (`hoisting`).

Throughout, an "index" is that of a template cell, and a "position" is that of a student's or a
rebuilt cell.
"""
