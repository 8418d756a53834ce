"""`nbgrader export`, with held and missing work left blank and the late policy applied."""

from pathlib import Path
from typing import Any

from nbgrader.plugins import ExportPlugin

from bigrade.course import Course
from bigrade.gradebook import Gradebook
from bigrade.grading.backends.factory import create_backend
from bigrade.models.errors import BigradeError
from bigrade.services.term.export import export_grades
from bigrade.services.term.export_formatting import format_export_warnings


class GradeExportPlugin(ExportPlugin):  # type: ignore[misc]
    def export(self, gradebook: Any) -> None:
        """Export bigrade's totals, since nbgrader's `gradebook` counts an unknown score as 0."""
        path = Path(self.to or "grades.csv")
        assignments, students = list(map(str, self.assignment)), list(map(str, self.student))
        try:
            course = Course.load(Path(self.parent.coursedir.root))
            with (
                Gradebook(course) as course_gradebook,
                create_backend(course.settings.scheduler) as backend,
            ):
                export = export_grades(
                    course_gradebook, "csv", assignments, students, backend=backend
                )
            export.write_file(path)
        except (BigradeError, OSError) as error:
            self.parent.fail("%s", error)
        self.log.info("Exported the grades to %s", path)
        for warning in format_export_warnings(export):
            self.log.warning("%s", warning)
