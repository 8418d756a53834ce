import pytest

from bigrade.services.term.config_editor import write_settings


def test_replaces_setting_at_first_assignment(tmp_path):
    config = tmp_path / "course_config.py"
    config.write_text('# Dates\ndue = {\n  "a": "x",\n}\ndue_soon = 1\ndue["b"] = "y"\n')
    write_settings(tmp_path, due={}, database=None)
    assert config.read_text() == "# Dates\ndue = {}\ndue_soon = 1\ndatabase = None\n"


@pytest.mark.parametrize("header", [b"\xef\xbb\xbf# \xc3\xa9\n", b"# coding: latin-1\n# \xe9\n"])
def test_preserves_file_encoding(tmp_path, header):
    (config := tmp_path / "course_config.py").write_bytes(header)
    write_settings(tmp_path, due={})
    assert config.read_bytes() == header + b"due = {}\n"
