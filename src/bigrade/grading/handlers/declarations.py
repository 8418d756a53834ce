"""Handles `ListDeclarations`."""

from bigrade.checks.exercise import Exercise
from bigrade.checks.suite import Suite
from bigrade.grading.generated_files import encode_json_file
from bigrade.grading.requests import GraderDeclarations
from bigrade.models.errors import GradingError, ValidationError


def list_declarations(suite: Suite, course_id: str) -> GraderDeclarations:
    declarations = GraderDeclarations({}, {}, {})
    for name, question in suite.questions.items():
        if isinstance(question, Exercise):
            declarations.has_checks[name] = suite.has_checks(name)
            continue
        declarations.has_checks[name] = True
        for filename, entries in question.build_release_files(course_id).items():
            declarations.tables.setdefault(filename, {}).update(entries)
    for filename, generate in suite.generated_files.items():
        if filename in declarations.tables or "/" in filename or filename.endswith(".ipynb"):
            raise ValidationError(f"@generated({filename!r}) needs a plain file name of its own.")
        try:
            declarations.generated_files[filename] = encode_json_file(generate())
        except Exception as error:
            traceback = suite.format_traceback(error)
            raise GradingError(f"@generated({filename!r}) failed:\n{traceback}") from None
    return declarations
