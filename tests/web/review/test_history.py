import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import tables
from bigrade.web.review.base import PAGE_SIZE
from tests.courses import ASSIGNMENT
from tests.web.review.sample_class import OFF_BY_ONE_STUDENTS

pytestmark = pytest.mark.slow

HISTORY_PATH = f"review/{ASSIGNMENT}/history"


def undo_row(ta, row):
    actions = ta.get(HISTORY_PATH).soup.select("tbody [name=action]")
    return ta.submit_form("undo", action=actions[row]["value"])


def test_action_shows_time_actor_transition_and_reason(tam, tia, get_path):
    for ta, form in ((tam, {"score": 1}), (tia, {"score": 2, "reason": "the test is too strict"})):
        ta.get(get_path("total", "s105", "groups"))
        ta.submit_form("save", **form)
    time_text, *other_cells = tam.get(HISTORY_PATH).select_texts("tbody tr:first-child > *")
    assert "UTC" in time_text
    assert other_cells[:4] == ["tia", "total 3 students", "1 → 2", "the test is too strict"]


def test_undo_requires_reverse_order_and_is_reversible(tam, tia, get_path, get_scores):
    for ta, score in ((tam, 1), (tia, 2)):
        ta.get(get_path("total", "s105", "groups"))
        ta.submit_form("save", score=score)
    assert "Undo the later change first" in undo_row(tam, 1)["[role=alert]"]
    assert "Undone: 3 marks (reviewed as a group of 3)." in undo_row(tam, 0)["[role=status]"]
    assert get_scores("total", *OFF_BY_ONE_STUDENTS) == [1, 1, 1]
    undo_row(tam, 0)
    assert get_scores("total", *OFF_BY_ONE_STUDENTS) == [2, 2, 2]


def test_undo_of_group_decision_is_logged_and_reversible(tam, tia, get_path):
    group = get_path("total", "s105", "groups")
    for do in ("split", "save"):
        tam.get(group)
        tam.submit_form(do, reason="Fair.")
    undo_row(tia, 0)
    assert "Accepted by" not in tam.get(group).text
    assert "Nothing was undone" in undo_row(tia, 1)["[role=alert]"]
    undo_row(tia, 2)
    assert "3 answers" in tam.get(group)[".heading"]
    page = tam.get(HISTORY_PATH)
    assert page.select_texts("tbody td:nth-child(2)") == ["tia", "tia", "tam", "tam"]
    assert page.select_texts("tbody td:nth-child(4)") == [
        "split off → in its group",
        "accepted → open",
        "open → accepted",
        "in its group → split off",
    ]
    assert "Fair." in page["tbody tr:nth-child(3)"]
    undo_row(tam, 0)
    assert "Split off by tam" in tam.get(group).text


def test_undo_shortcut_pops_only_own_actions(tam, tia, get_path, aliases, get_scores):
    for ta, student in ((tam, "s101"), (tam, "s102"), (tia, "s103")):
        ta.get(get_path("why", student))
        ta.submit_form("save", score=1)
    assert [tam.submit_form("undo").alias for _ in range(2)] == [aliases["s102"], aliases["s101"]]
    assert get_scores("why", "s101", "s102", "s103") == [None, None, 1]
    assert "no recent change" in tam.submit_form("undo")["[role=alert]"]


def test_filters_by_question_or_student(tam, gradebook, aliases):
    for question, student in (("why", "s101"), ("why", "s102"), ("half", "s102")):
        gb.set_manual_grades(
            gradebook, ASSIGNMENT, question, {student: gb.ManualGrade(0.5)}, actor="tia"
        )
    queries = "", "question=why", f"of={aliases['s101']}", f"of={aliases['s103']}"
    assert [
        len(tam.get(f"{HISTORY_PATH}?{query}").select_texts("tbody tr")) for query in queries
    ] == [3, 2, 1, 0]


def test_reflects_truncated_audit_log(tam, gradebook):
    gb.set_manual_grades(gradebook, ASSIGNMENT, "why", {"s101": gb.ManualGrade(1)}, actor="tia")
    gb.set_manual_grades(
        gradebook, ASSIGNMENT, "why", {"s101": gb.ManualGrade()}, actor="tia", replace_unseen=True
    )
    assert len(tam.get(HISTORY_PATH).select_texts("tbody tr")) == 2
    with gradebook.write_transaction() as connection:
        connection.execute(tables.audit_entry.delete())
    assert tam.get(HISTORY_PATH).select_texts("tbody tr") == []


def test_paginates_newest_first(tam, gradebook):
    with gradebook.write_transaction():
        for index in range(PAGE_SIZE + 2):
            grades = {"s101": gb.ManualGrade(1, f"Comment {index}.")}
            gb.set_manual_grades(
                gradebook, ASSIGNMENT, "why", grades, actor=f"ta{index}", replace_unseen=True
            )
    actor_cells = "tbody td:nth-child(2)"
    expected = [f"ta{index}" for index in reversed(range(PAGE_SIZE + 2))]
    assert tam.get(HISTORY_PATH).select_texts(actor_cells) == expected[:PAGE_SIZE]
    assert tam.follow_link("Next").select_texts(actor_cells) == expected[PAGE_SIZE:]


def test_rubric_edit_is_listed_once_and_only_for_affected_students(tam, get_path, aliases):
    tam.get(get_path("why", "s101"))
    tam.submit_form("add_item", text="Linear", points=1)
    tam.submit_form("save", item=[1])
    tam.submit_form("edit_item", item_id=1, expected_item="Linear (+1)", text="Linear", points=0.5)
    reasons = [
        "rubric item changed from “Linear (+1)” to “Linear (+0.5)”",
        "marked with the rubric",
        "rubric item “Linear (+1)” added",
    ]
    for query, expected in {
        "question=why": reasons,
        "question=half": [],
        f"of={aliases['s101']}": reasons[:2],
        f"of={aliases['s102']}": [],
    }.items():
        assert tam.get(f"{HISTORY_PATH}?{query}").select_texts("tbody td:nth-child(5)") == expected


def test_undo_of_an_item_that_later_marks_use_is_refused(tam, get_path, get_scores):
    tam.get(get_path("why", "s101"))
    tam.submit_form("add_item", text="Linear", points=1)
    tam.submit_form("save", item=[1])
    assert "would change 1 mark saved later" in undo_row(tam, 1)["[role=alert]"]
    assert get_scores("why", "s101") == [1]
