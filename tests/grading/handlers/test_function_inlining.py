import math
import sys
from collections import Counter
from types import ModuleType

import pytest

from bigrade.grading.handlers.function_inlining import FunctionInliner
from bigrade.models.errors import ValidationError

SOURCE = '''
import math
import threading
from collections import Counter

import numpy as np

WEIGHTS = np.array([1.0, 2.0])
LOCK = threading.Lock()

def scale(x):
    return math.sqrt(x) * WEIGHTS.sum()

def wrong(words):
    """A known mistake."""
    return scale(len(Counter(words)))

def locked():
    return LOCK
'''


@pytest.fixture
def graders(tmp_path, monkeypatch):
    module, path = ModuleType("graders.example"), tmp_path / "example.py"
    path.write_text(SOURCE)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(compile(SOURCE, path, "exec"), vars(module))
    return module


def test_inlines_dependencies_without_overwriting_reserved_names(graders):
    source = FunctionInliner(reserved_names={"scale"}).inline_function(
        graders.wrong, "answer", available_names=set()
    )
    namespace = {"scale": "the notebook's own"}
    exec(source, namespace)
    assert namespace["answer"]("abca") == 3 * math.sqrt(len(Counter("abca")))
    assert namespace["scale"] == "the notebook's own"
    assert "mistake" not in source


def test_rejects_dependency_without_literal_form(graders):
    with pytest.raises(ValidationError, match="it uses LOCK"):
        FunctionInliner(reserved_names=()).inline_function(
            graders.locked, "answer", available_names=set()
        )
