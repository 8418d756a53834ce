"""Commands for the roster, deadlines, grade export and term archives."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bigrade.cli import collection
from bigrade.cli.arguments import Assignment, JsonFlag, OptionalAssignment, load_course
from bigrade.cli.term_support import (
    ALLOW_UTC_OFFSETS,
    StudentArgument,
    open_gradebook,
    print_lines,
    print_report,
    read_table_file,
)
from bigrade.cli.terminal import format_columns
from bigrade.models.errors import ValidationError

app = typer.Typer()
roster_app = typer.Typer(no_args_is_help=True, help="Import, list and change the roster.")
app.add_typer(roster_app, name="roster")
app.add_typer(collection.app)

TimeArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="WHEN", help="Such as '2027-03-01 23:59' or 'Friday 5pm'."),
]
NewDirectoryArgument = Annotated[
    Path, typer.Argument(metavar="DIR", help="A new or empty directory.")
]


class ExportFormat(StrEnum):
    csv = "csv"
    canvas = "canvas"
    moodle = "moodle"


@roster_app.command("import")
def import_roster(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or xlsx file.")],
    drop_absent: Annotated[
        bool, typer.Option("--drop-absent", help="Drop students who are not in the file.")
    ] = False,
    id_column: Annotated[
        str | None, typer.Option(metavar="HEADING", help="The column that holds the logins.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
) -> None:
    """Add and update students from Canvas, Moodle or a spreadsheet."""
    from bigrade.services.term import formatting, roster

    data = read_table_file(file)
    with open_gradebook(context) as gradebook:
        result = roster.import_roster(
            gradebook, data, drop_absent=drop_absent, id_column=id_column, dry_run=dry_run
        )
    print_report(formatting.format_roster_import(result), result.score_changes)


@roster_app.command("list")
def list_roster(
    context: typer.Context,
    as_json: JsonFlag = False,
    dropped: Annotated[bool, typer.Option("--dropped", help="List those dropped.")] = False,
) -> None:
    """List the students."""
    import json

    from bigrade.services.term import roster

    keys = ("id", "first_name", "last_name", "email")
    with open_gradebook(context) as gradebook:
        records = roster.list_roster(gradebook, dropped)
    rows = [(record.id, record.first_name, record.last_name, record.email) for record in records]
    if as_json:
        objects = (json.dumps(dict(zip(keys, row, strict=True))) for row in rows)
        typer.echo("[" + ",\n ".join(objects) + "]")
    elif rows:
        typer.echo(format_columns([keys, *(tuple(value or "" for value in row) for row in rows)]))
    else:
        print_lines(["Nobody has been dropped." if dropped else "Nobody is on the roster."])


@roster_app.command("add")
def add_student(
    context: typer.Context,
    login: Annotated[str, typer.Argument(metavar="LOGIN")],
    first_name: str | None = None,
    last_name: str | None = None,
    email: str | None = None,
) -> None:
    """Enrol one student, bring one back, or correct their details."""
    from bigrade.gradebook import StudentRecord
    from bigrade.services.term import formatting, roster

    with open_gradebook(context) as gradebook:
        result = roster.add_student(gradebook, StudentRecord(login, first_name, last_name, email))
    print_report(formatting.format_student_addition(result), result.score_changes)


@roster_app.command("drop")
def drop_student(context: typer.Context, student: StudentArgument) -> None:
    """Drop one student. Their work is kept."""
    from bigrade.services.term import formatting, roster

    with open_gradebook(context) as gradebook:
        print_lines(formatting.format_student_drop(roster.drop_student(gradebook, student)))


@app.command("due", context_settings=ALLOW_UTC_OFFSETS)
def set_or_show_deadline(
    context: typer.Context,
    assignment: OptionalAssignment = None,
    date_words: TimeArgument = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="Go back to the date in course_config.py.")
    ] = False,
) -> None:
    """Set a deadline or, with no date, show it."""
    from bigrade.services.term import deadlines, formatting

    with open_gradebook(context) as gradebook:
        zone = gradebook.course.settings.zone
        if date_words or clear:
            due_text = _join_date_words(date_words, clear)
            update = deadlines.set_deadline(gradebook, assignment or "", due_text)
            print_report(formatting.format_deadline_update(update, zone), update.score_changes)
        else:
            overview = deadlines.load_deadline_overview(gradebook, assignment)
            print_lines(formatting.format_deadline_overview(overview, zone))


@app.command("extend", context_settings=ALLOW_UTC_OFFSETS)
def set_extension(
    context: typer.Context,
    assignment: Assignment,
    student: StudentArgument,
    date_words: TimeArgument = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the extension.")] = False,
) -> None:
    """Give one student a later deadline."""
    from bigrade.services.term import deadlines, formatting

    with open_gradebook(context) as gradebook:
        due_text = _join_date_words(date_words, clear)
        update = deadlines.set_extension(gradebook, assignment, student, due_text)
    zone = gradebook.course.settings.zone
    print_report(formatting.format_extension_update(update, zone), update.score_changes)


@app.command("excuse")
def excuse_student(
    context: typer.Context,
    assignment: Assignment,
    student: StudentArgument,
    clear: Annotated[bool, typer.Option("--clear", help="Make it count again.")] = False,
) -> None:
    """Excuse one student from an assignment."""
    from bigrade.services.term import deadlines, formatting

    with open_gradebook(context) as gradebook:
        update = deadlines.set_excused(gradebook, assignment, student, not clear)
    print_report(formatting.format_excusal_update(update), update.score_changes)


@app.command("late")
def set_or_show_late_policy(
    context: typer.Context,
    grace_minutes: Annotated[str | None, typer.Option(metavar="N")] = None,
    percent_per_day: Annotated[str | None, typer.Option(metavar="N")] = None,
    cutoff_days: Annotated[str | None, typer.Option(metavar="N|none")] = None,
    slip_days: Annotated[str | None, typer.Option(metavar="N")] = None,
    attempt: Annotated[str | None, typer.Option(metavar="better|last|last_on_time|best")] = None,
) -> None:
    """Show the late policy, or change it in course_config.py."""
    from bigrade.services.term import formatting
    from bigrade.services.term.late_policy_editor import update_late_policy

    course = load_course(context)
    field_texts = {name: text for name, text in context.params.items() if text is not None}
    if field_texts:
        update = update_late_policy(course, field_texts)
        print_report(formatting.format_late_policy_update(update), update.score_changes)
    else:
        print_lines(formatting.format_late_policy(course.settings.late))


@app.command("export")
def export_grades(
    context: typer.Context,
    export_format: Annotated[
        ExportFormat, typer.Option("--format", help="The system that will read the file.")
    ] = ExportFormat.csv,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
    assignment: Annotated[
        list[str] | None, typer.Option(metavar="A", help="Only this one. May be repeated.")
    ] = None,
    skip_incomplete: Annotated[
        bool,
        typer.Option("--skip-incomplete", help="For an LMS: leave out students who have a blank."),
    ] = False,
) -> None:
    """Regrade stale work, and write the grades as plain CSV, or for Canvas or Moodle."""
    from bigrade.grading.backends.factory import create_backend
    from bigrade.services.term import export, export_formatting

    with (
        open_gradebook(context) as gradebook,
        create_backend(gradebook.course.settings.scheduler) as backend,
    ):
        result = export.export_grades(
            gradebook,
            export_format.value,
            assignment or (),
            backend=backend,
            skip_incomplete=skip_incomplete,
        )
    lines = export_formatting.format_export_warnings(result)
    if output:
        result.write_file(output)
        lines.append(f"Wrote {output}.")
    else:
        sys.stdout.buffer.write(result.text.encode())
        sys.stdout.flush()
    print_lines(lines, to_stderr=True)


@app.command("archive")
def create_archive(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The zip file to write.")],
) -> None:
    """Save the whole term in one file."""
    from bigrade.services.term import archive, formatting

    with open_gradebook(context) as gradebook:
        print_lines(formatting.format_created_archive(archive.create_archive(gradebook, file)))


@app.command("restore")
def restore_archive(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `bigrade archive` wrote.")],
    directory: NewDirectoryArgument,
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An empty PostgreSQL database. Default: gradebook.db."),
    ] = None,
) -> None:
    """Restore an archived term in a new directory."""
    from bigrade.services.term import archive, formatting

    with file.open("rb") as source:
        result = archive.restore_archive(source, directory, database)
    print_lines(formatting.format_restored_archive(result))


@app.command("new-term")
def create_next_term(
    context: typer.Context,
    directory: NewDirectoryArgument,
    course_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Its course_id. Default: the same.")
    ] = None,
) -> None:
    """Start the next term from this course, with a new secret."""
    from bigrade.services.term import course_copy, formatting

    term = course_copy.create_next_term(load_course(context), directory, course_id)
    print_lines(formatting.format_created_term(term))


def _join_date_words(words: list[str] | None, clear: bool) -> str | None:
    if bool(words) == clear:
        raise ValidationError("Give either a date or --clear.")
    return " ".join(words) if words else None
