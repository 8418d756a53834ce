"""The database of a course: attempts, results, manual grades and deadlines. All SQL is here.

Open a `Gradebook` and pass it to these functions. Each runs in one transaction, and calls inside
`with gradebook.write_transaction():` share one. docs/gradebook.md explains the model.
"""

from bigrade.gradebook.assignment_dates import (
    AssignmentDates,
    load_assignment_dates,
    set_release_time,
)
from bigrade.gradebook.assignment_grades import (
    GradeView,
    find_assignment_grade,
    load_assignment_grades,
)
from bigrade.gradebook.attempts import (
    StoredFileError,
    find_current_result,
    load_attempts,
    load_metadata_files,
    load_submission,
    load_ungraded_attempts,
)
from bigrade.gradebook.audit_log import SYSTEM_ACTOR, AuditEntry, load_audit_log
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.manual_grade_actions import (
    GradeConflictError,
    flush_formgrader_queue,
    resolve_submission,
    set_manual_grades,
    undo_action,
)
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.overrides import set_due_date, set_excused, set_extension
from bigrade.gradebook.questions import load_questions
from bigrade.gradebook.registration import load_source_cells, register_assignment
from bigrade.gradebook.responses import (
    ManualGradeCache,
    StudentResponse,
    load_manual_grades,
    load_responses,
)
from bigrade.gradebook.results import repair_storage, store_results
from bigrade.gradebook.roster import enrol_students
from bigrade.gradebook.score_changes import (
    ScoreChange,
    compare_grades,
    load_score_changes,
    pop_unreported_changes,
)
from bigrade.gradebook.score_recording import ScoreAction, track_score_changes
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.manual_grade import (
    NO_MANUAL_GRADE,
    WHOLE_SUBMISSION,
    ManualGrade,
    RubricSelection,
    format_rubric_line,
)
from bigrade.gradebook.scoring.scores import AssignmentGrade, QuestionScore
from bigrade.gradebook.students import (
    StudentRecord,
    has_roster,
    load_students,
    resolve_student_ids,
    validate_student_id,
)
from bigrade.gradebook.submission_import import (
    import_submissions,
)
from bigrade.gradebook.uploads import submit_attempt

__all__ = [
    "NO_MANUAL_GRADE",
    "SYSTEM_ACTOR",
    "WHOLE_SUBMISSION",
    "AssignmentDates",
    "AssignmentGrade",
    "Attempt",
    "AuditEntry",
    "GradeConflictError",
    "GradeView",
    "Gradebook",
    "ManualGrade",
    "ManualGradeCache",
    "QuestionScore",
    "RubricSelection",
    "ScoreAction",
    "ScoreChange",
    "StoredFileError",
    "StudentRecord",
    "StudentResponse",
    "compare_grades",
    "compute_short_hash",
    "enrol_students",
    "find_assignment_grade",
    "find_current_result",
    "flush_formgrader_queue",
    "format_rubric_line",
    "has_roster",
    "import_submissions",
    "load_assignment_dates",
    "load_assignment_grades",
    "load_attempts",
    "load_audit_log",
    "load_manual_grades",
    "load_metadata_files",
    "load_questions",
    "load_responses",
    "load_score_changes",
    "load_source_cells",
    "load_students",
    "load_submission",
    "load_ungraded_attempts",
    "pop_unreported_changes",
    "register_assignment",
    "repair_storage",
    "resolve_student_ids",
    "resolve_submission",
    "set_due_date",
    "set_excused",
    "set_extension",
    "set_manual_grades",
    "set_release_time",
    "store_results",
    "submit_attempt",
    "track_score_changes",
    "undo_action",
    "update_nbgrader_projection",
    "validate_student_id",
]
