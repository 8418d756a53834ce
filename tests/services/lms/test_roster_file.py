import csv
import io

import openpyxl
import pytest

from bigrade.models.errors import BigradeError
from bigrade.services.lms import table_parser
from bigrade.services.lms.roster_file import parse_roster_file
from tests.services.term.driver import CANVAS_ROSTER, MOODLE_ROSTER, build_zip

PLAIN_ROSTER = (
    'id,first_name,last_name,email\n007,James,Bond,jb@uni.edu\nzoe,Zoë,"Doe, Jr.",z@uni.edu\n'
)
EXPECTED_STUDENTS = [
    ("007", "James", "Bond", "jb@uni.edu"),
    ("zoe", "Zoë", "Doe, Jr.", "z@uni.edu"),
]
ROWS = list(csv.reader(io.StringIO(PLAIN_ROSTER)))


def parse_students(content, *options):
    data = content.encode() if isinstance(content, str) else content
    records = parse_roster_file(data, *options).records
    return [(record.id, record.first_name, record.last_name, record.email) for record in records]


def rewrite_csv(text, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows(csv.reader(io.StringIO(text)))
    return output.getvalue()


def build_workbook(*sheets, edit=lambda sheet: None):
    workbook, output = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    edit(sheet)
    workbook.save(output)
    return output.getvalue()


FILE_VARIANTS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows": lambda text: rewrite_csv(text).encode("cp1252"),
    "Unicode text": lambda text: rewrite_csv(text, delimiter="\t").encode("utf-16"),
    "old Mac": lambda text: rewrite_csv(text, lineterminator="\r"),
    "semicolons": lambda text: "sep=;\n" + rewrite_csv(text, delimiter=";"),
    "all quoted": lambda text: rewrite_csv(text, quoting=csv.QUOTE_ALL),
    "a title and blank rows": lambda text: f"Class list\nName:,NLP\n\n{text},,,\n \n",
    "pasted twice": lambda text: text + text,
    "fenced": lambda text: f"```\n{text}```\n",
    "decomposed accents": lambda text: text.replace("ë", "e\u0308"),
}


@pytest.mark.parametrize(
    "text", [PLAIN_ROSTER, CANVAS_ROSTER, MOODLE_ROSTER], ids=["plain", "canvas", "moodle"]
)
@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_encoding_and_dialect_do_not_change_records(text, variant):
    assert parse_students(FILE_VARIANTS[variant](text)) == parse_students(text)


@pytest.mark.parametrize(
    "headings",
    [
        "id,first_name,last_name,email",
        "student,first,last,email",
        " Student ID , GIVEN NAME ,Surname,E-mail",
        "Anmeldename,Vorname,Nachname,E-Mail-Adresse",
    ],
)
def test_recognises_heading_aliases(headings):
    assert parse_students(headings + PLAIN_ROSTER[PLAIN_ROSTER.index("\n") :]) == EXPECTED_STUDENTS


def test_canvas_gradebook_uses_login_as_id_and_skips_placeholder_rows():
    assert parse_students(CANVAS_ROSTER) == [
        ("007", "James", "Bond", None),
        ("AB12", "Zoë", "Müller", None),
        ("a.b@uni.edu", "Jane", "Doe, Jr.", None),
        ("eve", "Eve", "=SUM(A1)", None),
    ]


def test_canvas_may_split_names_and_leave_out_the_sis_user_id():
    text = "LastName,FirstName,ID,SIS Login ID,Section\n    Points Possible,,,,\nLi,Wei,5.0,wli,A"
    (record,) = parse_roster_file(text.encode()).records
    assert (record.id, record.last_name, record.lms_user_id) == ("wli", "Li", "5")


@pytest.mark.parametrize(
    ("text", "login"),
    [
        ("First name,Surname,ID number,Username,Email address\nA,B,1,ab,a@b.c", "ab"),
        ("First name,Last name,ID number,Email address\nA,B,1,a@b.c", "1"),
        ("First name,Last name,ID number,Email address\nA,B,1,a@b.c\nC,D,,c@d.e", "a@b.c"),
        ("First name,Last name,Email address,Groups\nA,B,a@b.c,", "a@b.c"),
    ],
)
def test_moodle_ids_are_usernames_then_complete_id_numbers_then_addresses(text, login):
    assert parse_students(text)[0][0] == login


