import pytest

from bigrade import gradebook as gb
from tests.courses import ASSIGNMENT
from tests.gradebook.factories import DUE, HOUR, open_nbgrader_gradebook


def test_late_policy_update_keeps_other_fields_and_updates_nbgrader(term):
    term.append_settings(
        due={ASSIGNMENT: "2027-03-01 12:00"}, late={"cutoff_days": 3, "grace_minutes": 5}
    )
    term.submit_attempt("ada", DUE + HOUR)
    output = term.run_command("late", "--percent-per-day", "12.5%", "--cutoff-days", "none")
    assert f"This changes 1 score: ada on {ASSIGNMENT} 8 -> 7." in output
    assert "costs 12.5%, after 5 minutes of grace.\nCut-off: none." in term.run_command("late")
    with gb.Gradebook(term.course) as gradebook, open_nbgrader_gradebook(gradebook) as stock:
        assert stock.find_submission(ASSIGNMENT, "ada").late_submission_penalty == 1


@pytest.mark.parametrize(
    ("config", "options", "expected_message"),
    [
        ("", ["--percent-per-day", "150"], "must be a number from 0 to 100, not '150'"),
        ("", ["--attempt", "first"], "attempt must be one of better, last,"),
        ("late = {}\nlate.update(slip_days=2)", ["--slip-days", "1"], "edit it there"),
        ("late = {}; tas = ['al']", ["--slip-days", "1"], "edit it there"),
    ],
)
def test_rejected_late_policy_leaves_config_unchanged(term, config, options, expected_message):
    path = term.root / "course_config.py"
    path.write_text(before := path.read_text() + config)
    assert expected_message in term.run_failing_command("late", *options)
    assert path.read_text() == before
