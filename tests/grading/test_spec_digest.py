"""The spec digest changes with every input that can decide a score, and with nothing else."""

import json

import pytest

from bigrade.course import Course
from bigrade.grading import spec as spec_module
from bigrade.grading.grader_files import select_used_files
from bigrade.grading.legacy_digest import compute_legacy_digest
from bigrade.grading.spec import load_grading_spec
from tests.courses import ASSIGNMENT, create_notebook
from tests.gradebook.format1.term_fixture import restore_course
from tests.services.grading.course_driver import CourseDriver

SOLUTION, RELEASE = "solutions/ps/sums.ipynb", "assignments/ps/sums.ipynb"


@pytest.fixture
def driver(toy_course, tmp_path):
    return CourseDriver(toy_course, tmp_path / "course")


@pytest.fixture(scope="module")
def format1_spec(tmp_path_factory):
    return load_grading_spec(restore_course(tmp_path_factory.mktemp("digest") / "course"), "ps1")


def load_digest(driver):
    return load_grading_spec(driver.course, ASSIGNMENT).digest


def write_file(driver, name, text):
    (driver.root / name).parent.mkdir(parents=True, exist_ok=True)
    (driver.root / name).write_text(text)


def test_digest_of_a_frozen_course_never_changes(format1_spec):
    """Another value makes every stored result stale when a course upgrades."""
    assert format1_spec.digest == "6483c56097542ef833d9db149b29700ebd2d76767ae5b535b8b09bc9a3acb773"


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("0.1.0", "eecd8314cb4d883e5e8d5ca3d9e65ad1a0510951ce5a7ceadf173eef87bbffed"),
        ("0.2.0", "dcd043614d9033c40198079ca291ce66cdd6c9be659b81ac359de4a817c2a68d"),
        ("0.3.0", "f7f264d39c2ce43b6fd4a0747a14dd118faaf3c1e2aba3f8dd04e6335a94ee0f"),
    ],
)
def test_legacy_digest_equals_the_one_that_the_release_computed(format1_spec, version, expected):
    assert compute_legacy_digest(format1_spec, version) == expected


def test_upgrade_changes_only_the_cache_key(toy_course, toy_spec, monkeypatch):
    monkeypatch.setattr(spec_module, "__version__", "99.0")
    upgraded = load_grading_spec(toy_course, ASSIGNMENT)
    assert upgraded.digest == toy_spec.digest
    assert upgraded.cache_key != toy_spec.cache_key


def test_saving_a_notebook_keeps_the_digest(driver, toy_spec):
    for name in (SOLUTION, RELEASE):
        document = json.loads((driver.root / name).read_text())
        document["metadata"]["language_info"] = {"version": "3.99"}
        for index, cell in enumerate(document["cells"]):
            cell["id"] = f"new-{index}"
            cell["metadata"] |= {"scrolled": True, "tags": []}
            if cell["cell_type"] == "code":
                cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "1"}]
        write_file(driver, name, json.dumps(document, indent=2, sort_keys=True))
    assert load_digest(driver) == toy_spec.digest


def test_unrelated_files_and_settings_keep_the_digest(driver, toy_spec):
    for name in (
        "graders/test_next.py",
        "graders/next_inputs.py",
        "reference/products.py",
        "graders/.test_ps.py.swp",
        "graders/test_ps.py~",
        "graders/README.md",
    ):
        write_file(driver, name, "from reference import products")
        assert load_digest(driver) == toy_spec.digest, name
    write_file(driver, "solutions/next/work.ipynb", json.dumps(create_notebook([])))
    driver.configure(due={"ps": "2027-03-01 12:00"}, assignments={"next": {"preload": ["json"]}})
    assert load_digest(driver) == toy_spec.digest


def test_moving_a_course_with_relative_data_directories_keeps_the_digest(driver, tmp_path):
    driver.configure(data_directories=["../data"])
    expected = load_digest(driver)
    moved = Course.load(driver.root.rename(tmp_path / "moved"))
    assert load_grading_spec(moved, ASSIGNMENT).digest == expected


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("graders/test_ps.py", "low + 50", "low + 51"),
        ("reference/sums.py", "sum(xs)", "max(xs)"),
        (SOLUTION, "result += x", "result -= x"),
        (SOLUTION, "total([1, 2]) == 3", "total([1, 2]) == 4"),
        (RELEASE, '"points": 2', '"points": 3'),
        ("assignments/ps/data.txt", "released", "corrected"),
        (".bigrade/secret", "same", "other"),
        ("course_config.py", '"cell_seconds": 0.5', '"cell_seconds": 1'),
        ("course_config.py", '"toy"', '"toy"\npreload = ["json"]'),
    ],
)
def test_input_that_can_decide_a_score_changes_the_digest(driver, toy_spec, name, old, new):
    driver.replace_text(name, old, new)
    assert load_digest(driver) != toy_spec.digest


@pytest.mark.parametrize(
    "source",
    [
        "import graders.shared.inputs",
        "from graders.shared import (\n    other,\n    inputs as cases,\n)",
        "def load():\n    from .shared.inputs import *",
        "from graders.shared import *",
        "pytest_plugins = ['graders.shared.inputs']",
        "importlib.import_module(name)",
        "def broken(:",
    ],
)
def test_files_that_the_tests_reach_indirectly_are_used(source):
    files = {
        "graders/test_ps.py": source.encode(),
        "graders/conftest.py": b"",
        "graders/cases.csv": b"1,2",
        "graders/shared/__init__.py": b"__all__ = ['inputs']",
        "graders/shared/inputs.py": b"from reference import model",
        "reference/model.py": b"",
    }
    assert select_used_files(files, "ps") == files
    assert select_used_files(files, "without_graders") == {}


def test_data_beside_the_tests_of_an_absent_assignment_is_unused():
    files = {"graders/test_ps.py": b"", "graders/ps7/test_a.py": b"", "graders/ps7/cases.csv": b"1"}
    assert list(select_used_files(files, "ps")) == ["graders/test_ps.py"]
    files["graders/test_ps.py"] = b"open('graders/ps7/cases.csv')"
    assert "graders/ps7/cases.csv" in select_used_files(files, "ps")