def test_any_column_can_be_named_as_the_id():
    assert parse_students("Kennung,id,name\nx9,1,Ada Lovelace", "kennung") == [
        ("x9", "Ada", "Lovelace", None)
    ]


@pytest.mark.parametrize("name", ["Doe, Jr., Jane", "Doe, Jane, Jr.", "Jane Doe, Jr."])
def test_name_suffix_is_part_of_last_name(name):
    assert parse_students(f'id,name\nj,"{name}"') == [("j", "Jane", "Doe, Jr.", None)]


def test_merges_ids_that_differ_in_case():
    assert parse_students("id,name,email\nAB12,Al Bo,\nab12,,a@b.c") == [
        ("AB12", "Al", "Bo", "a@b.c")
    ]


def test_a_workbook_is_read_from_the_sheet_that_has_the_table():
    def store_id_as_number(sheet):
        sheet["A3"], sheet["A3"].number_format, sheet["F3"] = 7, "000", "a note"

    assert (
        parse_students(
            build_workbook([["Notes"]], [["Class list"], *ROWS], edit=store_id_as_number)
        )
        == EXPECTED_STUDENTS
    )


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (PLAIN_ROSTER + ",No,Id,\n", "Row 4: id is empty"),
        (PLAIN_ROSTER + "\nZOE,Zed,,\n", "Row 5: ZOE is also in row 3, with the first name 'Zoë'"),
        (PLAIN_ROSTER + "../x,A,B,\n", "Row 4: '../x' cannot be a student's id"),
        (PLAIN_ROSTER + "Total: 2 students\n", "Row 4: 'Total: 2 students' is not a login"),
        (PLAIN_ROSTER + "1.23457E+11,A,B,\n", "Row 4: a spreadsheet has turned the id into"),
        (PLAIN_ROSTER + "x,Al,Doe, Jr.,a@b.c\n", "Row 4 has 5 cells"),
        (PLAIN_ROSTER + "x,Al,Doe, Jr.\n", "Row 4: 'Jr.' is not an email address"),
        (PLAIN_ROSTER + 'x,"Al,Doe,\ny,B,C,\n', "Row 4 opens a quotation mark"),
        (PLAIN_ROSTER + 'x,"Al,Doe,\ny,B",C,\n', "Row 4 opens a quotation mark"),
        (PLAIN_ROSTER + f"x,{'A' * 200},B,\n", "Row 4: the first name is longer"),
        ("Student,ID,Section\nAda,1,A", "no SIS Login ID"),
        ("first name,last name\nA,B", "No column holds a login"),
        ("ada,Ada,Lovelace", "no row of headings"),
        ("id,email\n", "no students"),
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        (b"\xd0\xcf\x11\xe0 and so on", "old or locked Excel"),
        (build_zip({"content.xml": ""}), "not an .xlsx"),
        (build_workbook(ROWS)[:900], "cannot be read as an .xlsx"),
        (build_workbook(ROWS, ROWS), "Both sheet 'Sheet1' and sheet 'Sheet2'"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and "\n" not in value else "",
)
def test_error_names_row_and_cause(content, expected_message):
    with pytest.raises(BigradeError) as error_info:
        parse_students(content)
    assert expected_message in str(error_info.value)


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("MAX_TABLE_BYTES", PLAIN_ROSTER),
        ("MAX_ROWS", PLAIN_ROSTER),
        ("MAX_UNPACKED_MB", build_workbook(ROWS)),
    ],
    ids=["bytes", "rows", "unpacked"],
)
def test_rejects_file_over_limit(monkeypatch, limit, content):
    monkeypatch.setattr(table_parser, limit, 0)
    with pytest.raises(BigradeError, match=r"limit|more than"):
        parse_students(content)
