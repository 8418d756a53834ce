import pytest

from tests.authoring.build.authoring import Author


@pytest.fixture
def author(tmp_path, capfd):
    return Author(tmp_path / "course", capfd, "bigrade")


@pytest.fixture(params=["bigrade", "nbgrader"])
def any_author(request, tmp_path, capfd):
    """Builds through `bigrade build`, then through `nbgrader generate_assignment`."""
    return Author(tmp_path / "course", capfd, request.param)
