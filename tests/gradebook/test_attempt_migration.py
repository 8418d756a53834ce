"""Migration 0003 replaces the sentences that format 1 compared with attempt rows."""

from pathlib import Path

import sqlalchemy as sql
from alembic import command, config

from bigrade import gradebook as gb
from bigrade.gradebook import migrations
from bigrade.gradebook.submission_export import load_exports
from tests.gradebook.factories import build_course, on_both_databases

BLANK = "No question is answered. Save your notebook and submit again."
UNREADABLE = "This cannot be graded as it is. Put it right and submit again."
TIMESTAMP_ERROR = "in timestamp.txt, 'soon' is not a date with a time of day"
FORMAT_1_ROWS = [  # origin, told, remark
    ("ann", BLANK, None),
    ("ann", f"{UNREADABLE}\nCheck: the file is empty.", None),
    ("ann", "", None),
    ("bob", f"Left out: a.txt.\n{BLANK}", None),
    ("bob", f"{BLANK}.ipynb is taken to be work.ipynb.", None),
    ("bob", None, "there is no timestamp.txt"),
    ("cy", None, TIMESTAMP_ERROR),
]


def create_format_1_gradebook(course):
    engine = sql.create_engine(course.database_url)
    statement = sql.text(
        "INSERT INTO bigrade_attempt (assignment, student, digest, origin, told, remark, faulty, "
        "stamps) VALUES ('ps1', :origin, 'digest', :origin, :told, :remark, false, :stamps)"
    )
    with engine.begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(settings, "0001")
        for origin, told, remark in FORMAT_1_ROWS:
            values = {"origin": origin, "told": told, "remark": remark, "stamps": b"\x80"}
            connection.execute(statement, values)
    engine.dispose()


@on_both_databases
def test_format_1_sentences_become_columns(tmp_path, database):
    course = build_course(tmp_path, database=database)
    create_format_1_gradebook(course)
    with gb.Gradebook(course) as gradebook:
        attempts, exports = gb.load_attempts(gradebook), load_exports(gradebook, "ps1")
    assert [each.is_blank_or_unreadable for each in attempts] == [True] * 2 + [False] * 5
    assert [each.timestamp_error for each in attempts] == [None] * 6 + [TIMESTAMP_ERROR]
    assert [each.receipt_text for each in attempts] == [told for _, told, _ in FORMAT_1_ROWS]
    # Only ann's directory was last written by an upload.
    assert {name: export.attempt_id for name, export in exports.items()} == {"ann": attempts[2].id}
