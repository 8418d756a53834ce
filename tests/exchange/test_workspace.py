import os

import pytest

from bigrade.exchange import workspace
from bigrade.models.errors import BigradeError
from bigrade.notebook.submission import MB
from tests.courses import ASSIGNMENT

FILES = {"a.ipynb": b"blank", "data/x.txt": b"x"}


def test_fresh_copy_never_overwrites_an_edited_directory(tmp_path):
    directory = tmp_path / "ps"
    workspace.write_missing_files(directory, {"a.ipynb": b"my work"})
    first = workspace.create_fresh_copy(directory, FILES)
    assert workspace.create_fresh_copy(directory, FILES) == first
    (first / "a.ipynb").write_bytes(b"more work")
    second = workspace.create_fresh_copy(directory, FILES)
    contents = [(path / "a.ipynb").read_bytes() for path in (directory, first, second)]
    assert contents == [b"my work", b"more work", b"blank"]


@pytest.fixture
def directory(service, tmp_path):
    workspace.write_missing_files(tmp_path / ASSIGNMENT, service.build_files())
    return tmp_path / ASSIGNMENT


def submit_directory(service, directory):
    return workspace.submit_directory(
        service.create_client("ada"), ASSIGNMENT, directory, service.course.settings.limits
    )


def test_links_and_large_files_are_skipped_and_listed_on_the_receipt(service, directory):
    (directory / "link").symlink_to(service.course.get_solution_directory(ASSIGNMENT))
    (directory / "big.bin").write_bytes(bytes(2 * MB))
    os.utime(directory / "sums.ipynb", (0, 86_400))
    big, link, saved = submit_directory(service, directory).remarks
    assert big.startswith("Left out: big.bin") and link == "Left out: link: it is a link."
    assert "1970-01-02" in saved
    assert list(service.create_client("ada").fetch_attempt(ASSIGNMENT, "ada", 1)) == ["sums.ipynb"]


def test_oversized_notebook_aborts_the_submission(service, directory):
    (directory / "sums.ipynb").write_bytes(bytes(2 * MB))
    with pytest.raises(BigradeError, match="Clear its outputs"):
        submit_directory(service, directory)


def test_file_with_invalid_name_is_skipped(service, directory):
    (directory / "Icon\r").write_bytes(b"")
    assert "Left out: 'Icon\\r'" in submit_directory(service, directory).remarks[0]


def test_receipt_warns_of_a_newer_edited_fresh_copy(service, directory):
    copy = workspace.create_fresh_copy(
        directory, service.create_client("ada").fetch_assignment(ASSIGNMENT)
    )
    os.utime(directory / "sums.ipynb", (0, 0))
    assert not any("fresh" in remark for remark in submit_directory(service, directory).remarks)
    (copy / "sums.ipynb").write_bytes(service.build_files(half="half = 0.5")["sums.ipynb"])
    assert "Left out: ps-fresh" in submit_directory(service, directory).remarks[0]
