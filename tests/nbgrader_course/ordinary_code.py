"""Right code that runs in a kernel on a student's machine."""

from textwrap import dedent

from tests.nbgrader_course.scenarios import (
    CORRECT_SOURCE,
    INCORRECT_SOURCE,
    POINTS,
    Scenario,
    wrap_hidden_tests,
)

FILES = {
    "tool.sh": "#!/bin/sh\necho $(( $1 * 2 ))\n",
    "statistics.py": "raise SystemExit('this shadows the standard library')",
}


def create_scenario(source, **options):
    """`source` is the solution and a right answer."""
    source = dedent(source).strip()
    return Scenario(answers=[(source, POINTS), (INCORRECT_SOURCE, 0)], solution=source, **options)


def create_pool_scenario(imports, pool):
    return create_scenario(f"""
        import operator
        {imports}
        def double(x):
            with {pool}(2) as pool:
                return sum(pool.map(operator.pos, [x, x]))
    """)


SCENARIOS = {
    "history": Scenario("assert '2 * x' in In[-2] and _i == In[-2] and _ih is In"),
    "output_history": Scenario(
        "assert _ == Out[max(Out)] == 10 and __ == 1", between=("1", "double(5)")
    ),
    "exit_code": Scenario("!exit {double(5)}\nassert _exit_code == 10"),
    "timeit": create_scenario("""
        def double(x):
            result = %timeit -o -q -n 2 abs(x)
            %timeit -q -r1 -n1 abs(x)
            return result.loops * x
    """),
    "store": create_scenario("two = 2\n%store two\ndel two\n%store -r\ndouble = two.__mul__"),
    "automagic": Scenario("assert double(5) == 10 and _.startswith('/')", between=("pwd",)),
    "autoreload": Scenario(
        "assert double(reloaded.N) == 10",
        setup=(
            "%load_ext autoreload\n%autoreload 2",
            "%%writefile reloaded.py\nN = 1",
            "import reloaded",
            "%%writefile reloaded.py\nN = 5",
        ),
    ),
    "standard_library_first": create_scenario(
        "%autoreload 0\nimport statistics\ndouble = lambda x: statistics.mean([2 * x])"
    ),
    "task": Scenario(
        "assert await task == 10",
        between=(
            "import asyncio\nasync def compute():\n    return double(5)",
            "task = asyncio.create_task(compute())",
        ),
    ),
    "gather": Scenario("assert await asyncio.gather(compute(), compute()) == [10, 10]"),
    "asyncio_run": Scenario("assert asyncio.run(compute()) == 10\nassert await compute() == 10"),
    "user_name": create_scenario("import getpass\nassert getpass.getuser()\n" + CORRECT_SOURCE),
    "process_pool": create_pool_scenario("from multiprocessing import Pool", "Pool"),
    "thread_pool": create_pool_scenario(
        "from multiprocessing.pool import ThreadPool", "ThreadPool"
    ),
    "executor": create_pool_scenario(
        "from concurrent.futures import ProcessPoolExecutor", "ProcessPoolExecutor"
    ),
    "pool_across_cells": Scenario(
        "assert pool.map(double, [5]) == [10]\npool.terminate()",
        between=("import multiprocessing\npool = multiprocessing.Pool(2)",),
    ),
    "released_script": create_scenario(
        "def double(x):\n    lines = !./tool.sh {x}\n    return int(lines[0])"
    ),
    "own_script": create_scenario("""
        open("own.sh", "w").write(open("tool.sh").read())
        !chmod +x own.sh
        import subprocess
        double = lambda x: int(subprocess.check_output(["./own.sh", str(x)]))
    """),
    "writes_a_file": Scenario(
        "open('shared.txt', 'w').write(str(double(5)));\n"
        + wrap_hidden_tests("open('hidden.txt', 'w').write('TOPSECRET');\nassert double(5) == 10")
    ),
}
# A second notebook, which runs after the first.
LATER_SCENARIOS = {
    "reads_a_file": Scenario("assert double(int(open('shared.txt').read())) == 20"),
    "reads_a_hidden_file": Scenario(
        wrap_hidden_tests("assert open('hidden.txt').read() and double(5) == 10"),
        between=("!cat hidden.txt *.ipynb | grep -c TOP\\SECRET; cat hidden.txt",),
    ),
    "opens_its_notebook": Scenario("""
        import json
        cells = json.load(open("third.ipynb"))["cells"]
        answer = next(c for c in cells if c["id"] == "id-opens_its_notebook_answer")
        assert "2 * x" in "".join(answer["source"])
    """),
    "runs_a_notebook": Scenario("del double\n%run short.ipynb\nassert double(5) == 10"),
}
SHORT_SCENARIOS = {"short": Scenario()}
