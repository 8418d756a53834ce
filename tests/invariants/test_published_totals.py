"""Published totals, where a publication meets choices of attempts and offers of group marks."""

import pytest

from bigrade.gradebook.attempt_choices import choose_attempt
from bigrade.models.result import BehaviourFingerprint
from bigrade.services.exchange.releases import publish_grades
from bigrade.services.grading.regrade import preview_regrade
from tests.invariants import table_course
from tests.invariants.model import HiddenTest, Work
from tests.invariants.story import BACKEND
from tests.invariants.test_gradebook_invariants import TermStory

FULL, ZERO, HALF = map(Work, ("x = 1", "x = 2", "x = 3"))  # 4, 0 and 2 points


@pytest.fixture
def story():
    """On the assignment "a", ann has 0 and bob has 2. The last attempt counts, at no penalty."""
    story = TermStory()
    story.start_term(("last", 99), [ZERO, HALF, FULL, FULL], is_published=False)
    yield story
    story.teardown()


def submit(story, student, work):
    story.submit(0, student, work, hours=1, is_graded=True)


def test_choice_of_an_unpublished_attempt_waits_for_the_next_publication(story):
    submit(story, "bob", ZERO)
    with story.check_step():
        choose_attempt(story.gradebook, "a", "bob", 1, actor="ta", reason="Asked for it.")
    story.publish(0)
    submit(story, "bob", FULL)
    choose_attempt(story.gradebook, "a", "bob", 3, actor="ta", reason="Asked again.")
    assert story.load_visible_totals()["a", "bob"] == 2
    lines = publish_grades(story.gradebook, "a", BACKEND).score_change_lines
    assert lines[-1].strip() == "bob on a 2 -> 4 (code 2 -> 4)"
    assert story.load_visible_totals()["a", "bob"] == 4


def test_resubmission_does_not_release_a_total_that_an_offer_holds(story):
    story.decide_group(0, "ann", 0.5)
    submit(story, "cy", ZERO)
    story.publish(0)
    for student in ("bob", "cy"):
        submit(story, student, FULL)
    assert story.load_visible_totals() == {("a", "ann"): 2, ("a", "bob"): 2}


def test_total_that_appeared_after_publishing_survives_a_resubmission(story):
    story.decide_group(0, "ann", 0.5)
    submit(story, "cy", ZERO)
    story.publish(0)
    story.decide_group(0, "cy", 0.5)
    submit(story, "cy", FULL)
    assert story.load_visible_totals()["a", "cy"] == 2


def test_regrade_into_a_marked_group_holds_the_export_and_not_the_shown_total(story, monkeypatch):
    story.change_test(0, HiddenTest((1.0, 0.0, 0.0), ""))
    story.regrade(0, is_previewed=False)
    story.decide_group(0, "ann", 0.5)
    story.publish(0)
    monkeypatch.setattr(
        table_course, "BehaviourFingerprint", lambda _: BehaviourFingerprint("outputs:x = 2")
    )
    story.change_test(0, HiddenTest((0.5, 0.0, 0.0), ""))
    story.regrade_unasked(0)
    assert story.load_visible_totals()["a", "bob"] == 0
    assert ("a", "bob") not in story.export_totals(None)


def test_preview_lists_a_published_total_that_would_be_held(story):
    story.mark_in_review(0, "ann", "code", 0.5)
    story.publish(0)
    story.change_test(0, HiddenTest((1.0, 1.0, 0.5), ""))
    (change,) = preview_regrade(story.gradebook, "a", BACKEND).published_changes
    assert (change.student, change.score) == ("ann", (2, None))


def test_same_files_again_do_not_apply_an_unconfirmed_regrade(story):
    story.publish(0)
    story.change_test(0, HiddenTest((1.0, 0.0, 0.0), ""))
    submit(story, "bob", HALF)
    assert ("a", "bob") not in story.export_totals(BACKEND)
    assert story.load_visible_totals()["a", "bob"] == 2
    story.regrade(0, is_previewed=True)
    assert story.export_totals(None)["a", "bob"] == story.load_visible_totals()["a", "bob"] == 0


def test_total_is_held_while_its_slip_day_depends_on_a_regrade():
    story = TermStory()
    story.start_term(("better", 1), [HALF, HALF, FULL, FULL], is_published=False)
    submit(story, "ann", ZERO)  # late, and worse than her first, so "b" gets her slip day
    story.move_deadline(0, hours=6)
    story.move_deadline(1, hours=7)
    story.publish(1)
    assert story.export_totals(None)["b", "ann"] == 4
    story.change_test(0, HiddenTest((1.0, 1.0, 0.5), ""))
    assert ("b", "ann") not in story.export_totals(BACKEND)
    assert story.load_visible_totals()["b", "ann"] == 4
    story.regrade(0, is_previewed=False)
    assert story.export_totals(None)["b", "ann"] == 3.6
    story.teardown()
