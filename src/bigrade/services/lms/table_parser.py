"""Locates a table by its headings in a CSV or xlsx file, detecting the encoding and separator."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

import charset_normalizer

from bigrade.models.errors import BigradeError, LimitExceededError, ValidationError
from bigrade.notebook.submission import MB

MAX_TABLE_BYTES = 20 * MB
MAX_UNPACKED_MB = 200  # of a workbook
MAX_ROWS = 200_000
MAX_COLUMNS = 2000
MAX_TITLE_ROWS = 50
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # with more candidates, short files are misdetected

_END_SENTINEL = "\uffff"  # appended as a last row; an unclosed quote merges it into a cell
_NULL_VALUES = frozenset({"-", "--", "N/A", "n/a", "#N/A", "\\N"})
# A value escaped so that a spreadsheet keeps it as text, or an integer converted to a float.
_ESCAPED_VALUE_PATTERN = re.compile(r"""="(.*)"|'([=+@-].*|\d+)|(\d+)\.0""")

NumberedRows = Iterator[tuple[int, Sequence[str]]]  # with 1-based row numbers, as an editor shows


@dataclass(frozen=True)
class ParsedSpreadsheet:
    headings: Sequence[str]
    field_headings: dict[str, str]  # the heading under which each field was found
    rows: list[tuple[int, dict[str, str]]]  # each row's number, and its fields


def normalise_text(text: str) -> str:
    """Return the case-folded letters and digits of `text`: `E-mail` -> `email`, `Zoë` -> `zoe`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def parse_table(data: bytes, heading_aliases: Mapping[str, Sequence[str]]) -> ParsedSpreadsheet:
    """Parse `data`. `heading_aliases` lists each field's headings, in order of preference."""
    if len(data) > MAX_TABLE_BYTES:
        raise LimitExceededError(
            f"The file is past the limit of {MAX_TABLE_BYTES // MB} megabytes."
        )
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValidationError("This is an old or locked Excel file. Save it as .xlsx or CSV.")
    if not data.startswith(b"PK\x03\x04"):
        return _select_table(_build_csv_readers(data), heading_aliases, is_workbook=False)
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            return _select_table(_build_sheet_readers(data), heading_aliases, is_workbook=True)
    except BigradeError:
        raise
    except Exception as error:  # openpyxl has no specific exception for a damaged file
        raise ValidationError(f"This cannot be read as an .xlsx workbook: {error}") from None


def _select_table(
    readers: Mapping[str, Callable[[], NumberedRows]],
    heading_aliases: Mapping[str, Sequence[str]],
    is_workbook: bool,
) -> ParsedSpreadsheet:
    """Return the table whose heading row matches the most fields, among all `readers`.

    There is one reader for each candidate separator or visible sheet.
    """
    keys = {
        field: [normalise_text(name) for name in names] for field, names in heading_aliases.items()
    }
    candidates = [
        (columns, row_number, cells, name)
        for name, read_rows in readers.items()
        for row_number, cells in islice(read_rows(), MAX_TITLE_ROWS)
        if (columns := _find_columns(cells, keys))
    ]
    if not candidates:
        examples = ", ".join(names[0] for names in heading_aliases.values())
        raise ValidationError(
            f"The file has no row of headings. It needs some of these: {examples}."
        )
    columns, heading_row_number, headings, name = max(
        candidates, key=lambda candidate: len(candidate[0])
    )
    ambiguous_readers = [
        other
        for other_columns, _, _, other in candidates
        if other_columns == columns and other != name
    ]
    if ambiguous_readers and is_workbook:
        raise ValidationError(
            f"Both {name} and {ambiguous_readers[0]} have such a table. Save one as CSV."
        )
    headings = [_clean_cell(heading) for heading in headings]
    fields = {field: headings[index] for field, index in columns.items()}
    width = len(headings) if is_workbook else None  # ignore notes right of the table
    body = (
        (row_number, cells[:width])
        for row_number, cells in readers[name]()
        if row_number > heading_row_number
    )
    return ParsedSpreadsheet(headings, fields, list(_parse_records(body, headings, columns)))


