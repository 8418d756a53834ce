import shutil

from bigrade.gradebook.score_changes import load_score_log
from bigrade.services.runtime import CourseRuntime
from bigrade.services.settings_changes import record_settings_changes
from tests.courses import ASSIGNMENT
from tests.gradebook.factories import DAY, DUE, open_nbgrader_gradebook
from tests.services.term.driver import TermDriver


def test_service_logs_scores_moved_by_an_edit_of_the_settings(toy_course, tmp_path):
    term = TermDriver(shutil.copytree(toy_course.root, tmp_path / "course"))
    term.append_settings(due={ASSIGNMENT: DUE.isoformat()})
    term.submit_attempt("ada", DUE + DAY)
    runtime = CourseRuntime(term.course)
    record_settings_changes(lambda: runtime.gradebook)
    term.append_settings(late={"percent_per_day": 50})
    record_settings_changes(lambda: runtime.gradebook)
    with open_nbgrader_gradebook(runtime.gradebook) as stock:
        assert stock.find_submission(ASSIGNMENT, "ada").late_submission_penalty == 4
    term.append_settings(due={ASSIGNMENT: (DUE + DAY).isoformat()})
    restarted = CourseRuntime(term.course)
    record_settings_changes(lambda: restarted.gradebook)
    assert [(entry.cause, entry.change.score) for entry in load_score_log(restarted.gradebook)] == [
        ("edited course_config.py", (4, 8)),
        ("edited course_config.py", (8, 4)),
    ]
