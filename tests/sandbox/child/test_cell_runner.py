"""Ordinary cells run in a sandbox as they would in a kernel."""

from contextlib import closing

import pytest

from bigrade.course import Limits
from bigrade.sandbox.launcher import ForkServerClient
from tests.sandbox.harness import run_notebook

pytestmark = pytest.mark.slow

# Each cell evaluates to 1, or writes 1 to the file `one`.
CELLS = {
    "scipy": "from scipy import special, sparse\nspecial.softmax(sparse.eye(2).toarray()).sum()",
    "pandas": """
        import pandas as pd
        pd.DataFrame({"a": [0.25, 0.75]}).to_csv("a.csv")
        pd.read_csv("a.csv").a.sum()
    """,
    "scikit-learn": """
        from sklearn.ensemble import RandomForestClassifier
        x, y = [[0], [1]] * 9, [0, 1] * 9
        RandomForestClassifier(4, n_jobs=2).fit(x, y).score(x, y)
    """,
    "files": """
        import pathlib, shutil, sqlite3, tempfile
        with tempfile.TemporaryDirectory() as directory:
            pathlib.Path("a").touch()
            copy = shutil.copy("a", directory)
            (one,) = sqlite3.connect(copy).execute("select 1").fetchone()
        one
    """,
    "await": "import asyncio\nawait asyncio.sleep(0, 1)",
    "future import": "from __future__ import annotations\ndef f(x: Unknown): return 1\nf(0)",
    "own source": "import inspect\ndef f(): pass\ninspect.getsource(f).count('pass')",
    "pickle": "import pickle\nclass A: n = 1\npickle.loads(pickle.dumps(A())).n",
    "shell capture": "lines = !echo one\nlen(lines)",
    "bash": "%%bash\necho 1 > one\n",
    "pytest": "open('test_a.py', 'w').write('def test(): pass')\n!pytest -q\n1 - _exit_code",
    "indented cell": "  one = 1\n  one",
}


@pytest.fixture(scope="module")
def server():
    with closing(ForkServerClient(Limits(cell_seconds=60), ("wave",), "/course")) as server:
        yield server


@pytest.mark.parametrize("name", CELLS)
def test_ordinary_cell_runs(server, name):
    first, second = run_notebook(server, CELLS[name], "int(open('one').read())")
    assert first.failure is None
    assert (first.number or second.number) == pytest.approx(1)


@pytest.mark.parametrize("magic", ["", "%matplotlib inline"])
def test_plot_is_captured_as_png(server, magic):
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"
    _, drawn, shown = run_notebook(server, magic, plot, "plt.plot([2, 1])\nplt.show()")
    for result in (drawn, shown):
        assert [output.png[:4] for output in result.outputs if output.png] == [b"\x89PNG"]


def test_random_numbers_and_set_order_are_the_same_on_every_run(server):
    cell = """
        import random, numpy as np
        random.seed()
        print(random.random(), random.Random().random(), np.random.rand(),
              np.random.default_rng().random(), set("abcdefgh"))
    """
    with closing(ForkServerClient(Limits(), (), "/course")) as other:
        texts = [
            run_notebook(fork_server, cell)[0].outputs[0].text
            for fork_server in (server, server, other)
        ]
    assert len(set(texts)) == 1


def test_preloaded_module_is_imported_before_first_cell(server):
    assert run_notebook(server, "import sys\nint('wave' in sys.modules)")[0].number == 1
