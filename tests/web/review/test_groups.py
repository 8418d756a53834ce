import pytest
from nbgrader.api import Gradebook

from bigrade import gradebook as gb
from bigrade.services.grading.batch import grade_assignment
from tests.courses import ASSIGNMENT, StudentWork
from tests.grading.shared_backend import BACKEND
from tests.stock.guide import write_submission_directory
from tests.web.review.sample_class import OFF_BY_ONE_STUDENTS, TOTAL_SOURCES

pytestmark = pytest.mark.slow

TOTAL_PATH = f"review/{ASSIGNMENT}/questions/total"


def list_group_sizes(page):
    titles = [title.partition(" ·")[0] for title in page.select_texts("tbody th > a")]
    return sorted(zip(titles, map(int, page.select_texts("tbody td.number")), strict=True))


def test_groups_answers_by_behaviour_regardless_of_source(tam):
    assert list_group_sizes(tam.get(TOTAL_PATH)) == [
        ("Blank", 1),
        ("Correct", 2),
        ("Drops signs", 2),
        ("For a person to score", 1),
        ("Raises IndexError", 1),
        ("Raises ValueError", 1),
        ("Runs out of time", 1),
        ("Wrong outputs", 1),
        ("Wrong outputs", 3),
    ]


def test_groups_without_hint_show_distinct_failure_details(tam):
    details = tam.get(TOTAL_PATH).select_texts("tbody code")
    assert len(set(details)) == len(details) == 5


def test_group_page_shows_size_score_hint_counterexample_and_solution(tam, get_path):
    page = tam.get(get_path("total", "s103", "groups"))
    assert page.select_texts(".heading .badge") == ["2 answers", "1 / 2"]
    assert "Keep the signs." in page["[aria-labelledby=grader-verdict]"]
    assert "map ( abs , xs)" in page["[aria-labelledby=student-answer]"]
    assert "result += x" in page["[aria-labelledby=solution]"]
    assert "SOLUTION" not in page.text
    assert (
        "total([1, 2])"
        in tam.get(get_path("total", "s105", "groups"))["[aria-label=Counterexample]"]
    )


def test_group_grade_applies_to_all_members_and_nbgrader_rows(tam, get_path, get_scores, course):
    tam.get(get_path("total", "s105", "groups"))
    assert "Marked 3 answers" in tam.submit_form("save", score="1,5", comment="Start at 0.").text
    assert get_scores("total", *OFF_BY_ONE_STUDENTS, "s108") == [1.5, 1.5, 1.5, 0]
    with Gradebook(course.database_url, course.id) as nbgrader_gradebook:
        assert nbgrader_gradebook.find_grade("test_total", "sums", ASSIGNMENT, "s107").score == 1.5
        assert (
            nbgrader_gradebook.find_comment("total", "sums", ASSIGNMENT, "s107").comment
            == "Start at 0."
        )


def test_accepting_every_group_completes_question_without_changing_scores(tam, gradebook):
    before = gb.load_assignment_grades(gradebook, ASSIGNMENT)
    page, sizes = tam.get(f"{TOTAL_PATH}/groups"), []
    while "/groups/" in page.url:
        sizes.append(page.select_texts(".heading .badge")[0])
        page = tam.submit_form("save")
    assert sizes == ["3 answers", "2 answers", *["1 answer"] * 4]
    assert tam.get(TOTAL_PATH).text.count("Accepted by tam") == 6
    assert gb.load_assignment_grades(gradebook, ASSIGNMENT) == before


def test_bulk_acceptance_is_reversed_by_reopen_or_undo(tam, tia, get_path):
    tam.get(TOTAL_PATH)
    assert "1 still open" in tam.submit_form("accept").text
    tia.get(get_path("total", "s105", "groups"))
    assert "2 groups open" in tia.submit_form("reopen").text
    assert "7 still open" in tam.submit_form("undo").text


def test_group_grade_excludes_split_member(tam, get_path, get_scores):
    tam.get(get_path("total", "s106", "groups"))
    assert "2 answers" in tam.submit_form("split")[".heading"]
    tam.submit_form("save", score=2)
    assert get_scores("total", *OFF_BY_ONE_STUDENTS) == [2, 0, 2]
    assert "Split off by tam" in tam.get(get_path("total", "s106", "groups")).text


def test_conflict_can_be_saved_for_unmarked_members_only(tam, tia, get_path, get_scores):
    tam.get(get_path("total", "s105", "groups"))
    tia.get(get_path("total", "s106"))
    tia.submit_form("save", score=0.5)
    assert tam.submit_form("save", score=2).status == 409
    assert get_scores("total", *OFF_BY_ONE_STUDENTS) == [0, 0.5, 0]
    tam.click_button("Save for the 2 without a mark")
    assert get_scores("total", *OFF_BY_ONE_STUDENTS) == [2, 0.5, 2]


