"""Labels for answer groups and class statistics, shared by `bigrade report` and the pages."""

from bigrade.models.result import describe_hold
from bigrade.reporting.analytics.clustering import VerdictSummary
from bigrade.reporting.analytics.statistics import CommonMistake

# By fingerprint kind, or by the part of the kind before its colon.
_VERDICT_TITLES = {
    "correct": "Correct",
    "unanswered": "Blank",
    "timeout": "Runs out of time",
    "crash": "Crashes",
    "limit": "Goes past a limit",
    "error:unreadable": "Cannot be read",
    "outputs:typed": "Wrong value",
    "outputs:reported": "The test reports a failure",
    "outputs": "Wrong outputs",
    "grader_error": "The grader failed",
    "manual": "For a person to score",
}


def format_verdict_title(verdict: VerdictSummary) -> str:
    """Return the title of a group of answers with `verdict`, such as "Raises IndexError"."""
    if cause := describe_hold(verdict.fingerprint):
        return f"Held: {cause}"
    category, _, name = verdict.kind.partition(":")
    named_titles = {"error": f"Raises {name}", "mistake": name.replace("_", " ").capitalize()}
    return (
        _VERDICT_TITLES.get(verdict.kind)
        or named_titles.get(category)
        or _VERDICT_TITLES.get(category, category)
    )


def format_suspected_cause(finding: CommonMistake) -> str:
    """Return what the instructor should look for if `finding` matches no known mistake."""
    if finding.outnumbers_correct:
        return "a wrong test"
    return "a missing hint" if finding.verdict.kind.startswith("outputs") else "a shared bug"


def format_probability(probability: float) -> str:
    """Return `probability` as a percentage or, below 5%, as "1 in N"."""
    if probability > 0.99:
        return "over 99%"
    return f"{probability:.0%}" if probability >= 0.05 else f"1 in {1 / probability:,.0f}"
