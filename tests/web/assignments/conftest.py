import json
import re

import pytest

from tests.courses import ASSIGNMENT
from tests.services.jobs.job_runner import run_jobs_inline
from tests.web.exchange.test_pages import extract_text


class InstructorDriver:
    """Uses the Assignments page, and edits the course's files."""

    def __init__(self, service):
        self.service, self.root = service, service.course.root
        self.job_path = None

    def load_text(self, path="assignments", login="prof"):
        return extract_text(self.service.get(login, path))

    def get_primary_label(self):
        html = self.service.get("prof", "assignments").text
        return "|".join(re.findall(r'class="(?:button )?primary"[^>]*>([^<]*)', html))

    def post_job(self, path, **form):
        """Post `form`, and return the text of the page of the job that it starts."""
        response = self.service.post("prof", path, data=form)
        assert response.status_code == 303, extract_text(response)
        self.job_path = "jobs/" + response.headers["Location"].rpartition("/jobs/")[2]
        return self.load_text(self.job_path)

    def run_step(self, step):
        return self.post_job("assignments", assignment=ASSIGNMENT, step=step)

    def confirm_job(self):
        return self.post_job(self.job_path, action="confirm")

    def replace_text(self, name, old, new):
        path = self.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def set_points(self, grade_id, points):
        path = self.root / "solutions/ps/sums.ipynb"
        notebook = json.loads(path.read_text())
        (cell,) = (cell for cell in notebook["cells"] if cell.get("id") == f"id-{grade_id}")
        cell["metadata"]["nbgrader"]["points"] = points
        path.write_text(json.dumps(notebook))


@pytest.fixture
def instructor(service, monkeypatch):
    run_jobs_inline(monkeypatch)
    return InstructorDriver(service)
