"""Use cases that grade an assignment and report its grades."""
