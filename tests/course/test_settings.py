import pytest

from bigrade.course import Course
from bigrade.models.errors import ConfigurationError

ERROR_BY_LINE = {
    "course_id = 'a b'": "course_id: expected 1 to 64 ASCII letters, digits, - or _, starting",
    "course_id = 'c\\n'": "course_id: expected 1 to 64",
    "course_id = 101": "a letter or digit, got 101.",
    "late = {'attempt': 'first'}": "late.attempt: expected one of 'best', 'better', 'last', ",
    "late = {'cutoff_days': -1}": "a number from 0 to 1,000,000, or None, got -1.",
    "early_results = {'ps1': 0}": "early_results['ps1']: expected a whole number from 1 to",
    "due = {'ps1': 20270301}": "due['ps1']: expected a string, got 20270301.",
    "due = {1: '2027-03-01'}": "due: expected a string as each key, got 1.",
    "tas = ['ana', 7]": "tas[1]: expected a string, got 7.",
    "database = ['postgresql://u:password@h/d']": "a string, or None, got a list.",
    "del course_id": "course_id must be set",
    "timezon = 'UTC'": "timezon is not a setting. Did you mean timezone?",
    "timezone = 'Mars/Olympus'": "timezone: 'Mars/Olympus' is not a zone",
    "limits = {'memory': 512}": "limits.memory is not a setting. Did you mean memory_mb?",
    "limits = {'cell_seconds': '10'}": "cell_seconds: expected a number above 0, up to 86,400",
    "limits = {'cell_seconds': float('nan')}": "limits.cell_seconds: ",
    "late = {'percent_per_day': 110}": "late.percent_per_day: ",
    "assignments = {'ps2': {}}": "assignments: solutions/ has no 'ps2'",
    "assignments = {'ps1': {'editable': []}}": "['ps1'].editable is not a setting. Did you mean",
    "assignments = {'ps1': {'limits': {'files': 0}}}": "assignments['ps1'].limits.files: ",
    "assignments = {'ps1': {'limits': {'cell': 1}}}": "['ps1'].limits.cell is not a setting",
    "configured_limits = []": "configured_limits is not a setting",
    "data_directories = '/srv/data'": "data_directories: expected a list, got '/srv/data'.",
    "tas = 'ana'": "tas: expected a list, got 'ana'.",
    "due = {'ps2': '2027-03-01 23:59'}": "due: solutions/ has no 'ps2'. Did you mean ps1?",
    "due = {'ps1': '01/02/2027'}": "01/02/2027",
    "title = Counting": "line 2 (title = Counting): NameError",
    "title = 'Counting": "line 2: unterminated string",
}


def load_course(root, text):
    (root / "solutions/ps1").mkdir(parents=True)
    (root / "solutions/ps1/work.ipynb").touch()
    (root / "course_config.py").write_bytes(text.encode())
    return Course.load(root)


@pytest.mark.parametrize("line", ERROR_BY_LINE)
def test_error_names_invalid_setting(tmp_path, line):
    with pytest.raises(ConfigurationError) as raised:
        load_course(tmp_path, f"course_id = 'c'\n{line}\n")
    assert str(raised.value).startswith("course_config.py")
    assert ERROR_BY_LINE[line] in str(raised.value)


def test_accepts_bom_crlf_imports_and_private_names(tmp_path):
    lines = ["\ufeffimport math", "_big = 2", "course_id = 'c'", "limits = dict(cells=_big * 50)"]
    assert load_course(tmp_path, "\r\n".join(lines)).settings.limits.cells == 100


def test_assignment_overrides_are_merged_over_the_course_settings(tmp_path):
    lines = [
        "course_id = 'c'",
        "limits = {'cell_seconds': 10, 'files': 9}",
        "preload = ['wave']",
        "assignments = {'ps1': {'limits': {'files': 7, 'disk_mb': 3}, 'preload': []}}",
    ]
    settings = load_course(tmp_path, "\n".join(lines)).settings
    limits = settings.get_limits("ps1")
    assert (limits.cell_seconds, limits.files, limits.disk_mb) == (10, 7, 3)
    assert settings.get_configured_limits("ps1") == {"cell_seconds", "files", "disk_mb"}
    assert (settings.get_preload("ps1"), settings.get_preload("ps2")) == ((), ("wave",))
    assert settings.get_limits("ps2").files == 9


def test_missing_config_file_suggests_init(tmp_path):
    with pytest.raises(ConfigurationError, match="bigrade init"):
        Course.load(tmp_path)
