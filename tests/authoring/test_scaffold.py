import pytest

from bigrade.authoring.scaffold import write_starter_course
from bigrade.course import Course
from bigrade.models.errors import BigradeError


def test_starter_course_is_written_into_an_empty_repository(tmp_path):
    (tmp_path / ".git").mkdir()
    write_starter_course(tmp_path)
    assert Course.load(tmp_path).assignments == ["ps0-variance"]
    assert "/gradebook.db" in (tmp_path / ".gitignore").read_text()


@pytest.mark.parametrize(
    ("existing", "target", "cause"),
    [
        ("course_config.py", ".", "a course already"),
        ("nbgrader_config.py", ".", "not empty: it has nbgrader_config.py"),
        (".gitignore", ".", "not empty: it has .gitignore"),
        ("notes", "notes", "is a file"),
    ],
)
def test_non_empty_directory_is_rejected_unchanged(tmp_path, existing, target, cause):
    (tmp_path / existing).write_text("mine")
    with pytest.raises(BigradeError, match=cause):
        write_starter_course(tmp_path / target)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "mine"}
