"""The distributions contain the engine and nothing of the bundled course."""

import ast
import os
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from bigrade.notebook.parsing import parse_notebook

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src/bigrade"


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    """The source archive, unpacked."""
    directory = tmp_path_factory.mktemp("sdist")
    (archive,) = SdistBuilder(str(ROOT)).build(directory=str(directory), versions=["standard"])
    with tarfile.open(archive) as archive_file:
        archive_file.extractall(directory, filter="data")
    return Path(archive.removesuffix(".tar.gz"))


@pytest.fixture(scope="module", params=["checkout", "sdist"])
def wheel(request, sdist, tmp_path_factory):
    """A wheel, unpacked. pip builds one from a clone, or from the source archive."""
    return build_and_unpack_wheel(ROOT if request.param == "checkout" else sdist, tmp_path_factory)


def build_and_unpack_wheel(project, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    (archive,) = WheelBuilder(str(project)).build(directory=str(directory), versions=["standard"])
    with zipfile.ZipFile(archive) as archive_file:
        archive_file.extractall(directory / "site-packages")
    return directory / "site-packages"


def list_relative_paths(directory):
    files = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {str(name) for name in files if "__pycache__" not in name.parts}


def list_solution_lines():
    """Yield the solution lines longer than 40 characters that the release does not contain."""
    for path in ROOT.glob("solutions/*/*.ipynb"):
        released = ROOT / "assignments" / path.parent.name / path.name
        solved, stub = (
            {
                line.strip()
                for cell in parse_notebook(notebook.read_bytes()).cells
                if cell.has_flag("solution")
                for line in cell.source.splitlines()
            }
            for notebook in (path, released)
        )
        yield from (line for line in solved - stub if len(line) > 40)


def normalise_distribution_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def list_imported_modules(directory):
    """Yield the top-level name of each module that a file in `directory` imports."""
    for path in directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.mark.parametrize("directory", ["src", "tests", "benchmarks"])
def test_every_imported_distribution_is_declared(directory):
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = config["project"]
    groups = [
        [project["name"], *project["dependencies"]],
        *project["optional-dependencies"].values(),
    ]
    if directory != "src":
        groups += config["dependency-groups"].values()
    declared = {normalise_distribution_name(entry) for group in groups for entry in group}
    distributions = packages_distributions()
    imported = set(list_imported_modules(ROOT / directory)) & distributions.keys()
    assert imported
    undeclared = {
        module
        for module in imported
        if declared.isdisjoint(map(normalise_distribution_name, distributions[module]))
    }
    assert undeclared == set()


def test_wheel_contains_exactly_the_files_of_the_package(wheel):
    assert list_relative_paths(wheel / "bigrade") == list_relative_paths(PACKAGE)
    assert [path.name for path in wheel.iterdir() if path.suffix != ".dist-info"] == ["bigrade"]


def test_sdist_contains_no_solution_of_the_bundled_course(sdist):
    assert {path.name for path in sdist.iterdir() if path.is_dir()} == {"src"}
    text = "".join(
        (sdist / name).read_text(errors="replace") for name in list_relative_paths(sdist)
    )
    lines = set(list_solution_lines())
    assert lines
    assert [line for line in lines if line in text] == []


def test_outside_the_checkout_a_wheel_runs_the_demo_on_the_starter(tmp_path, tmp_path_factory):
    installed = build_and_unpack_wheel(ROOT, tmp_path_factory)
    program = "import bigrade.cli as cli; print(cli.__file__); cli.main()"
    process = subprocess.run(
        [sys.executable, "-c", program, "demo", "--students", "4", "--into", "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(installed)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.startswith(str(installed))
    assert "this is the starter course" in process.stdout
    assert f"The results are in {tmp_path / 'demo'}" in process.stdout
    assert len(list(tmp_path.glob("demo/feedback/*/ps0-variance/variance.html"))) == 4
