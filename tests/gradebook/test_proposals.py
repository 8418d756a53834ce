"""Which proposed results are applied without confirmation."""

from bigrade import gradebook as gb
from bigrade.gradebook.proposal_effects import apply_unpublished_proposals, preview_proposals
from bigrade.gradebook.proposals import load_proposals, store_proposals
from bigrade.gradebook.publication import record_publication
from tests.gradebook.factories import (
    DAY,
    DUE,
    HOUR,
    build_result,
    build_template,
    on_both_databases,
    submit_graded_attempt,
)


def apply_unconfirmed(gradebook, *graded):
    """Propose the (attempt, result) pairs in `graded`, and return the students who must wait."""
    store_proposals(gradebook, graded)
    proposals = load_proposals(gradebook, "ps1", "e")
    return apply_unpublished_proposals(gradebook, "ps1", [each for each, _ in graded], proposals)


def load_scores(gradebook, assignment="ps1"):
    return {each.student: each.score for each in gb.load_assignment_grades(gradebook, assignment)}


@on_both_databases
def test_only_a_change_to_a_shown_total_waits(gradebook):
    ann, bob, cy = (submit_graded_attempt(gradebook, s, mean=1) for s in ("ann", "bob", "cy"))
    dan = submit_graded_attempt(gradebook, "dan", mean=1, essay="unmarked, so never shown")
    record_publication(gradebook, "ps1")
    waiting = apply_unconfirmed(
        gradebook,
        (ann, build_result(ann, {"mean": 1})),
        (bob, build_result(bob, {"mean": 0.5})),
        (cy, build_result(cy, {"mean": 1}, status="needs_review")),
        (dan, build_result(dan, {"mean": 0.5, "essay": "unmarked, so never shown"})),
    )
    assert waiting == {"bob", "cy"}
    assert load_scores(gradebook) == {"ann": 4, "bob": 4, "cy": 4, "dan": 2}
    proposals = load_proposals(gradebook, "ps1", "e")
    assert proposals.keys() == {bob.id, cy.id}
    changes, held_students = preview_proposals(gradebook, "ps1", proposals)
    assert ([(each.student, each.score) for each in changes], held_students) == (
        [("bob", (4, 2))],
        ["cy"],
    )


def test_published_attempt_is_protected_when_a_newer_one_counts(gradebook):
    draft, published = (
        submit_graded_attempt(gradebook, "ann", DUE - hours * HOUR, mean=credit)
        for hours, credit in ((3, 0.25), (2, 0.5))
    )
    record_publication(gradebook, "ps1")
    submit_graded_attempt(gradebook, "ann", DUE - HOUR, mean=1)
    assert apply_unconfirmed(gradebook, (draft, build_result(draft, {"mean": 1}))) == set()
    assert apply_unconfirmed(gradebook, (published, build_result(published, {"mean": 0}))) == {
        "ann"
    }


def test_regrade_that_moves_a_published_total_through_slip_days_waits(open_gradebook):
    gradebook = open_gradebook(
        late={"percent_per_day": 10, "slip_days": 1},
        due={"ps1": "2027-03-01 12:00", "ps2": "2027-03-08 12:00"},
    )
    gb.register_assignment(gradebook, build_template("ps2"))
    submit_graded_attempt(gradebook, "ann", DUE, mean=0.5)
    late = submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=0)
    submit_graded_attempt(gradebook, "ann", DUE + 7 * DAY + HOUR, to="ps2", mean=1)
    record_publication(gradebook, "ps2")
    assert apply_unconfirmed(gradebook, (late, build_result(late, {"mean": 1}))) == {"ann"}
    assert load_scores(gradebook, "ps2") == {"ann": 4}
