from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.courses import StudentWork, grade_work

pytestmark = pytest.mark.slow

BODIES = [
    "return sum(xs)",
    "return sum(xs) + np.random.rand()",
    "import random; return sum(xs) + random.Random().randrange(2)",
    "return sum(xs) + int(next(iter(set('0123456789'))))",
    "np.sum = None; open('left', 'a').write('x'); return len(open('left').read())",
    "return np.sum(xs)",
]


def test_result_is_independent_of_order_and_concurrency(toy_spec, toy_course):
    submissions = [
        StudentWork(toy_course).set_answers(total=f"def total(xs):\n    {body}") for body in BODIES
    ]
    sequential_results = [grade_work(toy_spec, work) for work in submissions]
    with ThreadPoolExecutor(2) as executor:
        concurrent_results = list(
            executor.map(partial(grade_work, toy_spec), reversed(submissions))
        )
    assert concurrent_results[::-1] == sequential_results
    assert len({result.answers[0].verdict for result in sequential_results}) > 3
