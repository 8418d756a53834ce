import json
import re
from types import ModuleType

import pytest

from bigrade.models.errors import ValidationError
from bigrade.widgets.recording import load_lesson, record
from tests.widgets.lessons import ROOT, extract_text


@pytest.fixture
def lesson(tmp_path):
    """The example widget of docs/widgets.md, written to a file."""
    guide = (ROOT / "docs/widgets.md").read_text(encoding="utf-8")
    file = tmp_path / "stats_widgets.py"
    file.write_text(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1])
    return file


def test_documented_widget_uses_recording_then_student_code(lesson):
    reference = ModuleType("stats")
    reference.centre = lambda xs: [x - sum(xs) / len(xs) for x in xs]
    lesson.with_name("worked.json").write_text(json.dumps(record(lesson, reference)))

    panel = load_lesson(lesson).distances({})
    panel.update_controls(example="An outlier")
    assert "Worked example" in extract_text(panel.view_state.tree)
    assert extract_text(panel.view_state.tree).endswith("1 -10 2 -9 30 19")

    panel = load_lesson(lesson).distances({"centre": lambda xs: xs})
    panel.update_controls(xs="7")
    assert "Your code" in extract_text(panel.view_state.tree)
    assert extract_text(panel.view_state.tree).endswith("7 7")


def test_record_rejects_reference_without_function(lesson):
    with pytest.raises(ValidationError, match="centre"):
        record(lesson, ModuleType("stats"))
