"""Simulated students, for the demo, the benchmarks, the tests and `bigrade check`."""

from bigrade.authoring.simulation.students import simulate_class, write_simulated_class
from bigrade.authoring.simulation.submission_builder import SubmissionBuilder

__all__ = ["SubmissionBuilder", "simulate_class", "write_simulated_class"]
