"""The pytest entry point that lets `pytest graders/` run the hidden tests on the solutions.

pytest loads this module on every run, so it imports nothing more until it collects a course.
"""

import sys
from pathlib import Path

import pytest


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> None:
    for directory in file_path.parents:
        if directory.name == "graders" and (directory.parent / "course_config.py").exists():
            if str(directory.parent) not in sys.path:
                sys.path.insert(0, str(directory.parent))
            if not parent.config.pluginmanager.has_plugin("bigrade-solutions"):
                from bigrade.grading.pytest_solution_plugin import SolutionPlugin

                parent.config.pluginmanager.register(
                    SolutionPlugin(directory.parent), "bigrade-solutions"
                )
            return
