import pytest

from reference.ngram import continue_text, predict_next, train_ngram

CORPUS = ["The cat sat.", "The cat ran, the dog ran!", "Hi"]
MODELS = [train_ngram(CORPUS, n) for n in (1, 2, 3)]


def test_unigrams_have_the_empty_context():
    assert MODELS[0] == {(): {"the": 3, "cat": 2, "sat": 1, "ran": 2, "dog": 1, "hi": 1}}


def test_windows_reach_the_end_of_a_sentence_and_never_cross_it():
    assert MODELS[2] == {
        ("the", "cat"): {"sat": 1, "ran": 1},
        ("cat", "ran"): {"the": 1},
        ("ran", "the"): {"dog": 1},
        ("the", "dog"): {"ran": 1},
    }


@pytest.mark.parametrize(("corpus", "n"), [([], 1), (["", "?"], 1), (["too short"], 4)])
def test_without_a_whole_window_the_table_is_empty(corpus, n):
    assert train_ngram(corpus, n) == {}


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        (("ran", "the"), {"dog": 1}),
        (["so", "it", "ran", "the"], {"dog": 1}),
        (("sat", "the"), {"cat": 2 / 3, "dog": 1 / 3}),
        (("the",), {"cat": 2 / 3, "dog": 1 / 3}),
    ],
)
def test_the_longest_seen_suffix_predicts(context, expected):
    assert predict_next(MODELS, context) == pytest.approx(expected)


@pytest.mark.parametrize("context", [(), ("the", "zebra"), ("cat", "sat")])
def test_back_off_ends_at_the_unigrams(context):
    expected = {"the": 0.3, "cat": 0.2, "ran": 0.2, "sat": 0.1, "dog": 0.1, "hi": 0.1}
    assert predict_next(MODELS, context) == pytest.approx(expected)


def test_untrained_models_predict_nothing():
    assert predict_next([{}, {}], ("the",)) == {}


def test_text_continues_with_the_likeliest_word_and_ties_go_alphabetically():
    assert continue_text(MODELS, ("the",), 4) == ["the", "cat", "ran", "the", "dog"]
