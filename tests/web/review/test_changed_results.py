"""Review shows outdated marks, stale results, removed assignments and the totals that moved."""

import json

import pytest
from msgspec import structs

from bigrade import gradebook as gb
from bigrade.gradebook import tables
from bigrade.gradebook.score_changes import load_score_log
from tests.courses import ASSIGNMENT
from tests.web.review.sample_class import OFF_BY_ONE_STUDENTS

QUEUE_PATH = f"review/{ASSIGNMENT}"


def regrade_as_correct(gradebook, students):
    for attempt in gb.load_attempts(gradebook, ASSIGNMENT, students):
        result = gb.find_current_result(gradebook, attempt)
        answers = tuple(
            structs.replace(each, verdict=structs.replace(each.verdict, status="passed", credit=1))
            if each.question == "total"
            else each
            for each in result.answers
        )
        gb.store_results(gradebook, [(attempt, structs.replace(result, answers=answers))])


def update_assignment(gradebook, **columns):
    with gradebook.write_transaction() as connection:
        connection.execute(tables.assignment.update().values(**columns))


@pytest.mark.parametrize("resource", ["groups", "answers"])
@pytest.mark.parametrize(("button", "expected_score"), [("Keep my", 1), ("Use the grader's 2", 2)])
def test_outdated_mark_is_queued_until_confirmed(
    tam, get_path, get_scores, gradebook, resource, button, expected_score
):
    gb.set_manual_grades(gradebook, ASSIGNMENT, "total", {"s105": gb.ManualGrade(1)}, actor="tam")
    regrade_as_correct(gradebook, ["s105"])
    assert "1 Marks to confirm" in tam.get(QUEUE_PATH).select_texts(".tile")
    notice = tam.get(get_path("total", "s105", resource))["#mark-flag"]
    assert "gave 0 when it was saved, and gives 2 now" in notice
    tam.click_button(button)
    assert get_scores("total", "s105") == [expected_score]
    assert "Marks to confirm" not in tam.get(QUEUE_PATH).text


def test_stale_results_are_announced(tam, get_path, gradebook):
    paths = QUEUE_PATH, get_path("why", "s101")
    assert [tam.get(path)["#stale-results"] for path in paths] == ["", ""]
    update_assignment(gradebook, spec_digest="other tests")
    assert all("Older tests graded" in tam.get(path)["#stale-results"] for path in paths)


def test_removed_assignment_is_not_in_review(tam, gradebook):
    assert tam.get("review")["tbody th"] == ASSIGNMENT
    update_assignment(gradebook, is_removed=True)
    assert tam.get("review")["tbody th"] == ""
    assert "is removed" in tam.get(QUEUE_PATH)["[role=alert]"]


def test_group_mark_and_its_undo_list_totals_under_aliases(tam, get_path, aliases, gradebook):
    expected_labels = sorted(aliases[student] for student in OFF_BY_ONE_STUDENTS)
    tam.get(get_path("total", "s105", "groups"))
    pages = [tam.submit_form("save", score=1), tam.submit_form("undo")]
    action_id = load_score_log(gradebook)[0].action_id
    for page in [*pages, tam.get(f"{QUEUE_PATH}/changes?action={action_id}")]:
        assert page.select_texts("table.stacks tbody th") == expected_labels
        assert not any(student in page["main"] for student in OFF_BY_ONE_STUDENTS)


def test_json_save_reports_the_total_in_its_notice(tam, get_path, aliases, gradebook):
    old_total = gb.find_assignment_grade(gradebook, ASSIGNMENT, "s101").score
    tam.get(get_path("why", "s101"))
    tam.session.headers["Accept"] = "application/json, text/html"
    notice = json.loads(tam.submit_form("save", score=1).text)["notice"]
    assert notice.endswith(f"Total of {aliases['s101']}: {old_total:g} → {old_total + 1:g}.")


def test_json_save_that_moves_another_assignment_lists_it(tam, get_path, aliases, monkeypatch):
    def add_other_assignment(*arguments):
        return [*gb.load_score_changes(*arguments), gb.ScoreChange("ps2", "s101", (8, 7))]

    monkeypatch.setattr("bigrade.web.handlers.load_score_changes", add_other_assignment)
    tam.get(get_path("why", "s101"))
    tam.session.headers["Accept"] = "application/json, text/html"
    rows = tam.submit_form("save", score=1).select_texts("#score-changes[open] tbody tr")
    assert (len(rows), rows[0]) == (2, f"{aliases['s101']} ps2 8 7")
