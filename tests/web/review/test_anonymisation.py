import re

import pytest

from bigrade import gradebook as gb
from bigrade.services.review.anonymisation import Aliases, Anonymiser
from tests.courses import ASSIGNMENT
from tests.web.review.sample_class import UNREADABLE_STUDENT


def test_pages_are_anonymised_until_ta_shows_names(tam, tia, get_path, aliases):
    tam.get(get_path("total", "s101"))
    tam.submit_form("save", score=1)
    root = f"review/{ASSIGNMENT}"
    paths = [root, f"{root}/history", f"{root}/report", f"{root}/questions/total"]
    paths += [
        get_path("total", "s101", "groups"),
        get_path("total", "s105", "groups"),
        get_path("total", "s101"),
    ]
    paths += [f"{root}/submissions/{aliases[student]}" for student in (UNREADABLE_STUDENT, "s101")]
    for path in paths:
        page = tam.get(path)
        assert page.status == 200
        assert not re.search(r"\b(s1\d\d|Ada|Lovelace)\b", page.text), path
    assert tam.submit_form("toggle_names", show="yes")["h1"] == "Submission of Ada Lovelace (s101)"
    assert "Lovelace" not in tia.get(paths[-1]).text
    assert "Lovelace" not in tam.submit_form("toggle_names").text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Max Müller, mm7@uni.edu", "# [hidden], [hidden]"),
        ("max_müller.ipynb by MÜLLER", "[hidden].ipynb by [hidden]"),
        ("# Émile O'Neil (mm7)\n# Andrey Markov", "# [hidden] ([hidden])\n# Andrey Markov"),
        ("max(xs) with help from S102", "max(xs) with help from [hidden]"),
        ("student_id = 'mistyped'", "student_id = '[hidden]'"),
    ],
)
def test_redacts_names_and_preserves_code(course, text, expected):
    with gb.Gradebook(course) as gradebook:
        gb.enrol_students(gradebook, [gb.StudentRecord("mm7", "Max", "Müller", "mm7@uni.edu")])
        anonymiser = Anonymiser(
            gradebook, Aliases("secret", ASSIGNMENT, ["mm7", "s102"]), shows_names=False
        )
        assert anonymiser.redact(text, "mm7") == expected


def test_alias_differs_by_assignment_and_course():
    keys = [("one", "ps1"), ("one", "ps2"), ("two", "ps1")]
    assert len({Aliases(*key, ["ada"]).by_student["ada"] for key in keys}) == 3
