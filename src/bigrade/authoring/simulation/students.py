"""Simulates a class. The same seed gives the same students and the same answers."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from random import Random
from typing import NamedTuple

from msgspec import structs

from bigrade.authoring.simulation.answer_text import generate_written_answer
from bigrade.authoring.simulation.mutation import generate_mutants
from bigrade.authoring.simulation.submission_builder import (
    BLANK,
    ERROR,
    SOLUTION,
    CellKey,
    CellSources,
    SubmissionBuilder,
)
from bigrade.course import Course
from bigrade.grading.answer_variants import CalculationVariants, CodeVariants
from bigrade.grading.backends.base import Backend
from bigrade.grading.spec import GradingSpec, load_grading_spec
from bigrade.notebook.submission import Submission
from bigrade.notebook.template import Question

MUTANT = "mutant"  # the choice of a mutated solution, which is not a known mistake
MUTANTS_PER_CELL = 3
LATE_FRACTION = 0.08

_FIRST_NAMES = """
    Ada Amara Bao Carlos Chidi Dara Elif Farid Grace Hana Imani Ivan Jun Kofi Leila Mateo Mei
    Nadia Noor Oskar Priya Quinn Ravi Siobhán Tomás Uma Wei Yara Yusuf Zoë
"""
_LAST_NAMES = """
    Abara Becker Chen Costa Dubois Eze Fischer García Haddad Ito Jensen Kim Kowalski Larsen Mehta
    Müller Nguyen Novak O'Brien Okafor Park Rossi Sato Silva Singh Tanaka Usman Vega Wang Yilmaz
