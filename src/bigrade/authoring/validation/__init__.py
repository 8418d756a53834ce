"""`bigrade check`: validates the graders and the release of an assignment."""
