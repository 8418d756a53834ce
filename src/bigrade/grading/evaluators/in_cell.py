"""Scores ordinary nbgrader tests, which run in the student's process."""

import re

from bigrade.checks.cases import sanitise_exception_name
from bigrade.checks.failures import classify_failure, get_machine_cause, hold_for_machine_cause
from bigrade.checks.function_grader import get_status_for_credit
from bigrade.grading.baseline import PARTIAL_CREDIT_MARKER, QuestionBaseline, ScoringMode
from bigrade.models.result import BehaviourFingerprint, CheckResult, Verdict, create_hold
from bigrade.sandbox.protocol.messages import CellResult, Symptom

RUNNER_SYMPTOMS = ("test_runner", "exit_status")  # a test cell can inspect these itself

_CHECK_LABEL = "The tests in this cell pass."
_FAILURE_WORD = re.compile(
    r"(?<!\bno )(?<!\b0 )\b(?:fail(?:s|ed|ure)?|error|wrong|incorrect|mismatch)\b", re.IGNORECASE
)
_DECIMAL = re.compile(r"\d+\.\d+(?:e-?\d+)?")  # may be a duration, which varies between runs
_PROGRESS_BAR = re.compile(r"[\W\d]*%\W*")
_STOP_DESCRIPTIONS = {
    "timeout": "ran past the time limit",
    "crash": "crashed",
    "limit": "went past a limit",
}


def infer_scoring(source: str, points: float, solution: CellResult) -> ScoringMode:
    """Infer from `solution`, the solution's run of a test cell, whether its value is a score."""
    number = solution.number
    if PARTIAL_CREDIT_MARKER in source or (number is not None and _is_full_score(number, points)):
        return "partial"
    if number is not None and number > points and solution.is_plain_number:
        return "excess"
    if number is None or not 0 <= number < points:
        return "pass_fail"
    # nbgrader reads a score from the displayed text, so no course relies on it for other types.
    return "ambiguous" if solution.is_plain_number or number >= points / 2 else "pass_fail"


def is_failure_report(symptom: Symptom) -> bool:
    """Return whether `symptom` reports a failure, regardless of the baseline."""
    is_message = symptom.kind in ("stderr", "library_stderr")
    return symptom.is_printed_failure() or (is_message and bool(_FAILURE_WORD.search(symptom.text)))


def evaluate_in_cell_test(
    points: float, source: str, full: CellResult, visible: CellResult, baseline: QuestionBaseline
) -> Verdict:
    """Return the verdict on the run `full`, which includes the hidden part of the test.

    Text for the student is taken only from `visible`, the run without that part.
    """
    scoring = "partial" if PARTIAL_CREDIT_MARKER in source else baseline.scoring
    verdict = _evaluate_error(full, visible)
    if verdict is None:
        # A cell that computes a score may run tests that it expects to fail.
        computes_score = scoring in ("partial", "unknown") and full.number is not None
        verdict = _evaluate_symptoms(full, visible, baseline, computes_score)
    verdict = verdict or _evaluate_final_number(points, full, scoring)
    machine_cause = get_machine_cause(full.root_cause)
    return (
        hold_for_machine_cause(machine_cause, verdict.traceback)
        if machine_cause and verdict.credit != 1
        else verdict
    )


def _evaluate_error(full: CellResult, visible: CellResult) -> Verdict | None:
    if not (failure := full.failure):
        return None
    fingerprint, prefix = classify_failure(failure, full.root_cause), ""
    if visible.failure:
        cause = str(visible.failure)
    elif failure.stop_kind:
        cause = (
            f"A hidden test was stopped: it {_STOP_DESCRIPTIONS.get(failure.stop_kind, 'crashed')}."
        )
    else:
        cause = f"A hidden test failed with {sanitise_exception_name(failure.kind)}."
    if fingerprint.kind in _STOP_DESCRIPTIONS and not failure.stop_kind:
        prefix = f"An earlier cell {_STOP_DESCRIPTIONS[fingerprint.kind]}. "
    return _create_failed_verdict(prefix + cause, fingerprint, f"{prefix}{failure}")


def _evaluate_symptoms(
    full: CellResult, visible: CellResult, baseline: QuestionBaseline, computes_score: bool
) -> Verdict | None:
    """Return a failure or a hold for a symptom that the solution's run does not have."""
    expected_symptoms = {
        (each.kind, each.site, _mask_decimals(each)) for each in baseline.symptoms or ()
    }
    expected_sites = {(kind, site) for kind, site, _ in expected_symptoms}
    cell_inspects_runner = computes_score or any(map(is_failure_report, baseline.symptoms or ()))
    hold = None
    for symptom in full.symptoms:
        is_expected = (symptom.kind, symptom.site, _mask_decimals(symptom)) in expected_symptoms
        if is_expected or (cell_inspects_runner and symptom.kind in RUNNER_SYMPTOMS):
            continue
        is_new_site = (
            baseline.symptoms is not None and (symptom.kind, symptom.site) not in expected_sites
        )
        if is_failure_report(symptom) or (symptom.kind == "stderr" and is_new_site):
            visible_texts = (each.text for each in visible.symptoms if each.kind == symptom.kind)
            cause = next(visible_texts, "A hidden test reported a failure.").strip()
            return _create_failed_verdict(
                cause, BehaviourFingerprint("outputs:reported"), symptom.text
            )
        if symptom.kind == "process_stderr":  # mostly the warnings of a pool's workers
            is_ambiguous = bool(_FAILURE_WORD.search(symptom.text))
        else:
            is_message = symptom.kind == "stderr" and not _PROGRESS_BAR.fullmatch(symptom.text)
            is_ambiguous = is_new_site or is_message
        if is_ambiguous:
            explanation = "The test ended without an error, but may have reported a failure."
            hold = create_hold("unclear_test_output", "", explanation, symptom.text)
    return hold


def _evaluate_final_number(points: float, result: CellResult, scoring: ScoringMode) -> Verdict:
    number = result.number
    is_in_range = number is not None and 0 <= number < points
    is_ignored = {"pass_fail": True, "unknown": number is None, "excess": not is_in_range}
    is_score = scoring == "partial" or (scoring == "unknown" and result.is_plain_number)
    if (
        not points
        or is_ignored.get(scoring)
        or (number is not None and _is_full_score(number, points))
    ):
        credit = 1.0
    elif number is not None and is_in_range and is_score:
        credit = number / points
    else:
        value_text = "no number" if number is None else f"{number:g}"
        detail = f"The test cell ends in {value_text}, and has {points:g} points."
        explanation = "It is unclear whether the test's last value is a score."
        return create_hold("unclear_score", "", explanation, detail)
    fingerprint = BehaviourFingerprint("correct" if credit == 1 else f"outputs:{number:g}")
    return Verdict(
        get_status_for_credit(credit),
        credit,
        (CheckResult(_CHECK_LABEL, credit == 1),),
        fingerprint=fingerprint,
    )


def _is_full_score(number: float, points: float) -> bool:
    return abs(number - points) <= 1e-9 * points  # allows for floating-point error in a sum


def _mask_decimals(symptom: Symptom) -> str:
    return _DECIMAL.sub("#", symptom.text)


def _create_failed_verdict(cause: str, fingerprint: BehaviourFingerprint, detail: str) -> Verdict:
    checks = (CheckResult(_CHECK_LABEL, False),)
    return Verdict("failed", 0, checks, cause, fingerprint=fingerprint, traceback=detail)