"""


class SimulatedStudent(NamedTuple):
    """A simulated student and their submission to one assignment."""

    first_name: str
    last_name: str
    submission: Submission
    submitted_at: datetime
    choices: dict[str, str]  # by question: solution, blank, error, mutant, a style or a mistake

    @property
    def student(self) -> str:
        return self.submission.student


def simulate_class(
    spec: GradingSpec,
    size: int,
    seed: int = 0,
    due: datetime | None = None,
    *,
    backend: Backend,
) -> Iterator[SimulatedStudent]:
    """Yield students s001, s002 and so on. A few submit after `due`, by default a week ago."""
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    builder = SubmissionBuilder(spec, backend)
    simulator = _ClassSimulator(builder, seed, due or midnight - timedelta(days=7))
    return (simulator.simulate_student(f"s{number:03}") for number in range(1, size + 1))


def write_simulated_class(
    course: Course,
    assignment: str,
    size: int,
    seed: int = 0,
    due: datetime | None = None,
    spec: GradingSpec | None = None,
    *,
    backend: Backend,
) -> list[SimulatedStudent]:
    """Write a class to `submitted/`. The returned submissions have no files, to save memory."""
    submitted_directory = course.ensure_private_directory("submitted")
    spec = spec or load_grading_spec(course, assignment)
    students = []
    for simulated in simulate_class(spec, size, seed, due, backend=backend):
        submission = simulated.submission
        directory = submitted_directory / submission.student / assignment
        directory.mkdir(parents=True, exist_ok=True)
        for name, data in (submission.files | submission.metadata_files).items():
            (directory / name).write_bytes(data)
        students.append(simulated._replace(submission=Submission(submission.student, {})))
    return students


class _ClassSimulator:
    def __init__(self, builder: SubmissionBuilder, seed: int, due: datetime) -> None:
        self._builder, self._seed, self._due = builder, seed, due
        self._assignment_seed = f"{seed}/{builder.spec.template.assignment}"
        self._difficulties = {
            name: Random(f"{self._assignment_seed}/{name}").uniform(0.5, 1.5)
            for name in builder.questions
        }
        self._mutants = {key: self._sample_mutants(key) for key in builder.answer_cells}

    def simulate_student(self, student: str) -> SimulatedStudent:
        identity_rng = Random(f"{self._seed}/{student}")  # the same in every assignment
        first_name = identity_rng.choice(_FIRST_NAMES.split())
        last_name = identity_rng.choice(_LAST_NAMES.split())
        skill = identity_rng.betavariate(5, 1.6)
        rng = Random(f"{self._assignment_seed}/{student}")
        choices = {
            name: self._choose_answer(question, student, skill, rng)
            for name, question in self._builder.questions.items()
        }
        sources = self._build_cell_sources(student, choices, skill, rng)
        self._append_name(sources, f"{first_name} {last_name} ({student})")
        is_late = rng.random() < LATE_FRACTION
        offset = timedelta(hours=rng.uniform(0.1, 60) if is_late else -rng.expovariate(1 / 20))
        submitted_at = (self._due + offset).astimezone(UTC)
        timestamp = f"{submitted_at:%Y-%m-%d %H:%M:%S.%f} UTC".encode()
        submission = self._builder.package_submission(student, sources)
        submission = structs.replace(submission, metadata_files={"timestamp.txt": timestamp})
        return SimulatedStudent(first_name, last_name, submission, submitted_at, choices)

    def _choose_answer(self, question: Question, student: str, skill: float, rng: Random) -> str:
        key = self._builder.find_defining_cell(question)
        variants = self._builder.variants.get(question.id)
        if key is None or rng.random() > (1 - skill) * self._difficulties[question.id]:
            if isinstance(variants, CodeVariants):
                return rng.choice([SOLUTION, *variants.styles])
            return SOLUTION
        if not self._is_code_cell(key):
            return BLANK if rng.random() < 0.25 else SOLUTION
        mistakes = list(variants.hints) if variants else []
        if isinstance(variants, CalculationVariants):
            values = variants.get_values(self._builder.spec.course_id, student)
            mistakes = [name for name in mistakes if name in values]
        weights = {BLANK: 0.16, ERROR: 0.06}
        if self._mutants[key] and not isinstance(variants, CalculationVariants):
            weights[MUTANT] = 0.14 if mistakes else 0.5
        total = sum(1 / rank for rank in range(1, len(mistakes) + 1))  # a Zipf distribution
        weights |= {name: 0.7 / rank / total for rank, name in enumerate(mistakes, 1)}
        return rng.choices(list(weights), list(weights.values()))[0]

    def _build_cell_sources(
        self, student: str, choices: dict[str, str], skill: float, rng: Random
    ) -> CellSources:
        declared_choices = {name: choice for name, choice in choices.items() if choice != MUTANT}
        sources = self._builder.build_cell_sources(student, declared_choices, rng)
        for name, choice in choices.items():
            key = self._builder.find_defining_cell(self._builder.questions[name])
            if key is None or key not in sources:
                continue
            if choice == MUTANT:
                sources[key] = rng.choice(self._mutants[key])
            elif not self._is_code_cell(key):
                sources[key] = generate_written_answer(sources[key], skill, rng)
        return sources

    def _sample_mutants(self, key: CellKey) -> list[str]:
        """The sample is small so that students share mutants. A `while` loop could time out."""
        source = self._builder.solution_sources[key]
        if not self._is_code_cell(key) or "while " in source:
            return []
        mutants = [mutant.source for mutant in generate_mutants(source)]
        rng = Random(f"{self._assignment_seed}/{key}")
        return rng.sample(mutants, min(MUTANTS_PER_CELL, len(mutants)))

    def _append_name(self, sources: CellSources, name: str) -> None:
        """Make the submission unique, in a cell that is already answered if there is one."""
        key = next(iter(sources or self._builder.answer_cells), None)
        if key is not None:
            source = sources.get(key, self._builder.answer_cells[key].released.source)
            sources[key] = f"{source}\n\n{'#' if self._is_code_cell(key) else '—'} {name}"

    def _is_code_cell(self, key: CellKey) -> bool:
        return self._builder.answer_cells[key].released.cell_type == "code"
