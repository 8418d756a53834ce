"""The state of each assignment, and the steps that take it from its source to published grades."""
