"""A group's mark is offered to other answers with its behaviour, and holds their totals."""

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook.rubrics import RubricItem
from bigrade.models.errors import ConflictError
from bigrade.services.review import group_grading, groups, queue, rubric
from bigrade.services.review.context import StaleStateError
from tests.gradebook.factories import (
    build_course,
    build_template,
    save_in_formgrader,
)
from tests.services.review.classroom import Classroom


@pytest.fixture
def classroom(tmp_path):
    with gb.Gradebook(build_course(tmp_path)) as gradebook:
        classroom = Classroom(gradebook)
        classroom.submit("ada", "bob")
        yield classroom


def test_later_answer_is_held_until_the_offer_is_applied(classroom):
    classroom.mark_group("ada", None)
    classroom.mark_group("ada", 1)
    classroom.submit("cy", source="spelt otherwise", output=5.00001)
    classroom.submit("di", output=9)
    assert classroom.get_totals() == {"ada": 1, "bob": 1, "cy": "held", "di": 0}
    group = classroom.get_group("cy")
    assert (group.is_unreviewed, group.acceptance, group.offered_score) == (True, None, 1)
    assert queue.list_workloads(classroom.gradebook)[0].unscored_count == 1
    classroom.mark_group("cy", group.offer.manual_grade)
    assert classroom.get_totals() == {"ada": 1, "bob": 1, "cy": 1, "di": 0}


def test_resubmission_and_regrade_into_the_group_get_the_offer(classroom):
    classroom.submit("cy", "di", source="right", credit=1)
    classroom.mark_group("ada", 1)
    classroom.submit("ada", "cy", source="wrong again")
    classroom.regrade("di")
    assert classroom.get_totals() == {"ada": "held", "bob": 1, "cy": "held", "di": "held"}


def test_decline_covers_only_the_answers_that_were_shown(classroom):
    classroom.mark_group("ada", 1)
    classroom.submit("cy")
    version = classroom.get_version("cy")
    classroom.submit("di")
    decline_id = classroom.mark_group("cy", None, version)
    assert classroom.get_totals() == {"ada": 1, "bob": 1, "cy": 0, "di": "held"}
    classroom.mark_group("di", 1)
    assert classroom.get_totals()["cy"] == 0
    classroom.undo(decline_id)
    assert classroom.get_totals()["cy"] == "held"


def test_comment_is_offered_without_holding_the_total(classroom):
    classroom.mark_group("ada", gb.ManualGrade(comment="Start at 0."))
    classroom.submit("cy")
    assert classroom.get_group("cy").offer.manual_grade.comment == "Start at 0."
    assert classroom.get_totals()["cy"] == 0


def test_undo_withdraws_the_offer_and_redo_restores_it(classroom):
    action_id = classroom.mark_group("ada", 1)
    classroom.submit("cy")
    undo_id = gb.undo_action(classroom.gradebook, action_id, actor="tam")
    assert classroom.get_totals() == {"ada": 0, "bob": 0, "cy": 0}
    classroom.undo(undo_id)
    assert classroom.get_totals() == {"ada": 1, "bob": 1, "cy": "held"}


def test_undo_waits_for_the_undo_of_an_applied_offer(classroom):
    action_id = classroom.mark_group("ada", 1)
    classroom.submit("cy")
    applied_id = classroom.mark_group("cy", 1)
    with pytest.raises(ConflictError, match="applied to later answers"):
        classroom.undo(action_id)
    classroom.undo(applied_id)
    classroom.undo(action_id)
    assert classroom.get_totals() == {"ada": 0, "bob": 0, "cy": 0}


def test_another_mark_for_later_answers_is_offered_to_the_earlier_ones(classroom):
    classroom.mark_group("ada", 1)
    classroom.submit("cy")
    classroom.mark_group("cy", 1.5)
    assert classroom.get_totals() == {"ada": "held", "bob": "held", "cy": 1.5}
    classroom.mark_group("ada", classroom.get_group("ada").offer.manual_grade)
    assert classroom.get_totals() == {"ada": 1.5, "bob": 1.5, "cy": 1.5}


def test_individual_marks_neither_get_nor_make_an_offer(classroom):
    classroom.submit("cy")
    save_in_formgrader(classroom.gradebook, "cy", "test_mean", score=2)
    classroom.mark_group("cy", 1.5)
    assert classroom.get_totals() == {"ada": 0, "bob": 0, "cy": 1.5}
    classroom.mark_group("ada", 1)
    classroom.submit("di")
    save_in_formgrader(classroom.gradebook, "di", "test_mean", score=0.5)
    assert classroom.get_totals() == {"ada": 1, "bob": 1, "cy": 1.5, "di": 0.5}


def test_split_answer_gets_no_offer(classroom):
    group = classroom.get_group("ada")
    classroom.run(lambda context, _: group_grading.split_answer(context, group, "ada"))
    classroom.mark_group("bob", 1)
    assert classroom.get_totals() == {"ada": 0, "bob": 1}


def test_offer_follows_rubric_edits_and_reweights(classroom):
    item = RubricItem("Close", 1)
    classroom.run(rubric.add_item, item)
    classroom.mark_group("ada", classroom.run(rubric.apply_rubric, rubric.GradeInput({1})))
    classroom.submit("eve", output=9)
    classroom.mark_group("eve", 0.5)
    classroom.submit("cy")
    classroom.submit("fay", output=9)
    classroom.run(rubric.change_item, 1, str(item), RubricItem("Nearly", 1.5))
    gb.register_assignment(classroom.gradebook, build_template(points={"mean": 8}))
    offered_grade = classroom.get_group("cy").offer.manual_grade
    assert (offered_grade.score, offered_grade.comment) == (6, "- Nearly (+6)")
    assert offered_grade == classroom.get_group("ada").manual_grade
    assert classroom.get_group("fay").offered_score == classroom.get_totals()["eve"] == 2


@pytest.mark.parametrize(("credit", "expected_total"), [(0, "held"), (0.25, "held"), (1, 2)])
def test_offer_follows_its_members_through_a_change_of_the_tests(classroom, credit, expected_total):
    classroom.mark_group("ada", 1)
    classroom.regrade("ada", "bob", credit=credit, output=7)
    classroom.submit("cy", credit=credit, output=7)
    assert classroom.get_totals()["cy"] == expected_total


def test_mark_skips_answers_that_arrived_after_the_page(classroom):
    version = classroom.get_version("ada")
    classroom.submit("cy")
    classroom.mark_group("ada", 1, version)
    assert classroom.get_totals() == {"ada": 1, "bob": 1, "cy": "held"}


def test_acceptance_covers_only_the_automatic_score_that_was_shown(classroom):
    version = classroom.get_version("ada")
    classroom.mark_group("ada", None)
    classroom.regrade("ada", "bob", credit=0.5)
    assert classroom.get_group("ada").is_unreviewed
    with pytest.raises(StaleStateError):
        classroom.mark_group("ada", None, version)


def test_accepting_all_skips_new_groups_and_offers(classroom):
    classroom.submit("cy", output=9)
    version = group_grading.compute_list_version(classroom.run(groups.list_groups))
    classroom.mark_group("cy", 1)
    classroom.submit("di", output=9)
    classroom.submit("eve", output=20)
    assert classroom.run(group_grading.accept_groups, expected_version=version)[1] == 1
    open_groups = [group for group in classroom.run(groups.list_groups) if group.is_unreviewed]
    assert [group.students for group in open_groups] == [["di"], ["eve"]]
