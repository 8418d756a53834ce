"""`ManualGradeCache` must always equal `load_manual_grades`."""

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import ManualGrade
from tests.gradebook.factories import (
    DUE,
    HOUR,
    on_both_databases,
    save_in_formgrader,
    submit_graded_attempt,
)


@pytest.fixture
def cache(gradebook):
    for student in ("ann", "bob"):
        submit_graded_attempt(gradebook, student, DUE - HOUR, mean=1, essay="Because.")
    return gb.ManualGradeCache("ps1")


def set_grades(gradebook, question, **grades):
    return gb.set_manual_grades(gradebook, "ps1", question, grades, actor="ta")


@on_both_databases
def test_cache_follows_every_kind_of_change(gradebook, cache):
    def assert_grades(expected):
        assert cache.load(gradebook) == gb.load_manual_grades(gradebook, "ps1") == expected

    assert_grades({})
    set_grades(gradebook, "essay", ann=ManualGrade(1), bob=ManualGrade(2))
    action = set_grades(gradebook, "mean", ann=ManualGrade(comment="Neat."))
    essay_grades = {"ann": ManualGrade(1), "bob": ManualGrade(2)}
    assert_grades({"essay": essay_grades, "mean": {"ann": ManualGrade(comment="Neat.")}})
    gb.undo_action(gradebook, action, actor="ta")
    assert_grades({"essay": essay_grades})
    submit_graded_attempt(gradebook, "bob", mean=1, essay="Changed.")
    assert_grades({"essay": {"ann": ManualGrade(1)}})
    save_in_formgrader(gradebook, "ann", "essay", 0.5)
    assert_grades({"essay": {"ann": ManualGrade(0.5)}})
    gb.flush_formgrader_queue(gradebook)
    assert_grades({"essay": {"ann": ManualGrade(0.5)}})


def test_cache_reuses_the_dict_of_an_unchanged_question(gradebook, cache):
    set_grades(gradebook, "essay", ann=ManualGrade(1))
    essay_grades = cache.load(gradebook)["essay"]
    set_grades(gradebook, "mean", ann=ManualGrade(1))
    assert cache.load(gradebook)["essay"] is essay_grades


@on_both_databases
def test_cache_discards_a_rolled_back_change(gradebook, cache):
    with pytest.raises(ZeroDivisionError), gradebook.write_transaction():
        set_grades(gradebook, "essay", ann=ManualGrade(1))
        assert cache.load(gradebook) == {"essay": {"ann": ManualGrade(1)}}
        raise ZeroDivisionError
    set_grades(gradebook, "mean", bob=ManualGrade(2))  # on SQLite, this reuses the entry's id
    assert cache.load(gradebook) == {"mean": {"bob": ManualGrade(2)}}
