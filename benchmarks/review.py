"""Times the review pages on a large class, and counts a TA's input actions for each question.

Run from the checkout: python -m benchmarks.review [--students N] [--loads N] [--keep DIR]

A simulated class of 500 is graded on the course's ps2-bigram, and the actions are counted on it.
Its results are then copied to other ids up to the full size. Most answers get a manual grade,
because pages are slowest with many of those. Pages are timed over HTTP on loopback.
"""

import argparse
import gc
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from bigrade import gradebook as gb
from bigrade.authoring.build import build_assignment
from bigrade.authoring.simulation import write_simulated_class
from bigrade.course import Course
from bigrade.gradebook.publication import record_publication
from bigrade.gradebook.rubrics import RubricItem
from bigrade.grading.backends.local import LocalBackend
from bigrade.services.demo import copy_course
from bigrade.services.grading.batch import grade_assignment
from bigrade.services.grading.execution import MAX_BUFFERED_RESULTS
from bigrade.services.review import group_grading, groups, regrade_requests, rubric
from bigrade.services.review.context import ReviewState
from bigrade.web.sections import SECTIONS
from tests.web.review.client import ReviewClient
from tests.web.server import start_server

ASSIGNMENT = "ps2-bigram"
CODE_QUESTION, HAND_QUESTION, WRITTEN_QUESTION = "count_bigrams", "my_p_ad", "markov_limits"
CODE_QUESTIONS = [
    CODE_QUESTION,
    "row_probabilities",
    "sequence_probability",
    "average_nll",
    "sample_name",
]
SIMULATED_STUDENT_COUNT = 500
GROUP_SIZE = 500
REQUEST_COUNT = 100

QUEUE_PATH = f"review/{ASSIGNMENT}"
PAGE_PATHS = {  # "{}" stands for a student's alias
    "all assignments": "review",
    "queue": QUEUE_PATH,
    "a code question's groups": f"{QUEUE_PATH}/questions/{CODE_QUESTION}",
    "a hand question's groups": f"{QUEUE_PATH}/questions/{HAND_QUESTION}",
    "a written question's groups": f"{QUEUE_PATH}/questions/{WRITTEN_QUESTION}",
    "a group": f"{QUEUE_PATH}/questions/{CODE_QUESTION}/groups/{{}}",
    "a written answer": f"{QUEUE_PATH}/questions/{WRITTEN_QUESTION}/answers/{{}}",
    "a submission": f"{QUEUE_PATH}/submissions/{{}}",
    "requests": f"{QUEUE_PATH}/requests",
    "history": f"{QUEUE_PATH}/history",
    "history, last page": f"{QUEUE_PATH}/history?page=999999",  # it has the largest actions
    "report": f"{QUEUE_PATH}/report",
}
COURSE_PAGE_PATHS = {  # "{}" stands for a student's id
    "Assignments": "assignments",
    "Students": "students",
    "a student": "students/{}",
    "the score log": "changes",
}


def open_context(gradebook, write=False):
    return ReviewState().open_context(gradebook, ASSIGNMENT, "ta", write=write)


def print_action_counts(gradebook):
    """Count the keys, clicks and typed values needed to inspect, or grade, every wrong answer.

    bigrade: a click opens the first group. Enter accepts it and opens the next. Grading it takes
    the score, Tab, the comment and Ctrl+Enter.
    Formgrader's best case: Ctrl+Shift+. goes to the same field of the next submission with any
    failed test. Grading it takes the score, Tab and the comment.
    """
    failing_count = sum(
        any(
            score.status in ("partial", "failed", "unanswered")
            for score in grade.questions.values()
        )
        for grade in gb.load_assignment_grades(gradebook, ASSIGNMENT)
    )
    print(f"Actions for a class of {SIMULATED_STUDENT_COUNT}, here / in formgrader")
    with open_context(gradebook) as context:
        for name in CODE_QUESTIONS:
            question_groups = groups.list_groups(context, context.get_question(name))
            sizes = [len(group.students) for group in question_groups if group.is_unreviewed]
            inspecting = format_ratio(1 + len(sizes), failing_count)
            grading = format_ratio(1 + 4 * len(sizes), failing_count + 3 * sum(sizes))
            print(f"  {name:<22}look {inspecting}    mark and comment {grading}")


