"""The course's models in plain numpy, one module a problem set. The graders compare with these."""
