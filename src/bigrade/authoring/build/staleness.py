"""Determines whether a build would change anything, without building."""

from collections.abc import Sequence

from bigrade.authoring.build.draft import ReleaseDraft, start_drafts
from bigrade.authoring.build.release import list_stale_files
from bigrade.authoring.source_state import (
    BuildRecord,
    compute_source_digest,
    load_build_record,
    read_source_fingerprints,
    save_build_record,
)
from bigrade.course import Course
from bigrade.grading.backends.base import Backend
from bigrade.models.errors import BigradeError
from bigrade.notebook.parsing import parse_notebook
from bigrade.notebook.template import create_template, has_autotests


def is_built(course: Course, assignment: str) -> bool:
    return any(course.get_release_directory(assignment).glob("[!.]*.ipynb"))


def compare_builds(
    course: Course, assignments: Sequence[str], backend: Backend
) -> dict[str, BuildRecord]:
    """Return how a build would change each of `assignments`. Only changed sources are drafted."""
    records, sources = {}, {}
    for assignment in assignments:
        fingerprints = read_source_fingerprints(course, assignment)
        record = load_build_record(course, assignment)
        digest = compute_source_digest(course, assignment, fingerprints)
        if record and record.source_digest == digest:
            records[assignment] = record
        else:
            sources[assignment] = fingerprints, digest
    for assignment, get_draft in start_drafts(course, list(sources), backend) if sources else ():
        fingerprints, digest = sources[assignment]
        try:
            draft = get_draft()
            paths = list_stale_files(course, draft) or _list_unregistered_autotests(course, draft)
            record = BuildRecord(digest, tuple(paths))
        except (BigradeError, OSError) as error:
            record = BuildRecord(digest, error=str(error))
        save_build_record(course, assignment, fingerprints, record.stale_paths, record.error)
        records[assignment] = record
    return records


def _list_unregistered_autotests(course: Course, draft: ReleaseDraft) -> list[str]:
    """Return the notebooks whose AUTOTEST lines, which only a build expands, have changed."""
    from bigrade.gradebook import Gradebook, load_source_cells

    assignment = draft.template.assignment
    names = [f"{notebook.name}.ipynb" for notebook in draft.template.notebooks]
    released = {name: parse_notebook(draft.files[name]) for name in names}
    unexpanded = create_template(course, assignment, released, {})
    expansions = {
        (notebook.name, cell.released.grade_id): cell.full_source
        for source, notebook in zip(unexpanded.notebooks, draft.template.notebooks, strict=True)
        for source_cell, cell in zip(source.cells, notebook.cells, strict=True)
        if has_autotests(source_cell)
    }
    if not expansions:
        return []
    with Gradebook(course) as gradebook:
        registered = load_source_cells(gradebook, assignment)
    changed = {key[0] for key, source in expansions.items() if registered.get(key) != source}
    return [f"solutions/{assignment}/{name}.ipynb" for name in sorted(changed)]