def format_ratio(numerator, denominator):
    return f"{numerator:3} / {denominator:4} = {numerator / denominator:.3f}"


def enlarge_class(gradebook, student_count):
    """Add students up to `student_count`, each with a copy of a simulated student's result."""
    attempts = gb.load_attempts(gradebook, ASSIGNMENT)
    results = cycle([gb.find_current_result(gradebook, attempt) for attempt in attempts])
    for number in range(SIMULATED_STUDENT_COUNT + 1, student_count + 1):
        directory = gradebook.course.root / "submitted" / f"s{number}" / ASSIGNMENT
        directory.mkdir(parents=True)
        (directory / "bigram.ipynb").write_text("A copy of another simulated student's work.")
    gb.import_submissions(gradebook, ASSIGNMENT)
    copies = [
        (attempt, replace(next(results), student=attempt.student))
        for attempt in gb.load_ungraded_attempts(gradebook, ASSIGNMENT)
    ]
    for start in range(0, len(copies), MAX_BUFFERED_RESULTS):
        gb.store_results(gradebook, copies[start : start + MAX_BUFFERED_RESULTS])


def add_manual_grades(gradebook):
    """Grade each question's three largest wrong groups, and 90% of one written question."""
    group_grade = gb.ManualGrade(0.5, "Close.")
    with open_context(gradebook, write=True) as context:
        for question in context.cohort.questions.values():
            question_groups = groups.list_groups(context, question)
            for group in [group for group in question_groups if group.verdict.is_wrong][:3]:
                version = group_grading.compute_group_version(context, group)
                group_grading.grade_group(context, question, group_grade, expected_version=version)
        question = context.get_question(WRITTEN_QUESTION)
        for text in ("Names the assumption", "Explains smoothing"):
            rubric.add_item(context, question, RubricItem(text, 1))
        written_rubric = rubric.load_rubric(context, question)
        students = list(context.aliases.by_student)
    for start in range(0, len(students) * 9 // 10, 10):
        grades = {}
        for offset, student in enumerate(students[start : start + 10]):
            comment = f"Note {start + offset}." if offset < 3 else ""
            grade_input = rubric.GradeInput(frozenset({1}), comment=comment)
            grades[student] = written_rubric.build_manual_grade(grade_input)
        gb.set_manual_grades(gradebook, ASSIGNMENT, WRITTEN_QUESTION, grades, actor="ta")


def add_regrade_requests(gradebook):
    record_publication(gradebook, ASSIGNMENT)
    grades = gb.load_assignment_grades(gradebook, ASSIGNMENT)
    for grade in islice((grade for grade in grades if not grade.is_held), REQUEST_COUNT):
        regrade_requests.create_request(
            gradebook, ASSIGNMENT, grade.student, CODE_QUESTION, "Please look again."
        )


def time_request(send, *args, **kwargs):
    """Return the wall and CPU milliseconds that `send(*args, **kwargs)` takes."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    page = send(*args, **kwargs)
    assert page.status == 200, page.text
    return 1e3 * (time.perf_counter() - wall_start), 1e3 * (time.process_time() - cpu_start)


def print_timings(label, timings):
    wall_ms, cpu_ms = np.percentile(timings, 95, axis=0)
    print(f"  {label:<34}{wall_ms:7.0f} ms   ({cpu_ms:.0f} ms of CPU)", flush=True)


def time_pages(server, gradebook, load_count):
    ta = ReviewClient(server, "ta")
    with open_context(gradebook) as context:
        aliases = list(context.aliases.by_student.values())
        student = context.aliases.get_student(aliases[0])
    print(f"Pages with {len(aliases):,} students")
    print_timings("the first, after a restart", [time_request(ta.get, QUEUE_PATH)])
    ta.get(f"{QUEUE_PATH}/report?wait=yes")

    def time_after_grading(path, client=ta):
        grades = {student: gb.ManualGrade(1, f"At {time.time()}.")}
        gb.set_manual_grades(
            gradebook, ASSIGNMENT, WRITTEN_QUESTION, grades, actor="another", replace_unseen=True
        )
        return time_request(client.get, path)

    print(f"  p95 of {load_count} loads, each just after another TA's mark:")
    for label, path in PAGE_PATHS.items():
        ta.get(path.format(aliases[0]))
        paths = map(path.format, aliases[-load_count:])
        print_timings(label, list(map(time_after_grading, paths)))
    instructor = ReviewClient(server, "instructor")
    for label, path in COURSE_PAGE_PATHS.items():
        instructor.get(path := path.format(student))
        print_timings(label, [time_after_grading(path, instructor) for _ in range(load_count)])
    load_work = partial(ReviewClient(server, student).get, "work")
    print_timings("My work", [time_request(load_work) for _ in range(load_count)])
    print_timings("Export, once", [time_request(instructor.get, "term/export")])
    load_requests = partial(ReviewClient(server, student).get, f"regrade/{ASSIGNMENT}")
    print_timings("a student's requests", [time_request(load_requests) for _ in range(load_count)])
    ta.get(f"{QUEUE_PATH}/questions/{WRITTEN_QUESTION}/answers")
    timings = [time_request(ta.submit_form, "save", score=1) for _ in range(load_count)]
    print_timings("save, and the next answer", timings)


def time_group_grading(server, gradebook):
    responses = gb.load_responses(gradebook, ASSIGNMENT, CODE_QUESTION)
    members = [response.student for response in responses if response.status == "passed"]
    members = members[:GROUP_SIZE]
    grades = dict.fromkeys(members, gb.ManualGrade(comment="One group."))
    gb.set_manual_grades(
        gradebook, ASSIGNMENT, CODE_QUESTION, grades, actor="ta", replace_unseen=True
    )
    with open_context(gradebook) as context:
        path = PAGE_PATHS["a group"].format(context.aliases.by_student[members[0]])
    ta, timings = ReviewClient(server, "ta"), []
    for score in (0.5, 1, 1.5, 2, 2.5):
        assert f"{len(members)} answers" in ta.get(path).text
        timings.append(time_request(ta.submit_form, "save", score=score))
    print_timings(f"mark {len(members)}, and the next group", timings)


def time_after_new_result(server, gradebook):
    """Time the first page after a result is stored, which invalidates the cached cohort."""
    ta, timings = ReviewClient(server, "ta"), []
    for attempt in gb.load_attempts(gradebook, ASSIGNMENT)[:5]:
        gb.store_results(gradebook, [(attempt, gb.find_current_result(gradebook, attempt))])
        timings.append(time_request(ta.get, QUEUE_PATH))
    print_timings("queue, just after a new result", timings)


def create_class(directory, student_count):
    course = copy_course(Course.load(Path.cwd()), directory)
    with LocalBackend() as backend:
        build_assignment(course, ASSIGNMENT, backend)
        write_simulated_class(course, ASSIGNMENT, SIMULATED_STUDENT_COUNT, backend=backend)
        grade_assignment(course, ASSIGNMENT, backend=backend)
    with gb.Gradebook(course) as gradebook:
        print_action_counts(gradebook)
        enlarge_class(gradebook, student_count)
        add_manual_grades(gradebook)
        add_regrade_requests(gradebook)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=5000)
    parser.add_argument("--loads", type=int, default=20, help="requests to time for each page")
    parser.add_argument("--keep", type=Path, help="create the class here, or reuse it if it exists")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.keep or Path(temporary_directory)
        if not (directory / "gradebook.db").exists():
            create_class(directory, options.students)
        # The course service makes the same two calls at start-up.
        gc.freeze()
        gc.set_threshold(100_000)
        with start_server(Course.load(directory), SECTIONS) as server:
            gradebook = server.runtime.gradebook
            time_pages(server, gradebook, options.loads)
            time_group_grading(server, gradebook)
            time_after_new_result(server, gradebook)


if __name__ == "__main__":
    main()
