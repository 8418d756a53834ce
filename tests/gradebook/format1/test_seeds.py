"""Seeds of hidden inputs, personal numbers and sample points, and the names that feed them."""

import importlib
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from bigrade.checks import Exercise, by_hand
from bigrade.checks.calculation.question import Calculation
from bigrade.checks.calculation.symbols import Symbols
from bigrade.checks.suite import create_hidden_rng
from bigrade.hand.personal import compute_row_index
from tests.gradebook.format1.term_fixture import FIXTURE_DIRECTORY, assert_contains

REPOSITORY_ROOT = Path(__file__).parents[3]


def test_hidden_input_seed():
    def total(xs):
        return sum(xs)

    @Exercise(total).check
    def test_positive(student, rng):
        """Positive numbers."""

    item = SimpleNamespace(
        name="test_positive", iter_markers=lambda name: iter(test_positive.pytestmark)
    )
    rng = create_hidden_rng("format 1 test secret", item)
    assert rng.bit_generator.seed_seq.entropy == 233796565422198139192047353747642333957
    assert rng.integers(1, 50, 4).tolist() == [18, 5, 37, 20]


@pytest.mark.parametrize(
    ("student_id", "expected_index"), [("ada", 24), (" ADA ", 24), ("ben", 46), ("Zoë", 9), (7, 87)]
)
def test_personal_row_index(student_id, expected_index):
    assert compute_row_index("format1", "area", student_id, 100) == expected_index


def test_personal_rows_are_drawn_as_released(extracted_root):
    @by_hand(draw=lambda rng: {"width": rng.integers(11, 999), "height": rng.integers(11, 999)})
    def area(width, height):
        return width * height

    tables = area.build_release_files("format1")["my_numbers.json"]
    assert tables["area"]["rows"][:2] == [
        {"width": 675, "height": 856},
        {"width": 78, "height": 489},
    ]
    released = json.loads((extracted_root / "assignments/ps1/my_numbers.json").read_text())
    assert_contains(tables["area"], released["area"])


@pytest.mark.parametrize(
    ("name", "assumptions", "expected_points"),
    [
        (
            "z",
            {},
            "371305/10007 -371305/10007 -3723/10007 8305/10007 "
            "3723/10007 52375/10007 627/10007 -52375/10007",
        ),
        ("n", {"integer": True, "positive": True}, "2 37 22 13 3 8 64 5"),
        (
            "f",
            {"between": (0, 1)},
            "71424/110077 61417/110077 81431/110077 51410/110077 "
            "21389/110077 11382/110077 31396/110077 101445/110077",
        ),
    ],
)
def test_symbol_sample_points(name, assumptions, expected_points):
    points = Symbols({name: assumptions}).exact_points
    assert " ".join(str(value) for point in points for value in point.values()) == expected_points


def iterate_course_names():
    """Yield each question id, test name, mistake name and symbol name in graders/."""
    for path in sorted(REPOSITORY_ROOT.glob("graders/*/test_*.py")):
        assignment = path.parent.name
        module = importlib.import_module(f"graders.{assignment}.{path.stem}")
        for name, value in vars(module).items():
            if isinstance(value, Exercise | Calculation):
                yield f"{assignment} {value.id}"
                for mistake in value.mistakes:
                    yield f"{assignment} {value.id} mistake {mistake.name}"
            if isinstance(value, Calculation):
                for symbol in value.symbols.names:
                    yield f"{assignment} {value.id} symbol {symbol}"
            for marker in getattr(value, "pytestmark", ()):
                if marker.name == "bigrade_check":
                    yield f"{assignment} {marker.kwargs['exercise'].id} test {name}"


def test_course_keeps_the_names_that_seed_inputs_and_identify_groups():
    expected_names = set((FIXTURE_DIRECTORY / "course_names.txt").read_text().splitlines())
    assert expected_names - set(iterate_course_names()) == set()
