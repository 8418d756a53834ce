import importlib
import json

import numpy as np
import pytest

from bigrade.checks import Exercise
from bigrade.widgets.recording import iter_reachable_pages
from bigrade.widgets.source import ResultSource, Task
from tests.widgets.lessons import (
    LESSON_FILES,
    ROOT,
    extract_text,
    find_by_class,
    load_reference_namespace,
    load_widgets,
    record_worked_examples,
    render_first_example,
)

pytestmark = pytest.mark.slow

ALL_WIDGETS = [(lesson, name) for lesson in LESSON_FILES for name in load_widgets(lesson)]


def iter_exercises(lesson):
    directory = ROOT / "graders" / LESSON_FILES[lesson].parent.name.replace("-", "_")
    for file in sorted(directory.glob("test_*.py")):
        module = importlib.import_module(f"graders.{directory.name}.{file.stem}")
        yield from (item for item in vars(module).values() if isinstance(item, Exercise))


@pytest.mark.parametrize(("lesson", "name"), ALL_WIDGETS)
def test_recording_covers_every_reachable_page(lesson, name):
    for page in iter_reachable_pages(
        load_widgets(lesson)[name], ResultSource({}, record_worked_examples(lesson))
    ):
        assert extract_text(page.render_status()).startswith("Worked example")
        assert not find_by_class(page.body, "section-message")


@pytest.mark.parametrize("lesson", LESSON_FILES)
def test_recording_is_under_size_limit(lesson):
    assert len(json.dumps(record_worked_examples(lesson))) < 60_000


@pytest.mark.parametrize(("lesson", "name"), ALL_WIDGETS)
def test_page_renders_with_any_single_function_implemented(lesson, name):
    tasks = load_widgets(lesson)[name].draw.__globals__.values()
    for task in (item.name for item in tasks if isinstance(item, Task)):
        page = render_first_example(lesson, name, {task: load_reference_namespace(lesson)[task]})
        assert not find_by_class(page.body, "section-message") + find_by_class(
            page.render_status(), "problem"
        )


@pytest.mark.parametrize(
    ("lesson", "name", "values", "expected_text"),
    [
        ("bow", "documents", {"A": "x x y", "B": "x z"}, "Cosine 0.632"),  # 2 / sqrt(10)
        ("bow", "documents", {"A": "", "B": "?"}, "Columns 0"),
        ("bigram", "counting", {"names": "Bo, Zoe"}, "Names 2 Bigrams 7"),
        ("bigram", "sampling", {"draws": "0.01 0.01", "draw": 1}, "The name is “a”"),
        ("ngram", "window", {"text": "a b a c a b a", "read": -1}, "b 0.67 c 0.33"),
        ("skipgram", "centre_word", {"sentence": "a b c", "at": 0}, "(a, b) (a, c) Pairs"),
        ("lstm", "one_unit", {"inputs": "−1"}, "forget f 0.73 input i 0.27 candidate g -0.96"),
        ("attention", "heat_map", {"sentence": "yak yak"}, "yak 0.50 0.50"),
    ],
)
def test_unrecorded_input_requires_student_code(lesson, name, values, expected_text):
    assert "No worked example has this input" in extract_text(
        render_first_example(lesson, name, {}, **values).body
    )
    page = render_first_example(lesson, name, load_reference_namespace(lesson), **values)
    assert [line[1]["class"] for line in page.render_status()[2:]] == ["student-code"]
    assert expected_text in extract_text(page.body)


@pytest.mark.parametrize(
    ("lesson", "name", "values", "message"),
    [
        ("bigram", "counting", {"names": "zoë"}, "not “ë”"),
        ("bigram", "counting", {"names": " "}, "Type a name"),
        ("bigram", "sampling", {"draws": "0.5 1"}, "less than 1"),
        ("ngram", "window", {"text": "..."}, "from 1 to 60 words"),
        ("ngram", "window", {"text": "a b", "n": 3}, "The table is empty"),
        ("skipgram", "centre_word", {"sentence": "a " * 99}, "from 1 to 20 words"),
        ("lstm", "one_unit", {"inputs": "1 0,5"}, "“0,5” is not a number"),
        ("lstm", "one_unit", {"inputs": "nan"}, "finite numbers"),
        ("attention", "heat_map", {"sentence": ""}, "from 1 to 12 words"),
    ],
)
def test_invalid_input_shows_message(lesson, name, values, message):
    page = render_first_example(lesson, name, load_reference_namespace(lesson), **values)
    assert message in extract_text(find_by_class(page.body, "section-message")[0])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("lesson", "name", "function"),
    [
        ("bow", "documents", "bow_vectorise"),
        ("bigram", "counting", "count_bigrams"),
        ("bigram", "counting", "row_probabilities"),
        ("ngram", "window", "train_ngram"),
        ("skipgram", "centre_word", "skipgram_pairs"),
        ("lstm", "one_unit", "lstm_step"),
        ("attention", "heat_map", "attention"),
    ],
)
def test_most_known_mistakes_change_rendered_examples(lesson, name, function):
    def iter_page_texts(namespace):
        pages = iter_reachable_pages(load_widgets(lesson)[name], ResultSource(namespace, {}))
        return (extract_text(page.body) for page in pages)

    reference_texts = list(iter_page_texts(load_reference_namespace(lesson)))
    mistakes = next(item.mistakes for item in iter_exercises(lesson) if item.id == function)
    invisible_mistakes = []
    for mistake in mistakes:
        mistake_texts = iter_page_texts(
            load_reference_namespace(lesson) | {function: mistake.function}
        )
        if all(a == b for a, b in zip(mistake_texts, reference_texts, strict=False)):
            invisible_mistakes.append(mistake.name)
    assert (
        len(invisible_mistakes) < len(mistakes) / 2
    )  # some need other input, or more than one unit


@pytest.mark.parametrize(
    ("lesson", "name"), [item for item in ALL_WIDGETS if "word_map" not in item]
)
def test_renders_every_correct_style(lesson, name):
    """The map is left out: a style with loops may not finish training on a busy machine."""
    for exercise in iter_exercises(lesson):
        for style in exercise.styles:
            page = render_first_example(
                lesson, name, load_reference_namespace(lesson) | {exercise.id: style}
            )
            assert [line[1]["class"] for line in page.render_status()[2:]] == ["student-code"], (
                style.__name__
            )


def test_predict_next_receives_tuple_context():
    contexts = []
    spy = {"predict_next": lambda models, context: contexts.append(context) or {"a": 1}}
    render_first_example("ngram", "window", load_reference_namespace("ngram") | spy)
    assert contexts == [("we", "row")]


def test_word_map_trains_with_student_step():
    def find_nearest_words(namespace):
        return {
            extract_text(n)
            for n in find_by_class(
                render_first_example("skipgram", "word_map", namespace).body, "token"
            )
        }

    solved, animals = load_reference_namespace("skipgram"), {"dog", "fox", "goat", "rabbit"}
    assert len(find_nearest_words(solved) & animals) == 3
    idle = {"skipgram_step": lambda centers, contexts, *_: (centers, contexts)}
    assert len(find_nearest_words(solved | idle) & animals) < 2


def test_diverging_training_shows_message():
    exploding = {"skipgram_step": lambda centers, contexts, *_: (centers * np.nan, contexts)}
    assert "blown up" in extract_text(
        render_first_example(
            "skipgram", "word_map", load_reference_namespace("skipgram") | exploding
        ).body
    )
