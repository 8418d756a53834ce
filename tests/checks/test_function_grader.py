"""Hints, helper replacement and fingerprints, on the toy course."""

from tests.courses import StudentWork, get_verdicts, grade_work

DROPS_SIGNS = "def total(xs):\n    return sum(x if x > 0 else -x for x in xs)"


def grade_answers(spec, course, **answers):
    return get_verdicts(grade_work(spec, StudentWork(course).set_answers(**answers)))


def test_known_mistake_is_matched_by_outputs(toy_spec, toy_course):
    total = grade_answers(toy_spec, toy_course, total=DROPS_SIGNS)["total"]
    assert (total.status, total.credit, total.hint) == ("partial", 0.5, "Keep the signs.")
    assert [check.label for check in total.checks if not check.passed] == ["Negative numbers."]


def test_partial_match_of_known_mistake_gets_no_hint(toy_spec, toy_course):
    total = grade_answers(
        toy_spec, toy_course, total="def total(xs):\n    return abs(sum(xs)) + 1"
    )["total"]
    assert total.hint is None
    assert total.counterexample.startswith("total([1, 2])\nThe result is 4, but should be 3.")


def test_wrong_helper_is_replaced_for_its_caller(toy_spec, toy_course):
    average = grade_answers(toy_spec, toy_course, total=DROPS_SIGNS)["average"]
    assert (average.credit, average.hint) == (1, None)
    assert "a correct total" in average.remarks[0]


def test_wrong_caller_fails_with_replaced_helper(toy_spec, toy_course):
    average = "def average(xs):\n    return total(xs) / (len(xs) + 1)"
    assert (
        grade_answers(toy_spec, toy_course, total=DROPS_SIGNS, average=average)["average"].credit
        == 0
    )


def test_caller_that_compensates_for_helper_keeps_credit(toy_spec, toy_course):
    total = "def total(xs):\n    return 2 * sum(xs)"
    average = "def average(xs):\n    return total(xs) / 2 / len(xs)"
    assert grade_answers(toy_spec, toy_course, total=total, average=average)["average"].credit == 1


def test_argument_mutation_fails_only_with_unchanged(toy_spec, toy_course):
    total = "def total(xs):\n    xs.append(0)\n    return sum(xs)"
    average = "def average(xs):\n    xs.append(0)\n    return sum(xs) / (len(xs) - 1)"
    verdicts = grade_answers(toy_spec, toy_course, total=total, average=average)
    assert (verdicts["total"].credit, verdicts["average"].credit) == (1, 0)
    assert "changed its arguments" in verdicts["average"].counterexample


def test_fingerprints_match_if_outputs_match(toy_spec, toy_course):
    first, equivalent, other = (
        grade_answers(toy_spec, toy_course, average=f"def average(xs):\n    return {body}")[
            "average"
        ].fingerprint
        for body in ("sum(xs) / 7", "np.float32(sum(xs)) * (1 / 7)", "sum(xs) / 7.1")
    )
    assert first.matches(equivalent)
    assert not first.matches(other)


def test_failed_cell_is_fingerprinted_by_exception(toy_spec, toy_course):
    verdicts = grade_answers(
        toy_spec, toy_course, repeat="def repeat(word, n)\n    pass", half="half = 1 / 0"
    )
    kinds = [verdicts[question].fingerprint.kind for question in ("repeat", "half")]
    assert kinds == ["error:SyntaxError", "error:ZeroDivisionError"]


def test_stateful_function_gets_remark(toy_spec, toy_course):
    total = "seen = []\ndef total(xs):\n    seen.extend(xs)\n    return sum(seen)"
    assert (
        "two different results"
        in grade_answers(toy_spec, toy_course, total=total)["total"].remarks[-1]
    )
    assert "different" not in str(
        grade_answers(toy_spec, toy_course, total=DROPS_SIGNS)["total"].remarks
    )


def test_fingerprint_ignores_container_of_numeric_rows(toy_spec, toy_course):
    bodies = ("[[n, np.nan], [1, 2]]", "np.array([[n, np.inf], [1, 2]])", "[[np.nan, n], [1, 2]]")
    rows, array, other = (
        grade_answers(toy_spec, toy_course, repeat=f"def repeat(word, n):\n    return {body}")[
            "repeat"
        ].fingerprint
        for body in bodies
    )
    assert rows.matches(array)
    assert not rows.matches(other)