@pytest.mark.parametrize("opened_student", ["s105", "s106"])
def test_overwrite_marks_the_group_as_it_was_shown(
    tam, tia, get_path, get_scores, aliases, opened_student
):
    tam.get(get_path("total", opened_student, "groups"))
    for score in (0.5, 1):
        tia.get(get_path("total", "s106"))
        tia.submit_form("save", score=score)
        page = tam.submit_form("save", score=2, comment="Mine.")
        assert (page.status, page["#comment"]) == (409, "Mine.")
        assert f"{aliases['s106']}: now {score} , from tia" in page["[role=alert]"]
    assert "Marked 3 answers" in tam.click_button("Save mine over it").text
    assert get_scores("total", *OFF_BY_ONE_STUDENTS) == [2, 2, 2]


def test_overwrite_skips_changed_and_new_answers_which_get_the_offer(
    tam, get_path, get_scores, course
):
    tam.get(get_path("total", "s105", "groups"))
    for student in ("s105", "s108"):
        work = StudentWork(course).set_answers(total="def total(xs):\n    return 1 + sum(xs)")
        write_submission_directory(work, student, "2027-01-01 12:00:00 UTC")
    grade_assignment(course, ASSIGNMENT, jobs=1, backend=BACKEND)
    assert "go to 2 answers" in tam.submit_form("save", score=1, comment="Close.")["[role=alert]"]
    page = tam.click_button("Save mine over it")
    assert get_scores("total", *OFF_BY_ONE_STUDENTS, "s108") == [0, 1, 1, 0]
    assert "tam gave that group 1 Close." in page["#offer"]
    assert "has 2 attempts" in page["#other-attempts"]
    assert "s10" not in page["main"] and "/students/" not in page.text
    assert "2 Marks to confirm" in tam.get(f"review/{ASSIGNMENT}").select_texts(".tile")
    tam.follow_link("Marks to confirm")
    tam.click_button("Keep the grader's 0")
    assert "declined by tam" in tam.get(get_path("total", "s108", "groups"))[".heading"]
    tam.click_button("Reopen")
    tam.click_button("Apply 1")
    assert get_scores("total", *OFF_BY_ONE_STUDENTS, "s108") == [1, 1, 1, 1]


def test_split_of_marked_member_offers_to_clear_its_mark(tam, get_path, get_scores, aliases):
    tam.get(get_path("total", "s106", "groups"))
    tam.submit_form("save", score=1.5)
    tam.get(get_path("total", "s106", "groups"))
    page = tam.click_button("Split off")
    assert f"{aliases['s106']} is split off, and keeps its mark: 1.5" in page["#split-mark"]
    assert get_scores("total", "s106") == [1.5]
    assert tam.click_button("Clear its mark").select_texts("#split-mark, #offer") == []
    assert get_scores("total", *OFF_BY_ONE_STUDENTS) == [1.5, 0, 1.5]


def test_two_tas_lease_different_groups(tam, tia):
    assert tam.get(f"{TOTAL_PATH}/groups")["h1"] == "total : Wrong outputs"
    assert tia.get(f"{TOTAL_PATH}/groups")["h1"] == "total : Drops signs"
    assert "Open , with tam" in tia.get(TOTAL_PATH)["tbody tr"]


def test_regrade_keeps_decisions_on_unchanged_answers(tam, get_path, get_scores, course):
    tam.get(get_path("total", "s105", "groups"))
    tam.submit_form("save", score=1.5)
    tam.get(TOTAL_PATH)
    tam.submit_form("accept")
    write_submission_directory(
        StudentWork(course).set_answers(total=TOTAL_SOURCES["s105"] + " + 7"),
        "s105",
        "2027-01-01 12:00:00 UTC",
    )
    grade_assignment(course, ASSIGNMENT, force=True, jobs=1, backend=BACKEND)
    assert get_scores("total", *OFF_BY_ONE_STUDENTS) == [0, 1.5, 1.5]
    assert "2 still open" in tam.get(TOTAL_PATH).text  # the new answer, and the unreadable one


@pytest.mark.parametrize(
    ("score", "expected_error"),
    [("3", "from 0 to 2"), ("-1", "from 0 to 2"), ("nan", "must be a number")],
)
def test_rejects_invalid_score_and_preserves_input(
    tam, get_path, get_scores, score, expected_error
):
    tam.get(get_path("total", "s105", "groups"))
    page = tam.submit_form("save", score=score, comment="A long <comment>")
    assert (page.status, page["#comment"]) == (400, "A long <comment>")
    assert expected_error in page["[role=alert]"]
    assert get_scores("total", "s105") == [0]
