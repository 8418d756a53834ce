import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


@pytest.fixture
def run_failing_cell(capsys, monkeypatch, tmp_path):
    """A function that runs a failing cell and returns its output."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}))
    monkeypatch.setattr(InteractiveShell, "_instance", shell)
    shell.run_cell("from bigrade.widgets import short_errors; short_errors()")

    def run_failing_cell(source):
        assert not shell.run_cell(source).success
        return capsys.readouterr().out.strip()

    yield run_failing_cell
    shell.cleanup()


@pytest.mark.parametrize(
    ("source", "prefix"),
    [
        ("raise NotImplementedError()", "To do: answer in this cell"),
        ("def f(): raise NotImplementedError()\ndef g(): f()\ng()", "To do: write f,"),
        ("assert 1 == 2, 'The mean is 2.'", "Check failed: The mean is 2."),
        ("from bigrade.hand import readable\nreadable(...)", "Check failed: There is no answer"),
        ("print(p_ad)", "NameError: name 'p_ad' is not defined."),
    ],
)
def test_stub_or_failed_check_prints_one_line(run_failing_cell, source, prefix):
    (line,) = run_failing_cell(source).splitlines()
    assert line.startswith(prefix)


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return misspelt\nf()",
        "def f(): assert False, 'mine'\nf()",
        "assert False",
        "raise NotImplementedError('of a library')",
        "1 / 0",
    ],
)
def test_other_errors_keep_traceback(run_failing_cell, source):
    assert "Traceback" in run_failing_cell(source)
