import json
import subprocess
import sys
from collections import Counter

import pytest

from bigrade.hand import identified, my_numbers, readable
from bigrade.hand.personal import compute_row_index


@pytest.fixture(autouse=True)
def numbers_file(tmp_path, monkeypatch):
    rows = [{"p": f"0.{n}0", "n": n, "names": ["ada", "e"]} for n in range(1, 10)]
    tables = {"first": {"course": "c", "rows": rows}, "second": {"same_as": "first"}}
    (tmp_path / "my_numbers.json").write_text(json.dumps(tables))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JUPYTERHUB_USER", raising=False)


def test_my_numbers_prints_and_returns_row(capsys):
    n = compute_row_index("c", "first", "ab12", 9) + 1
    assert my_numbers("first", "ab12") == {"p": n / 10, "n": n, "names": ["ada", "e"]}
    assert f"p = 0.{n}0\n" in capsys.readouterr().out


def test_row_ignores_case_whitespace_and_step():
    for n in range(20):
        assert my_numbers("first", f"ab{n}") == my_numbers("second", f" AB{n} ")
    assert my_numbers("first", 1234) == my_numbers("first", "1234")


def test_row_index_is_uniform_and_depends_on_course_and_question():
    rows = [compute_row_index("c", "q", f"s{n}", 10) for n in range(2000)]
    assert min(Counter(rows).values()) > 150
    assert rows != [compute_row_index("d", "q", f"s{n}", 10) for n in range(2000)]
    assert rows != [compute_row_index("c", "r", f"s{n}", 10) for n in range(2000)]


def test_row_index_is_stable_across_versions():
    assert [compute_row_index("c", "q", student, 100) for student in ("ab12", "007", "zoë")] == [
        87,
        58,
        56,
    ]


@pytest.mark.parametrize("student_id", ["", "  ", "...", None, ...])
def test_missing_student_id_prints_prompt(student_id, capsys, monkeypatch):
    monkeypatch.setenv("JUPYTERHUB_USER", "cd34")
    numbers = my_numbers("first", student_id)
    assert 'student_id = "cd34"' in capsys.readouterr().out
    with pytest.raises(LookupError, match="Type the id"):
        numbers["p"]
    with pytest.raises(AssertionError, match="Type the id"):
        identified(student_id)


def test_warns_if_student_id_differs_from_hub_login(capsys, monkeypatch):
    monkeypatch.setenv("JUPYTERHUB_USER", "cd34")
    my_numbers("first", "CD34")
    assert "signed in" not in capsys.readouterr().out
    my_numbers("first", "ab12")
    assert "You are signed in as cd34" in capsys.readouterr().out


def test_reports_missing_numbers_file(tmp_path):
    (tmp_path / "my_numbers.json").unlink()
    with pytest.raises(FileNotFoundError, match="same directory"):
        my_numbers("first", "ab12")


def test_readable_prints_parsed_answer(capsys):
    readable("12,5 %")
    readable("σ(z)", "z")
    readable("1; 1/4", length=2)
    assert [line.split(". ")[0] for line in capsys.readouterr().out.splitlines()] == [
        f"Your answer reads as {text}" for text in ("0.125", "σ(z)", "[1, 0.25]")
    ]


@pytest.mark.parametrize("answer", [None, ..., "", " ... ", [..., ...]])
def test_readable_rejects_blank_answer(answer):
    with pytest.raises(AssertionError, match="no answer yet"):
        readable(answer)


def test_readable_strips_labels_and_units(capsys):
    readable("Answer: 5 bigrams.")
    assert "reads as 5." in capsys.readouterr().out
    with pytest.raises(AssertionError, match=r"'or' is not a name.*scores 0, unless .* a TA"):
        readable("5 or 6")


def test_readable_lists_allowed_symbols():
    with pytest.raises(AssertionError, match=r"'x' is not a name that it may use \(only f, z"):
        readable("σ(x)", symbols="f z")


def test_my_numbers_imports_no_numeric_library():
    code = "import sys, bigrade.hand as h; h.my_numbers('first', 'a'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "bigrade.hand.personal" in loaded
    assert not {"sympy", "mpmath", "numpy"} & set(loaded)
