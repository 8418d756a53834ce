"""The worked examples that each lesson's widgets play until a student has written the code."""

from pathlib import Path

SOLUTIONS = Path(__file__).parents[2] / "solutions"


def record(lesson, reference):
    from bigrade.widgets import recording  # here, since grading loads this package too

    return recording.record(SOLUTIONS / lesson, reference)
