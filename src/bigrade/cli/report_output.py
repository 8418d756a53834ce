"""Formats the class report as text or JSON."""

import json
import math
from collections.abc import Sequence

from bigrade.cli.terminal import format_columns
from bigrade.reporting.analytics.copy_detection import CopyMatch
from bigrade.reporting.analytics.statistics import (
    ClassReport,
    CommonMistake,
    HistogramBin,
    QuestionStatistics,
)
from bigrade.reporting.messages.class_report import (
    format_probability,
    format_suspected_cause,
    format_verdict_title,
)

MAX_ROW_COUNT = 10
MAX_LISTED_NAMES = 3
BAR_WIDTH = 40  # characters


def format_report_json(report: ClassReport, copy_matches: list[CopyMatch] | None) -> str:
    matches = None if copy_matches is None else [match.to_json() for match in copy_matches]
    return json.dumps(report.to_json() | {"fit_a_classmate": matches})


def format_report(report: ClassReport, copy_matches: list[CopyMatch] | None) -> str:
    """Return the report as text. The last table is omitted if `copy_matches` is None."""
    sections = [
        _format_summary(report),
        _format_histogram(report.distribution),
        _format_questions(report.questions),
        _format_mistakes(report.mistakes),
        _format_unexplained(report.unexplained),
    ]
    if copy_matches is not None:
        sections.append(_format_copy_matches(copy_matches))
    return "\n\n".join(sections)


def _format_summary(report: ClassReport) -> str:
    lines = [
        f"{report.assignment}: {report.student_count:,} graded, out of {report.max_score:g}, "
        "before late penalties",
        ", ".join(f"{name} {_format_cell(value)}" for name, value in report.summary.items()),
    ]
    if count := report.incomplete_count:
        lines.append(f"{count:,} of the totals lack a score, and count what is known.")
    return "\n".join(lines)


def _format_histogram(bins: list[HistogramBin]) -> str:
    max_count = max((histogram_bin.student_count for histogram_bin in bins), default=0)
    rows = []
    for histogram_bin in bins:
        count = histogram_bin.student_count
        bar = "█" * math.ceil(BAR_WIDTH * count / max_count)
        rows.append((f"{histogram_bin.low:g} to {histogram_bin.high:g}", count, bar))
    return _format_table("Scores", [">points", ">students", ""], rows, max_rows=None)


def _format_questions(questions: list[QuestionStatistics]) -> str:
    headings = ["question", ">mean", ">of", ">difficulty", ">discrimination", ">waiting"]
    rows = [
        (
            statistics.question.id,
            statistics.mean,
            statistics.question.points,
            statistics.difficulty,
            statistics.discrimination,
            statistics.unscored_count,
        )
        for statistics in questions
    ]
    return _format_table("Questions", headings, rows, max_rows=None)


def _format_mistakes(findings: list[CommonMistake]) -> str:
    rows = [(finding.question, len(finding.students), finding.verdict.hint) for finding in findings]
    return _format_table("Commonest mistakes", ["question", ">students", "hint"], rows)


def _format_unexplained(findings: list[CommonMistake]) -> str:
    headings = ["question", ">students", "behaviour", "such as", "look for"]
    rows = [
        (
            finding.question,
            len(finding.students),
            format_verdict_title(finding.verdict),
            finding.students[0],
            format_suspected_cause(finding),
        )
        for finding in findings
    ]
    return _format_table("Large groups that match no known mistake", headings, rows)


def _format_copy_matches(matches: list[CopyMatch]) -> str:
    headings = ["student", "questions", "classmates", ">that one by chance", ">anyone by chance"]
    rows = [
        (
            match.student,
            match.questions,
            match.classmates,
            format_probability(match.chance_each),
            format_probability(match.chance_any),
        )
        for match in matches
    ]
    return _format_table("Hand answers that fit a classmate's numbers", headings, rows)


def _format_table(
    title: str,
    headings: list[str],
    rows: Sequence[Sequence[object]],
    max_rows: int | None = MAX_ROW_COUNT,
) -> str:
    """Format the first `max_rows` of `rows`. A heading that starts with ">" is right-aligned."""
    if not rows:
        return f"{title}: none"
    cells = [[heading.lstrip(">") for heading in headings]]
    cells += [[_format_cell(value) for value in row] for row in rows[:max_rows]]
    right_aligned = [index for index, heading in enumerate(headings) if heading.startswith(">")]
    lines = [title, format_columns(cells, right_aligned=right_aligned)]
    if omitted_count := len(rows) - len(rows[:max_rows]):
        lines.append(f"and {omitted_count} more, which --json lists")
    return "\n".join(lines)


def _format_cell(value: object) -> str:
    if isinstance(value, list):
        omitted_count = len(value) - MAX_LISTED_NAMES
        suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
        return ", ".join(value[:MAX_LISTED_NAMES]) + suffix
    if isinstance(value, float):
        return f"{round(value, 2) + 0:g}"  # adding 0 normalises -0.0
    return "–" if value is None else str(value)
