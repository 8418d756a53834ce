"""Handles `ListPublicExamples`."""

import pickle

from bigrade.checks.cases import Case, get_case
from bigrade.checks.exercise import Exercise
from bigrade.checks.suite import Suite


def list_public_cases(exercise: Exercise) -> list[Case]:
    return [get_case(exercise, arguments) for arguments in exercise.examples]


def pickle_public_examples(suite: Suite) -> dict[str, bytes]:
    """The pickles are loaded inside the sandbox. No pickle from the sandbox is ever loaded."""
    return {
        name: pickle.dumps(
            [(case.decode_arguments(), case.expected) for case in list_public_cases(question)]
        )
        for name, question in suite.questions.items()
        if isinstance(question, Exercise) and question.examples
    }
