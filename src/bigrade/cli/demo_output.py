"""Prints the progress and results of `bigrade demo`."""

import shlex
from collections import Counter
from pathlib import Path
from statistics import mean

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Column, Table

from bigrade import gradebook as gb
from bigrade.authoring.scaffold import STARTER_DIRECTORY
from bigrade.course import Course
from bigrade.services.demo import GRADES_FILENAME, run_demo

MAX_TABLE_ROWS = 12


def show_demo(source: Course | None, directory: Path, student_count: int) -> None:
    console = Console(markup=False, highlight=False)
    if source is None:
        console.print("There is no course here, so this is the starter course.")
        source = Course.load(STARTER_DIRECTORY)
    name = source.settings.title or source.id
    console.print(f"{name}: grading {student_count} simulated students\n", style="bold")
    columns = (
        SpinnerColumn(finished_text="[green]✓"),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[stage]}", style="dim"),
    )
    with Progress(*columns, console=console, refresh_per_second=5) as progress_bars:
        tasks = {
            a: progress_bars.add_task(a, total=student_count, stage="") for a in source.assignments
        }

        def report_progress(assignment: str, stage: str, graded_count: int) -> None:
            progress_bars.update(tasks[assignment], completed=graded_count, stage=stage)

        course = run_demo(source, directory, student_count, report_progress)
    with gb.Gradebook(course) as gradebook:
        grades = gb.load_assignment_grades(gradebook)
        console.print(_build_grades_table(gb.load_students(gradebook), grades))
    _print_findings(console, grades)
    _print_output_paths(console, course, grades)


def _build_grades_table(
    students: list[gb.StudentRecord], grades: list[gb.AssignmentGrade]
) -> Table:
    max_scores = {grade.assignment: grade.max_score for grade in grades}
    grades_by_key = {(grade.student, grade.assignment): grade for grade in grades}
    table = Table(
        Column("Student", no_wrap=True),
        *(
            Column(f"{a.split('-')[0]}\n/ {max_score:g}", justify="right")
            for a, max_score in max_scores.items()
        ),
        box=box.SIMPLE_HEAD,
    )
    for student in students[:MAX_TABLE_ROWS]:
        scores = (_format_score(grades_by_key[student.id, assignment]) for assignment in max_scores)
        table.add_row(f"{student.id} {student.first_name} {student.last_name}", *scores)
    if len(students) > MAX_TABLE_ROWS:
        table.add_row(f"and {len(students) - MAX_TABLE_ROWS:,} more", style="dim")
    final_scores = [
        [
            grade.score or 0
            for grade in grades
            if grade.assignment == assignment and not grade.is_held
        ]
        for assignment in max_scores
    ]
    table.add_row("Mean", *(f"{mean(s):.1f} " if s else "" for s in final_scores), style="bold")
    return table


def _format_score(grade: gb.AssignmentGrade) -> str:
    return "held " if grade.is_held else f"{grade.score:.1f}{'*' if grade.penalty else ' '}"


def _print_findings(console: Console, grades: list[gb.AssignmentGrade]) -> None:
    held_count = sum(grade.is_held for grade in grades)
    late_count = sum(bool(grade.penalty) for grade in grades)
    console.print(
        f"{len(grades):,} submissions: {late_count:,} with a late penalty (*), "
        f"{held_count:,} held for a TA and left out of the means.\n"
    )
    hints = Counter(
        (name, score.hint)
        for grade in grades
        for name, score in grade.questions.items()
        if score.hint
    )
    if hints:
        console.print("The commonest mistakes", style="bold")
        table = Table.grid(Column(justify="right"), Column(style="cyan"), "", padding=(0, 2))
        for (name, hint), count in hints.most_common(3):
            table.add_row(f"  {count}×", name, hint)
        console.print(table, "")


def _print_output_paths(console: Console, course: Course, grades: list[gb.AssignmentGrade]) -> None:
    def rank_as_sample(grade: gb.AssignmentGrade) -> tuple[bool, int]:
        return not grade.is_held, sum(bool(score.hint) for score in grade.questions.values())

    sample = max(grades, key=rank_as_sample)
    page = min((course.root / "feedback" / sample.student / sample.assignment).glob("*.html"))
    root = shlex.quote(str(course.root))
    console.print(f"The results are in {course.root}", style="bold", soft_wrap=True)
    for label, location in (
        ("Grade table", course.root / GRADES_FILENAME),
        ("Gradebook", course.root / "gradebook.db"),
        ("Feedback", course.root / "feedback"),
        ("One page", page.as_uri()),
        ("Try next", f"bigrade --course {root} report {shlex.quote(sample.assignment)}"),
    ):
        console.print(f"  {label:<12} {location}", soft_wrap=True)
