"""The warnings about an assignment's solution that `build`, `release` and `grade` show."""

from collections import defaultdict

from bigrade.grading.baseline import PARTIAL_CREDIT_MARKER, SolutionCheck
from bigrade.models.phrases import format_truncated_list


def format_solution_warnings(check: SolutionCheck) -> list[str]:
    if check.error is not None:
        return [f"{check.assignment}: the solution could not be run here. {check.error}"]
    questions = check.baseline.questions
    names_by_failure: dict[str, list[str]] = defaultdict(list)
    for name, question in questions.items():
        if question.solution_failure:
            names_by_failure[question.solution_failure].append(name)
    warnings = [
        f"the solution fails {format_truncated_list(names)} here, "
        f"so answers that fail there are held. {failure}"
        for failure, names in names_by_failure.items()
    ]
    warnings += [
        f"the test cell {name} ends in {question.final_number:g} for the solution. If that is a "
        f"score, add the line `{PARTIAL_CREDIT_MARKER}` to the cell; if not, end the cell with "
        "`;`. Until then the question is held."
        for name, question in questions.items()
        if question.scoring == "ambiguous"
    ]
    if names := [name for name, question in questions.items() if question.blank_score]:
        warnings.append(
            f"a blank notebook earns points for {format_truncated_list(names)}: "
            "check the stub and the test."
        )
    return [f"{check.assignment}: {warning}" for warning in warnings]