def _find_columns(cells: Sequence[str], keys: Mapping[str, Sequence[str]]) -> dict[str, int]:
    cell_keys = [normalise_text(cell[:100]) for cell in cells[:MAX_COLUMNS]]
    indices = {
        field: next((cell_keys.index(key) for key in options if key in cell_keys), None)
        for field, options in keys.items()
    }
    return {field: index for field, index in indices.items() if index is not None}


def _parse_records(
    rows: NumberedRows, headings: Sequence[str], columns: Mapping[str, int]
) -> Iterator[tuple[int, dict[str, str]]]:
    heading_record = {field: headings[index] for field, index in columns.items()}
    for row_number, cells in rows:
        if row_number > MAX_ROWS:
            raise LimitExceededError(f"The file is past the limit of {MAX_ROWS:,} rows.")
        if not cells or cells[0].startswith("# "):
            continue
        raw_record = {field: "".join(cells[index : index + 1]) for field, index in columns.items()}
        if cells[-1].endswith(_END_SENTINEL) or any(map(_contains_rows, raw_record.values())):
            raise ValidationError(f"Row {row_number} opens a quotation mark and does not close it.")
        if "".join(cells[len(headings) :]).strip():
            raise ValidationError(
                f"Row {row_number} has {len(cells)} cells, but there are {len(headings)} headings. "
                "A name with a comma in it needs quotes."
            )
        record = {field: _clean_cell(cell) for field, cell in raw_record.items()}
        if any(map(str.isalnum, "".join(record.values()))) and record != heading_record:
            yield row_number, record


def _contains_rows(cell: str) -> bool:
    return "\n" in cell and len(re.findall("[,;\t|]", cell)) > 1


def _clean_cell(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", re.sub("[\u200b\u200e\u200f\ufeff]", "", cell))
    text = " ".join(cell.split())
    if match := _ESCAPED_VALUE_PATTERN.fullmatch(text):
        return "".join(match.groups(""))
    return "" if text in _NULL_VALUES else text


def _build_csv_readers(data: bytes) -> dict[str, Callable[[], NumberedRows]]:
    decoded = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise ValidationError(
            "This is not text that can be read. Save it as .xlsx or as CSV UTF-8."
        )
    if not (text := text.rstrip("\x1a \t\r\n")):
        raise ValidationError("The file is empty.")

    def build_reader(separator: str) -> Callable[[], NumberedRows]:
        return lambda: _parse_csv_rows(text, separator)

    return {separator: build_reader(separator) for separator in ",;\t|" if separator in f",{text}"}


def _parse_csv_rows(text: str, separator: str) -> NumberedRows:
    lines = io.StringIO(f"{text}\n{_END_SENTINEL}", newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    row_number = 0
    try:
        for row_number, cells in enumerate(reader, 1):
            if cells != [_END_SENTINEL]:
                yield row_number, cells
    except csv.Error:  # a cell exceeds csv.field_size_limit()
        yield row_number + 1, [_END_SENTINEL]


def _build_sheet_readers(data: bytes) -> dict[str, Callable[[], NumberedRows]]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_MB * MB:
            raise LimitExceededError(
                f"The workbook unpacks to more than {MAX_UNPACKED_MB} megabytes."
            )
        if "xl/workbook.xml" not in archive.namelist():
            raise ValidationError("This is not an .xlsx workbook. Save it as .xlsx or CSV.")
    workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)

    def build_reader(sheet: Any) -> Callable[[], NumberedRows]:
        sheet.reset_dimensions()  # some programs write them wrongly
        return lambda: enumerate(([_format_cell(cell) for cell in row] for row in sheet.rows), 1)

    visible_sheets = (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible")
    return {f"sheet {sheet.title!r}": build_reader(sheet) for sheet in visible_sheets}


def _format_cell(cell: Any) -> str:
    """Return the text of `cell`: integers keep their zero padding, and dates gain no time."""
    value = cell.value
    if isinstance(value, datetime) and "h" not in cell.number_format.lower():
        return str(value).removesuffix(" 00:00:00")
    if type(value) in (int, float) and value == int(value):
        number_format = cell.number_format
        return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)
    return "" if value is None else str(value)
