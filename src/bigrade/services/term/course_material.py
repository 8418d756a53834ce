"""Decides which files of a course are its material, and so belong in the next term."""

import ast
import re
import tokenize
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from bigrade.course import Course
from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.exchange.archive import ZIP_ERRORS
from bigrade.gradebook import Gradebook, load_students
from bigrade.gradebook.transfer import list_database_files

_MATERIAL_DIRECTORIES = ("solutions", "assignments", "graders", "reference")
# Lower-case names of the files in the course's root directory that are material.
_ROOT_FILE_PATTERNS = (
    *("*.py", "autotests.yml", "header*.ipynb", "footer*.ipynb"),
    *("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "makefile", "dockerfile"),
    *("requirements*.txt", "requirements*.lock", "uv.lock", "poetry.lock", "environment.y*ml"),
    *("readme", "readme.*", "licen[cs]e*", ".gitignore", ".gitattributes", ".python-version"),
)
# Left by a killed `archive`, and by copies of the gradebook.
_LEFTOVER_PATTERN = re.compile(r"(^|/)(\.archive-[^/]*|gradebook\.db[^/]*)(/|$)")
_GRADEBOOK_MARKERS = (b"SQLite format 3\0", b"CREATE TABLE submitted_notebook")
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".xlsx", ".ods", ".zip", ".bak")
_PATH_CALL_PATTERN = re.compile(r"path|dir|glob|open|with_name", re.IGNORECASE)
_MAX_SCANNED_BYTES = 1 << 20
_IDENTIFIER_PATTERN = re.compile(r"[\w.@+'-]+")


class MaterialFilter:
    """An allow-list of paths, less the files in them that are records of students."""

    def __init__(self, course: Course) -> None:
        self._course = course
        self._students = _load_student_identifiers(course)
        packages = [path.parent.name for path in course.root.glob("*/__init__.py")]
        self._allowed_paths = {
            PurePosixPath(path) for path in (*_MATERIAL_DIRECTORIES, *packages)
        } | set(_iterate_referenced_paths(course, packages))

    def is_material(self, name: str) -> bool:
        """Return whether the file or directory at the relative path `name` is course material."""
        path, relative_path = self._course.root / name, PurePosixPath(name)
        is_allowed = not self._allowed_paths.isdisjoint((relative_path, *relative_path.parents))
        if "/" not in name and path.is_file():
            is_allowed |= any(fnmatchcase(name.lower(), each) for each in _ROOT_FILE_PATTERNS)
        if not is_allowed or _LEFTOVER_PATTERN.search(name):
            return False
        return path.is_dir() or self._is_released(name) or not self._is_student_record(path)

    def _is_released(self, name: str) -> bool:
        """A data set that students receive is material, even if it has their names in it."""
        directory, _, rest = name.partition("/")
        is_in_assignment = directory in ("solutions", "assignments") and "/" in rest
        root = self._course.root
        return is_in_assignment and all(
            (root / each / rest).is_file() for each in ("solutions", "assignments")
        )

    def _is_student_record(self, path: Path) -> bool:
        """Return whether `path` is a gradebook, or a list that names half of the class."""
        with path.open("rb") as file:
            data = file.read(_MAX_SCANNED_BYTES)
        if data.startswith(_GRADEBOOK_MARKERS[0]):
            return _GRADEBOOK_MARKERS[1] in data
        if not self._students or path.suffix.lower() not in _TABLE_SUFFIXES:
            return False
        text = _read_searchable_text(path, data).lower()
        # An LMS joins a student's id to a file's name with underscores.
        words = {*_IDENTIFIER_PATTERN.findall(text), *re.findall(r"[^\W_]+", text)}
        named_count = sum(not words.isdisjoint(identifiers) for identifiers in self._students)
        return 2 * named_count >= len(self._students)


def _read_searchable_text(path: Path, data: bytes) -> str:
    """Return the text in `data`, or the entry names and spreadsheet strings of a zip file."""
    if not data.startswith(b"PK"):
        is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        return data.decode("utf-16" if is_utf16 else "utf-8", errors="replace")
    texts: list[str] = []
    with suppress(*ZIP_ERRORS), zipfile.ZipFile(path) as archive:
        texts += archive.namelist()
        for name in {"xl/sharedStrings.xml", "xl/worksheets/sheet1.xml", "content.xml"} & set(
            texts
        ):
            with archive.open(name) as file:
                texts.append(
                    re.sub("<[^>]*>", " ", file.read(_MAX_SCANNED_BYTES).decode(errors="replace"))
                )
    return "\n".join(texts)


def _load_student_identifiers(course: Course) -> list[set[str]]:
    """Return each student's login, email and LMS id, in lower case."""
    if not course.settings.database and not list_database_files(course)[0].exists():
        return []
    with Gradebook(course) as gradebook:
        return [
            {text.lower() for text in (student.id, student.email, student.lms_user_id) if text}
            for student in load_students(gradebook)
        ]


def _iterate_referenced_paths(course: Course, packages: Collection[str]) -> Iterator[PurePosixPath]:
    """Yield the paths in the course that its settings, graders or reference name."""
    root = course.root
    texts = [*course.data_directories]
    sources = [root / CONFIG_FILE_NAME, root / "nbgrader_config.py", root / "conftest.py"]
    for directory in {"graders", "reference", *packages}:
        sources += (root / directory).rglob("*.py")
    for source in sources:
        texts += _iterate_path_candidates(source)
    for text in set(texts):
        with suppress(OSError, ValueError):  # not a valid path, or outside the course
            path = (root / re.sub(r"^(\.\./)+", "", text)).relative_to(root)
            if path.parts and ".." not in path.parts and (root / path).exists():
                yield PurePosixPath(path)


def _iterate_path_candidates(source: Path) -> Iterator[str]:
    """Yield the imported modules of `source`, and its strings that are used as paths."""
    try:
        with tokenize.open(source) as file:
            tree = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):
        return
    for statement in tree.body:
        # nbgrader's other settings name the files that it writes: exports, logs and downloads.
        is_nbgrader_setting = re.match(r"c\.(?!IncludeHeaderFooter)", ast.unparse(statement))
        if source.name == "nbgrader_config.py" and is_nbgrader_setting:
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.Constant):
                yield from (text for text in _get_strings([node]) if set(text) & set("./"))
            elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
                yield from _get_strings([node.right])
            elif isinstance(node, ast.Call) and _PATH_CALL_PATTERN.search(ast.unparse(node.func)):
                yield from _get_strings(node.args)
            elif isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module.partition(".")[0]


def _get_strings(nodes: Collection[ast.expr]) -> list[str]:
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return [value for value in values if isinstance(value, str)]
