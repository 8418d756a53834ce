import zipfile

import pytest

from bigrade import gradebook as gb
from bigrade.services.review.context import ReviewState
from tests.gradebook.format1.term_fixture import TERM_ARCHIVE, restore_course


@pytest.fixture(scope="session")
def extracted_root(tmp_path_factory):
    """The archive's files as format 1 wrote them: never opened by bigrade, so never migrated."""
    root = tmp_path_factory.mktemp("format1")
    with zipfile.ZipFile(TERM_ARCHIVE) as archive:
        archive.extractall(root)
    return root


@pytest.fixture
def course(tmp_path, database):
    return restore_course(tmp_path / "course", database)


@pytest.fixture
def gradebook(course):
    with gb.Gradebook(course) as gradebook:
        yield gradebook


@pytest.fixture
def attempts(gradebook):
    """The stored attempts, by id."""
    return {attempt.id: attempt for attempt in gb.load_attempts(gradebook)}


@pytest.fixture
def context(gradebook):
    with ReviewState().open_context(gradebook, "ps1", "ta1", write=True) as review_context:
        yield review_context
